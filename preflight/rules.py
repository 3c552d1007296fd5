"""The rules on the stack's version and its migrations. Each is a function from a move to findings."""

from collections.abc import Iterator
from functools import lru_cache

from preflight.move import Finding, Move, undecided
from preflight.origin_rules import receipt_missing, receipt_warnings, unreadable
from receipt import passage
from receipt.bundle import Migration, Policy
from receipt.checkpoints import Checkpoint, goes_too_far_back, skipped_lines, skipped_stops
from receipt.errors import Unreadable
from receipt.model import Task
from receipt.text import format_time, one_line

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

_FOLLOW_ROUTE = "Install each release of the route in turn."


def lines_in_order(move: Move) -> Iterator[Finding]:
    if move.stays or not move.floor:
        return
    step = move.bundle.policy.step
    if skipped := tuple(skipped_lines(move.bundle.policy, move.floor, move.target)):
        first, last = (point.reason.partition(" ")[2] for point in (skipped[0], skipped[-1]))
        summary = f"skips {step} {first}" if first == last else f"skips {step}s {first} to {last}"
        message = f"Each {step} must be installed in order."
        yield Finding(f"{step}-skipped", "refusal", message, _FOLLOW_ROUTE, summary=summary, checkpoints=skipped)


def stops(move: Move) -> Iterator[Finding]:
    if move.floor and not move.stays:
        for name, point in skipped_stops(move.bundle.policy, move.floor, move.target):
            summary = f"skips the required stop {name}"
            message = f"{point.reason}."
            yield Finding("stop-skipped", "refusal", message, _FOLLOW_ROUTE, name, summary, checkpoints=(point,))


def migrations(move: Move) -> Iterator[Finding]:
    """Migrations that the move would skip or cut short, then warnings of other work that needs a look."""
    floor, judged = move.floor, set()
    for migration in passage.unfinished_migrations(move.receipt, move.bundle, floor or move.target, move.target):
        name = migration.id
        judged.add(name)
        # A prerelease has run the migration if there is a report.
        if floor and (floor.core if move.receipt.has_report(name) else floor) < migration.introduced_in:
            yield _skipped(migration)
        elif problem := move.receipt.report_problem(name):
            error = Unreadable(problem, f"Run its task again. If the work is done, say so:{move.place.confirm(name)}")
            yield undecided("migration-incomplete", f"the report of {name} is unreadable", error, name)
        else:
            yield _incomplete(move, migration, move.receipt.task(name))
    if not move.facts.supposed:
        yield from _other_work(move, sorted(move.receipt.reported - judged))


def _other_work(move: Move, names: list[str]) -> Iterator[Finding]:
    for name in names:
        task, problem = move.receipt.task(name), move.receipt.report_problem(name)
        stranger = name not in move.bundle.migration_ids and task.state in ("running", "failed")
        if stranger or problem or task.state == "failed" or task.overdue(move.question.now):
            aside = "This release does not know it." if stranger else "It does not hold up this move."
            message = f"{problem or _status(move, name, task)} {aside}"
            yield Finding("migration-incomplete", "warning", message, "Look at the log of its task.", name)


# A matrix asks for the same few, thousands of times.
@lru_cache(maxsize=4096)
def _skipped(migration: Migration) -> Finding:
    point = Checkpoint(migration.introduced_in, migration.required_before, f"runs {migration.id}")
    return Finding(
        "migration-skipped",
        "refusal",
        f"{migration.id} runs only in releases from {point.at_least} and below {point.below}, "
        f"and {point.below} needs it.{_about(migration)}",
        f"{_FOLLOW_ROUTE} Let {migration.id} finish on the way.",
        migration.id,
        f"skips the migration {migration.id}",
        checkpoints=(point,),
    )


def _incomplete(move: Move, migration: Migration, task: Task) -> Finding:
    name, place = migration.id, move.place
    again = f"apply {_release_that_runs(move, migration)} again"
    alive = task.state == "running" and not task.overdue(move.question.now)
    if alive:
        step = f"wait for {name}"
        remedy = f"Wait until {name} is complete. This shows its state:" + place.kubectl(
            "get", "-o", "jsonpath={.data.migration\\." + name.replace(".", "\\.") + "}"
        )
        remedy += f"\nIf its Job is gone or has failed, delete the Job and {again}."
    else:
        step = f"get {name} to finish"
        namespace, _, job = one_line(task.job or "").partition("/")
        remedy = f"Look at the log of its task. To run it again, delete its Job and {again}."
        remedy += place.kubectl_in(namespace, "delete", "job", job, "--ignore-not-found") if job else ""
        if task.state != "failed":
            remedy += f"\nIf you are sure that the work is done, confirm it by hand:{place.confirm(name)}"
    message = f"{_status(move, name, task)} It must finish before {migration.required_before}.{_about(migration)}"
    summary = f"needs the migration {name}"
    return Finding("migration-incomplete", "refusal", message, remedy, name, summary, step, clears_with_time=alive)


def _release_that_runs(move: Move, migration: Migration) -> str:
    lowest, highest = move.origin.lowest, move.origin.highest
    if lowest == highest == move.receipt.version:
        return "the installed version"
    return str(highest if highest and highest.core < migration.required_before else lowest)


def _about(migration: Migration) -> str:
    return f" ({migration.description.rstrip('.')}.)" if migration.description else ""


def _status(move: Move, name: str, task: Task) -> str:
    state = {"pending": "has not started", "running": "is running", "failed": "has failed"}[task.state]
    if task.deadline and task.overdue(move.question.now):
        state = f"is overdue since {format_time(task.deadline)}, and its outcome is unknown"
    details = task.details(move.question.now)
    return f"{name} {state} ({details})." if details else f"{name} {state}."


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
