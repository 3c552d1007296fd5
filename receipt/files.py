"""Reads a bundle or a saved receipt, for programs that use this package as a library."""

from collections.abc import Mapping
from os import PathLike, fspath

from receipt.bundle import Bundle
from receipt.bundle_file import parse_bundle
from receipt.document import read_document
from receipt.model import Receipt
from receipt.store import FileStore
from receipt.version import Version


def load_bundle(
    path: str | PathLike[str], version: Version | None = None, variables: Mapping[str, str | bool] | None = None
) -> Bundle:
    """`version` is needed if the bundle has none. Raises BadInput."""
    return parse_bundle(read_document(fspath(path)), stack_version=version, variables=variables)


def load_receipt(path: str | PathLike[str]) -> Receipt:
    """Reads what `kubectl get configmap NAME -o yaml` prints. Raises Unreadable."""
    return FileStore(fspath(path)).load()
