"""Words the finding for a release that its vendor has withdrawn."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, refusal
from receipt.bundle import Blocked


def blocked(move: Move) -> Iterator[Finding]:
    for violation in move.violations("version-blocked"):
        entry = violation.cause
        assert isinstance(entry, Blocked)
        message = f"{move.target} is blocked" + (f": it {entry.reason.rstrip('.')}." if entry.reason else ".")
        remedy = f"Install a later release than {move.target}."
        yield refusal(violation, message, remedy, "choose a later release", entry.url)
