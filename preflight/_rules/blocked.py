"""Words the findings for a release that its vendor has recalled."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, refusal
from receipt.bundle import Blocked
from receipt.version import Version


def blocked(move: Move) -> Iterator[Finding]:
    for violation in move.violations("version-blocked"):
        entry = violation.cause
        assert isinstance(entry, Blocked)
        message = f"{move.target} is blocked{_because(entry)}"
        yield refusal(violation, message, _way_on(entry, move.target), "choose a later release", entry.url)


def running_blocked(move: Move) -> Iterator[Finding]:
    """Warns if the cluster runs a release that is blocked by now."""
    running = move.baseline.last_applied or move.baseline.highest
    if running and (entry := move.bundle.policy.block_on(running)):
        remedy = _way_on(entry, running) if entry.holds(move.target) else ""
        message = f"This cluster runs {running}, which is blocked{_because(entry)}"
        yield Finding("running-blocked", "warning", message, remedy, url=entry.url)


def _because(entry: Blocked) -> str:
    return f": it {entry.reason.rstrip('.')}." if entry.reason else "."


def _way_on(entry: Blocked, version: Version) -> str:
    return f"Install {entry.end} or later." if entry.end else f"Install a later release than {version}."
