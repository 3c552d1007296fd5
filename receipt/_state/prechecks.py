"""Takes the moves that only the precheck has judged into the receipt. `_precheck-alone.tpl` describes their record."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from receipt._state import migration_state
from receipt._state.attempts import with_passed
from receipt._state.history import Stamp, noted
from receipt._state.marker import Marker
from receipt.model import Attempt, Passed, Receipt
from receipt.version import Version

# The entries of the history that write a move into the receipt.
_MOVES = ("began", "applied", "adopted", "found")


def receipt_state(receipt: Receipt) -> str:
    """A word that changes whenever a move is written into the receipt."""
    moves = [event.id for event in receipt.history if event.action in _MOVES]
    if moves:
        return moves[-1]
    return "unsigned" if receipt.version else "none"


def is_newer(marker: Marker, receipt: Receipt, stacks: tuple[str, ...]) -> bool:
    """True if the precheck wrote this marker, and nothing has been recorded since."""
    precheck = marker.precheck
    return precheck is not None and precheck.stack in stacks and precheck.after == receipt_state(receipt)


def take_in(receipt: Receipt, stamp: Stamp, marker: Marker, finished: Marker | None) -> Receipt:
    """The receipt as a gate and a writer would have left it after the move that the marker shows."""
    assert marker.precheck
    versions = [marker.version]
    starts_unknown = False
    if not marker.shows_same_move(finished):
        versions += filter(None, [marker.precheck.lowest, marker.precheck.highest])
        starts_unknown = marker.precheck.starts_unknown
    lowest, highest = None if starts_unknown else min(versions), max(versions)
    if lowest:
        receipt = migration_state.go_back(receipt, stamp, receipt.highest, lowest.core)
    attempt = None if lowest == highest else Attempt(lowest=lowest, highest=highest, to=marker.version)
    receipt = replace(receipt, version=lowest, digest=None, attempt=attempt)
    receipt = with_passed(receipt, _parsed(marker.precheck.passed))
    return noted(receipt, stamp, "found", lowest, reason="the precheck allowed it")


def _parsed(entries: Iterable[str]) -> Iterator[Passed]:
    for entry in entries:
        code, _, version = entry.partition("@")
        with suppress(ValueError):
            yield Passed(code=code, to=Version.parse(version))
