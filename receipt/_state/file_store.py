"""Keeps a receipt in a file that holds the same manifest as its ConfigMap."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import yaml

from receipt._parse.document import read_document
from receipt._parse.names import RECEIPT_SUFFIX, check_name, check_namespace
from receipt._parse.schema import validate
from receipt._state import codec
from receipt._state.store import Change, empty_manifest, receipt_in
from receipt.errors import BadInput, Unreadable
from receipt.model import Receipt

# The name in a new file, when nothing says which instance it is for.
_NO_INSTANCE = "stack"


def receipts_among(items: Any) -> list[tuple[str, dict[str, Any]]]:
    """The items of a List that are receipts, each with its NAMESPACE/INSTANCE."""
    found = []
    for item in items if isinstance(items, list) else ():
        metadata = item.get("metadata") if isinstance(item, dict) else None
        name = str(metadata.get("name")) if isinstance(metadata, dict) else ""
        if metadata and name.endswith(RECEIPT_SUFFIX):
            item.setdefault("kind", "ConfigMap")  # The API server leaves it out of a list's items.
            found.append((f"{metadata.get('namespace') or ''}/{name.removesuffix(RECEIPT_SUFFIX)}", item))
    return found


class FileStore:
    """The file holds a ConfigMap, or a List of them from which `instance` picks one."""

    def __init__(self, path: str, instance: str = _NO_INSTANCE, timeout: float = 30) -> None:
        self.where = path
        self._path = os.path.realpath(path)
        self._instance = instance
        self._timeout = timeout

    def load(self) -> Receipt:
        """A missing file may be a typing error, so it never counts as a missing receipt."""
        return receipt_in(self._read()[1], self.where)

    def saved_from(self) -> tuple[str | None, str | None]:
        """The namespace and the instance of the ConfigMap that was saved, as far as the file says."""
        try:
            metadata = self._read()[1].get("metadata") or {}
            namespace, name = str(metadata.get("namespace") or ""), str(metadata.get("name") or "")
            instance = name.removesuffix(RECEIPT_SUFFIX)
            named = instance not in (name, _NO_INSTANCE)
            return check_namespace(namespace) if namespace else None, check_name(instance) if named else None
        except (Unreadable, ValueError):  # `load` says what is wrong with the file.
            return None, None

    def update(self, change: Change) -> Receipt:
        try:
            with self._locked() as folder:
                if os.path.lexists(self._path):
                    content, manifest = self._read()
                else:
                    content = manifest = empty_manifest(self._instance)
                old = receipt_in(manifest, self.where)
                new = change(old)
                if patch := codec.changes(old, new):
                    data = (manifest.get("data") or {}) | patch
                    manifest["data"] = {key: text for key, text in sorted(data.items()) if text is not None}
                    self._replace(content)
                    os.fsync(folder)
                return new
        except OSError as error:
            raise Unreadable(
                f"{self.where} cannot be written: {error.strerror}.", "Check that its folder exists and is writable."
            ) from None

    def _read(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The file's content, and the receipt's manifest within it."""
        try:
            document = read_document(self.where)
            content = manifest = document.value
            if isinstance(content, dict) and content.get("kind") in ("List", "ConfigMapList"):
                manifest = self._pick(content.get("items"))
            validate(replace(document, value=manifest), "receipt")
        except BadInput as error:
            raise Unreadable(
                str(error),
                "A receipt file is what `kubectl get configmap NAME -o yaml` prints, or what `stack-receipt write` "
                "creates. To ask about a cluster that has no receipt, use --from.",
            ) from None
        return content, manifest

    def _pick(self, items: Any) -> dict[str, Any]:
        receipts = receipts_among(items)
        named = [(place, item) for place, item in receipts if place.endswith(f"/{self._instance}")]
        for candidates in (receipts, named):
            if len(candidates) == 1:
                return candidates[0][1]
        if not receipts:
            raise BadInput(f"{self.where}: this List holds no receipt.")
        places = ", ".join(place for place, _ in receipts[:10])
        raise BadInput(
            f"{self.where}: this List holds {len(receipts)} receipts ({places}). "
            "Pick one with --instance, or save it alone."
        )

    @contextmanager
    def _locked(self) -> Iterator[int]:
        """Locks the folder: the file itself is replaced, and a lock file would be left behind."""
        import fcntl  # Not on Windows, where reading a receipt file still works.

        folder = os.open(os.path.dirname(self._path), os.O_RDONLY)
        deadline = time.monotonic() + self._timeout
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                if time.monotonic() > deadline:
                    raise Unreadable(f"{self.where} stayed locked by another writer.", "Try again, or raise --timeout.")
                time.sleep(0.01)
            yield folder
        finally:
            os.close(folder)

    def _replace(self, manifest: dict[str, Any]) -> None:
        draft = f"{self._path}.draft"
        with suppress(FileNotFoundError):
            os.unlink(draft)
        with open(draft, "x", encoding="utf-8") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(self._path).st_mode)
            yaml.dump(manifest, file, yaml.CSafeDumper, sort_keys=False, width=1 << 30)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, self._path)
