"""The rules on the stack's version. Each is a function from a move to findings."""

from collections.abc import Iterator

from preflight.move import Finding, Move
from preflight.remedies import FOLLOW_ROUTE
from preflight.routes import way_up
from preflight.rules.migration import migrations
from receipt.bundle import Barrier
from receipt.changes import passage
from receipt.checkpoints import (
    crossed_barriers,
    goes_too_far_back,
    name_lines,
    passed_lines,
    skipped_lines,
    skipped_stops,
)


def barriers(move: Move) -> Iterator[Finding]:
    if move.stays or not move.floor:
        return
    for barrier in crossed_barriers(move.policy, move.floor, move.target):
        yield barrier_finding(move, barrier, barrier.name, move.bundle.stack)


def barrier_finding(move: Move, barrier: Barrier, subject: str, software: str) -> Finding:
    because = f": it {barrier.reason.rstrip('.')}" if barrier.reason else ""
    work = "Do the manual work that the vendor describes" + (f" at {barrier.url}" if barrier.url else "")
    waive = f"Once it is done, waive this:{move.place.waive('barrier-crossed', move.target, subject)}"
    return Finding(
        "barrier-crossed",
        "refusal",
        f"{software} cannot be upgraded in place to {barrier.name} or later{because}.",
        f"{_nearer_goal(move)}{work}\n{waive}",
        subject,
        f"needs manual work to take {software} to {barrier.name}",
        "follow the vendor's steps",
        voids_route=True,
        url=barrier.url,
    )


def _nearer_goal(move: Move) -> str:
    """A barrier hides the route, and nobody should learn of a skipped release only after the manual work."""
    skipping = [f for rule in (lines_in_order, stops, migrations) for f in rule(move) if f.checkpoints]
    if not (hop := next(way_up(move, skipping), None)):
        return ""
    return f"This move also {skipping[0].summary}. Before any manual work, try an upgrade to {hop}.\n"


def lines_in_order(move: Move) -> Iterator[Finding]:
    if move.stays or not move.floor:
        return
    policy = move.policy
    skipped = tuple(skipped_lines(policy, move.floor, move.target))
    if not skipped:
        return
    passed = passed_lines(policy, move.floor, move.target)
    summary = f"skips {name_lines(policy, passed[0], passed[-1])}"
    message = f"Each {policy.step} must be installed in order."
    if policy.max_steps > 1:
        message = f"One upgrade may advance at most {policy.max_steps} {policy.step}s."
    yield Finding(f"{policy.step}-skipped", "refusal", message, FOLLOW_ROUTE, summary=summary, checkpoints=skipped)


def stops(move: Move) -> Iterator[Finding]:
    if move.stays or not move.floor:
        return
    for name, point in skipped_stops(move.policy, move.floor, move.target):
        url = next(stop.url for stop in move.policy.stops if stop.name == name)
        message, summary = f"{point.reason}.", f"skips the required stop {name}"
        yield Finding("stop-skipped", "refusal", message, FOLLOW_ROUTE, name, summary, checkpoints=(point,), url=url)


def irreversible(move: Move) -> Iterator[Finding]:
    if move.origin.source == "fresh":
        return
    for name, version in passage.reversed_migrations(move.receipt, move.bundle, move.origin.highest, move.target):
        url = next((migration.url for migration in move.bundle.migrations if migration.id == name), None)
        yield Finding(
            "migration-irreversible",
            "refusal",
            f"{name} has changed the data, and releases below {version} cannot use it.",
            f"Install {version} or later.\nIf you have restored the data from before {name}, waive this:"
            + move.place.waive("migration-irreversible", move.target, name),
            name,
            f"goes back across the irreversible migration {name}",
            f"choose {version} or later",
            url=url,
        )


def downgrade(move: Move) -> Iterator[Finding]:
    highest = move.origin.highest
    if not highest or move.stays or move.abandons_attempt:
        return
    # An attempt that began on an unknown version can be rolled back to whichever that was.
    attempt = move.receipt.attempt
    if move.question.rollback and move.origin.unrecorded and attempt and attempt.highest == highest:
        return
    if move.target < highest and goes_too_far_back(move.policy, highest, move.target):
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
        summary = "installs a blocked release"
        yield Finding("version-blocked", "refusal", message, remedy, summary=summary, step=step, url=entry.url)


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
