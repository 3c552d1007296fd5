"""Where a receipt is kept: a ConfigMap, or a file that holds the same manifest. Stores only load and swap."""

from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, Protocol

from receipt._kube.cluster import Cluster, Resource
from receipt._parse.names import RECEIPT_SUFFIX
from receipt._state import codec
from receipt._state.marker import Marker
from receipt.errors import Conflict, Unreadable
from receipt.model import Receipt

Change = Callable[[Receipt], Receipt]


class Store(Protocol):
    """Both methods raise Unreadable rather than guess."""

    where: str

    def load(self) -> Receipt | None:
        """None if it is certain that there is no receipt."""

    def update(self, change: Change) -> Receipt:
        """Applies a change, perhaps several times over, so that no concurrent one is lost."""


def once(identity: str, change: Change) -> Change:
    """Makes a change safe to retry when the reply to its first try was lost."""
    return lambda receipt: receipt if any(event.id == identity for event in receipt.history) else change(receipt)


def empty_manifest(instance: str) -> dict[str, Any]:
    # No app.kubernetes.io/instance label, or Argo CD might prune the receipt.
    labels = {"app.kubernetes.io/name": "upgrade-gate", "app.kubernetes.io/managed-by": "upgrade-gate"}
    metadata = {"name": instance + RECEIPT_SUFFIX, "labels": labels}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}


def receipt_in(manifest: dict[str, Any], where: str) -> Receipt:
    return codec.decode(manifest.get("data") or {}, where, keep_damaged=True)


class ConfigMapStore:
    def __init__(self, cluster: Cluster, namespace: str, instance: str) -> None:
        self.where = f"ConfigMap {namespace}/{instance}{RECEIPT_SUFFIX}"
        self._cluster = cluster
        self._resource = Resource("v1", "configmaps", namespace)
        self._instance = instance
        self._name = instance + RECEIPT_SUFFIX

    def load(self) -> Receipt | None:
        manifest = self._cluster.get(self._resource, self._name)
        return None if manifest is None else self._decode(manifest)

    def update(self, change: Change) -> Receipt:
        for tries in count():
            manifest = self._cluster.get(self._resource, self._name)
            old = self._decode(manifest or {})
            new = change(old)
            patch = codec.changes(old, new)
            if not (patch or (manifest and self._cluster.lacks_metadata(manifest))):
                return new
            with suppress(Conflict):
                # Created empty and then patched, because a second apply would erase the keys of the first.
                manifest = manifest or self._cluster.ensure(self._resource, empty_manifest(self._instance))
                if self._decode(manifest) == old:
                    version = manifest["metadata"]["resourceVersion"]
                    self._cluster.patch(self._resource, self._name, version, {"data": patch})
                    return new
            if not self._cluster.pause(tries):
                break
        raise Unreadable(f"{self.where} kept changing until the deadline.", "Try again, or raise --timeout.")

    def _decode(self, manifest: dict[str, Any]) -> Receipt:
        return receipt_in(manifest, self.where)


def load_marker(cluster: Cluster, namespace: str, name: str) -> Marker | None:
    manifest = cluster.get(Resource("v1", "configmaps", namespace), name)
    return None if manifest is None else Marker.from_manifest(manifest)
