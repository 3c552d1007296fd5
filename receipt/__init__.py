"""The receipt, the bundle, and the `stack-receipt` program. `__all__` is the API.

model, bundle, settings, version, errors   the types that everything else uses
_parse       reads files, and checks them
_policy      says whether a move is safe
_state       stores the receipt, and holds every change to it as a pure function
_kube        talks to the API server
_commands    what both programs share on the command line, and `write` and `show`
_migration   runs tasks, and waits for them
_lock        the admission policy
"""

from collections.abc import Mapping
from os import PathLike, fspath

from receipt import _old_modules  # noqa: F401
from receipt._parse.bundle import parse_bundle
from receipt._parse.document import read_document
from receipt.bundle import Bundle
from receipt.errors import BadInput, GateError, Unreadable
from receipt.model import Receipt
from receipt.version import Version

__all__ = ["BadInput", "Bundle", "GateError", "Receipt", "Unreadable", "Version", "load_bundle", "load_receipt"]


def load_bundle(
    path: str | PathLike[str], version: Version | None = None, variables: Mapping[str, str | bool] | None = None
) -> Bundle:
    """Reads a bundle file. `version` is needed if the bundle has none. Raises BadInput."""
    return parse_bundle(read_document(fspath(path)), stack_version=version, variables=variables)


def load_receipt(path: str | PathLike[str]) -> Receipt:
    """Reads what `kubectl get configmap NAME -o yaml` prints. Raises Unreadable."""
    from receipt._state.file_store import FileStore

    return FileStore(fspath(path)).load()
