"""What stays only because 0.1.0 offered it. No other code of this project uses this module."""

from typing import TypeVar

from receipt.model import Record, Waiver

# Each module of 0.1.0 that has moved, with the modules that now hold its names.
MODULES = {
    "receipt.bundle_file": ["receipt._parse.bundle"],
    "receipt.cluster": ["receipt._kube.cluster"],
    "receipt.codec": ["receipt._state.codec", __name__],
    "receipt.codes": ["receipt._policy.codes"],
    "receipt.document": ["receipt._parse.document"],
    "receipt.names": ["receipt._parse.names"],
    "receipt.program": [f"receipt._commands.{name}" for name in ("session", "exit_status", "flags")],
    "receipt.schema": ["receipt._parse.schema"],
    "receipt.show": ["receipt._commands.show"],
    "receipt.store": ["receipt._state.file_store", "receipt._state.store"],
    "receipt.tasks": ["receipt._migration.waiting", "receipt._migration.supervisor"],
    "receipt.text": ["receipt._text"],
    "receipt.transitions": [
        *(f"receipt._state.{name}" for name in ("history", "attempts", "recording", "migration_state", "reports")),
        "receipt._state.overrides",
        "receipt._state.refusals",
        __name__,
    ],
    "receipt.windows": ["receipt._policy.windows"],
}
R = TypeVar("R", bound=Record)


def waiver_key(waiver: Waiver) -> str:
    return waiver.key
