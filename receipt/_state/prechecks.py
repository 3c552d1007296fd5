"""Takes the moves that only the precheck has judged into the receipt. `_precheck-alone.tpl` describes their record."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from receipt._state import migration_state
from receipt._state.history import Stamp, noted
from receipt._state.marker import BY_THE_PRECHECK, Marker
from receipt._state.refusals import with_passed
from receipt.model import Attempt, Passed, Receipt
from receipt.version import Version

# The entries of the history that write a move into the receipt.
_MOVES = ("began", "applied", "adopted", "found")


class Precheck(NamedTuple):
    """What a chart that has only the precheck adds to its marker."""

    stack: str | None
    # The state of the receipt when the chart was rendered.
    after: str
    # What may have been running before. Both are None after a fresh install.
    lowest: Version | None = None
    highest: Version | None = None
    starts_unknown: bool = False
    # What the mode `warn` has let through, each as CODE@VERSION.
    passed: tuple[str, ...] = ()


def precheck_in(data: Mapping[str, str], version_at: Callable[[str], Version]) -> Precheck:
    """Reads it from a marker's keys."""
    low, high = (None if data.get(key) in (None, "unknown") else version_at(key) for key in ("lowest", "highest"))
    starts_unknown, passed = data.get("lowest") == "unknown", tuple(data.get("passed", "").split())
    return Precheck(data.get("stack"), data["precheckedAfter"], low, high, starts_unknown, passed)


def _move_in(marker: Marker | None) -> tuple[object, ...] | None:
    if not (marker and marker.precheck):
        return None
    return marker.version, marker.precheck.lowest, marker.precheck.highest, marker.precheck.starts_unknown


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


def span_of(marker: Marker, finished: Marker | None) -> tuple[Version | None, Version]:
    """The lowest and the highest version that may be running. The lowest is None if nothing says."""
    assert marker.precheck
    if _move_in(marker) == _move_in(finished):
        return marker.version, marker.version
    versions = [marker.version, *filter(None, [marker.precheck.lowest, marker.precheck.highest])]
    if finished and finished.version > max(versions):
        # A later move has finished since, and then a restore or a rollback with no hooks brought this marker back.
        return marker.version, finished.version
    return None if marker.precheck.starts_unknown else min(versions), max(versions)


def take_in(receipt: Receipt, stamp: Stamp, marker: Marker, finished: Marker | None) -> Receipt:
    """The receipt as a gate and a writer would have left it after the move that the marker shows."""
    assert marker.precheck
    lowest, highest = span_of(marker, finished)
    if lowest:
        receipt = migration_state.go_back(receipt, stamp, receipt.highest, lowest.core)
    attempt = None if lowest == highest else Attempt(lowest=lowest, highest=highest, to=marker.version)
    receipt = replace(receipt, version=lowest, digest=None, attempt=attempt)
    receipt = with_passed(receipt, _parsed(marker.precheck.passed))
    return noted(receipt, stamp, "found", lowest, reason=BY_THE_PRECHECK)


def _parsed(entries: Iterable[str]) -> Iterator[Passed]:
    for entry in entries:
        code, _, version = entry.partition("@")
        with suppress(ValueError):
            yield Passed(code=code, to=Version.parse(version))
