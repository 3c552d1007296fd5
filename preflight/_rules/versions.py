"""Words the violations of the stack's policy as findings. `receipt._policy.violations` finds them."""

from collections.abc import Iterator

from preflight._report.commands import FOLLOW_ROUTE
from preflight._verdict.move import Finding, Move, refusal
from receipt.bundle import Barrier, Stop

# A longer jump is more likely a change of numbering, as to calendar versions.
_MAJORS_IN_A_LIFETIME = 50


def barriers(move: Move) -> Iterator[Finding]:
    for violation in move.violations("barrier-crossed"):
        from preflight._rules.barriers import barrier_finding

        assert isinstance(violation.cause, Barrier)
        yield barrier_finding(move, violation.cause, violation.cause.name, move.bundle.stack)


def lines_in_order(move: Move) -> Iterator[Finding]:
    policy = move.bundle.policy
    for violation in move.violations("major-skipped", "minor-skipped"):
        message = f"Each {policy.step} must be installed in order."
        if policy.max_steps > 1:
            message = f"One upgrade may advance at most {policy.max_steps} {policy.step}s."
        message += f" A skipped one may prepare data that {move.target} needs."
        if not policy.lines and move.floor and move.target.major - move.floor.major > _MAJORS_IN_A_LIFETIME:
            message += " If most of these were never released, the vendor must list the others in `policy.lines`."
        yield refusal(violation, message, FOLLOW_ROUTE)


def beyond_lines(move: Move) -> Iterator[str]:
    """Gives a note if `--to` names a target whose earlier lines this bundle cannot know."""
    lines = move.bundle.policy.lines
    if lines and move.target != move.bundle.version and lines[-1].end <= move.target.core:
        yield f"{move.target} is newer than this bundle's `lines`, so the move may skip one. Check with its own bundle."


def stops(move: Move) -> Iterator[Finding]:
    for violation in move.violations("stop-skipped"):
        assert isinstance(violation.cause, Stop)
        yield refusal(violation, f"{violation.checkpoints[0].reason}.", FOLLOW_ROUTE, url=violation.cause.url)
