"""The rules on the stack's version. Each is a function from a move to findings."""

from collections.abc import Iterator

from preflight.migration_rules import migrations
from preflight.move import Finding, Move
from preflight.origin_rules import receipt_missing, receipt_warnings, unreadable
from preflight.remedies import FOLLOW_ROUTE
from receipt import passage
from receipt.bundle import Policy
from receipt.checkpoints import goes_too_far_back, skipped_lines, skipped_stops

__all__ = [
    "blocked",
    "downgrade",
    "irreversible",
    "lines_in_order",
    "migrations",
    "receipt_missing",
    "receipt_warnings",
    "refused_revision",
    "stops",
    "unreadable",
]


def lines_in_order(move: Move) -> Iterator[Finding]:
    if move.stays or not move.floor:
        return
    step = move.bundle.policy.step
    if skipped := tuple(skipped_lines(move.bundle.policy, move.floor, move.target)):
        first, last = (point.reason.partition(" ")[2] for point in (skipped[0], skipped[-1]))
        summary = f"skips {step} {first}" if first == last else f"skips {step}s {first} to {last}"
        message = f"Each {step} must be installed in order."
        yield Finding(f"{step}-skipped", "refusal", message, FOLLOW_ROUTE, summary=summary, checkpoints=skipped)


def stops(move: Move) -> Iterator[Finding]:
    if move.floor and not move.stays:
        for name, point in skipped_stops(move.bundle.policy, move.floor, move.target):
            summary = f"skips the required stop {name}"
            message = f"{point.reason}."
            yield Finding("stop-skipped", "refusal", message, FOLLOW_ROUTE, name, summary, checkpoints=(point,))


def irreversible(move: Move) -> Iterator[Finding]:
    if move.origin.source == "fresh":
        return
    for name, version in passage.reversed_migrations(move.receipt, move.bundle, move.origin.highest, move.target):
        yield Finding(
            "migration-irreversible",
            "refusal",
            f"{name} has changed the data, and releases below {version} cannot use it.",
            f"Install {version} or later.\nIf you have restored the data from before {name}, waive this:"
            + move.place.waive("migration-irreversible", move.target, name),
            name,
            f"goes back across the irreversible migration {name}",
            f"choose {version} or later",
        )


def downgrade(move: Move) -> Iterator[Finding]:
    highest = move.origin.highest
    if not highest or move.stays or move.abandons_attempt:
        return
    # An attempt that began on an unknown version can be rolled back to whichever that was.
    attempt = move.receipt.attempt
    if move.question.rollback and move.origin.unrecorded and attempt and attempt.highest == highest:
        return
    if move.target < highest and goes_too_far_back(Policy(downgrade=move.downgrade), highest, move.target):
        limit = {"within-major": "within a major", "within-minor": "within a minor"}.get(move.downgrade)
        yield Finding(
            "downgrade",
            "refusal",
            f"{highest} may have changed the data. "
            + (f"Going back is allowed only {limit}." if limit else "Going back is never allowed."),
            f"Install {highest} or later.\nIf you have restored the data as it was under {move.target}, waive this:"
            + move.place.waive("downgrade", move.target),
            summary="goes back too far",
            step=f"choose {highest} or later",
        )


def blocked(move: Move) -> Iterator[Finding]:
    if move.stays or move.origin.source == "unknown":
        return
    if entry := next((entry for entry in move.bundle.policy.blocked if entry.version == move.target), None):
        message = f"{move.target} is blocked" + (f": it {entry.reason.rstrip('.')}." if entry.reason else ".")
        remedy, step = f"Install a later release than {move.target}.", "choose a later release"
        yield Finding("version-blocked", "refusal", message, remedy, summary="installs a blocked release", step=step)


def refused_revision(move: Move) -> Iterator[Finding]:
    revision = move.question.revision
    if revision and move.receipt.refused_revisions.get(revision) == move.target:
        yield Finding(
            "revision-refused",
            "refusal",
            f"Revision {revision} was refused and never ran. A bare `helm rollback` picks it all the same.",
            "Name the revision that you want. After a refusal there is nothing to roll back.",
            summary=f"would deploy the refused revision {revision}",
            step="name another revision",
            voids_route=True,
        )
