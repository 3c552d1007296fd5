"""Words the violations of a move that goes back."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, refusal
from receipt._policy.baseline import Unversioned
from receipt.version import Version


def irreversible(move: Move) -> Iterator[Finding]:
    for violation in move.violations("migration-irreversible"):
        name, version = violation.subject, violation.cause
        assert isinstance(version, Version)
        lacking, cure = f"releases below {version} cannot use it", f"{version} or later"
        if move.target >= version:
            lacking, cure = f"{move.target} does not have it", f"a later release, which has {name}"
        yield refusal(
            violation,
            f"{name} has changed the data, and {lacking}.",
            f"Install {cure}.\nIf you have restored the data from before {name}, waive this:"
            + move.commands.waive(violation.code, move.target, name),
            f"choose {cure}",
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
            f"Stay on {baseline.highest}, or install a later release.\n"
            f"If you have restored the data as it was under {move.target}, "
            f"waive this:{move.commands.waive('downgrade', move.target)}",
            f"choose {baseline.highest} or later",
        )
