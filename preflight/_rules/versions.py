"""Words the violations of the stack's policy as findings. `receipt._policy.violations` finds them."""

from collections.abc import Iterator

from preflight._report.commands import FOLLOW_ROUTE
from preflight._verdict.move import Finding, Move, refusal
from receipt._policy.baseline import Unversioned
from receipt.bundle import Barrier, Blocked, Stop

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
        if not policy.lines and move.floor and move.target.major - move.floor.major > _MAJORS_IN_A_LIFETIME:
            message += " If most of these were never released, the vendor must list the others in `policy.lines`."
        yield refusal(violation, message, FOLLOW_ROUTE)


def stops(move: Move) -> Iterator[Finding]:
    for violation in move.violations("stop-skipped"):
        assert isinstance(violation.cause, Stop)
        yield refusal(violation, f"{violation.checkpoints[0].reason}.", FOLLOW_ROUTE, url=violation.cause.url)


def irreversible(move: Move) -> Iterator[Finding]:
    for violation in move.violations("migration-irreversible"):
        name, version = violation.subject, violation.cause
        yield refusal(
            violation,
            f"{name} has changed the data, and releases below {version} cannot use it.",
            f"Install {version} or later.\nIf you have restored the data from before {name}, waive this:"
            + move.commands.waive(violation.code, move.target, name),
            f"choose {version} or later",
            next((migration.url for migration in move.bundle.migrations if migration.id == name), None),
        )


def downgrade(move: Move) -> Iterator[Finding]:
    baseline, attempt = move.baseline, move.receipt.attempt
    # An attempt that began on an unknown version can be rolled back to whichever that was.
    if move.question.rollback and isinstance(baseline, Unversioned) and attempt and attempt.highest == baseline.highest:
        return
    for violation in move.violations("downgrade"):
        limit = {"within-major": "within a major", "within-minor": "within a minor"}.get(move.policy.downgrade)
        rule = f"Going back is allowed only {limit}." if limit else "Going back is never allowed."
        yield refusal(
            violation,
            f"{baseline.highest} may have changed the data. {rule}",
            f"Install {baseline.highest} or later.\nIf you have restored the data as it was under {move.target}, "
            f"waive this:{move.commands.waive('downgrade', move.target)}",
            f"choose {baseline.highest} or later",
        )


def blocked(move: Move) -> Iterator[Finding]:
    for violation in move.violations("version-blocked"):
        entry = violation.cause
        assert isinstance(entry, Blocked)
        message = f"{move.target} is blocked" + (f": it {entry.reason.rstrip('.')}." if entry.reason else ".")
        remedy = f"Install a later release than {move.target}."
        yield refusal(violation, message, remedy, "choose a later release", entry.url)
