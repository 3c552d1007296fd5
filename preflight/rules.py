"""The rules on the stack's version, its migrations and its receipt. Each is a function from a move to findings."""

from collections.abc import Iterator
from functools import lru_cache

from preflight.checkpoints import Checkpoint, Hop, goes_too_far_back, line_of, skipped_lines, skipped_stops
from preflight.move import Finding, Move, undecided
from receipt.bundle import Migration, Policy
from receipt.errors import Damaged, Unreadable
from receipt.ledger import has_migration
from receipt.model import Task
from receipt.text import ago, format_time, one_line
from receipt.version import Version

_FOLLOW_ROUTE = "Install each release of the route in turn."


def unreadable(move: Move) -> Iterator[Finding]:
    facts = move.facts
    if isinstance(facts.receipt, Unreadable):
        finding = undecided("receipt-unreadable", "the receipt is unreadable", facts.receipt)
        edit = move.place.kubectl("edit") if isinstance(facts.receipt, Damaged) else ""
        yield finding._replace(remedy=finding.remedy + edit)
    if isinstance(facts.marker, Unreadable) and move.origin.installed is None:
        yield undecided("receipt-unreadable", "the legacy marker is unreadable", facts.marker, "legacyMarker")
    if isinstance(facts.footprint, Unreadable):
        yield undecided("footprint-unreadable", "the footprint is unreadable", facts.footprint)


def receipt_missing(move: Move) -> Iterator[Finding]:
    if not move.origin.unrecorded:
        return
    found = move.facts.footprint if isinstance(move.facts.footprint, str) else "an existing installation"
    message = f"Found {found}, and no receipt that says which version it is."
    # After a refusal `helm list` shows the refused version, so it must never be the advice.
    adopt = (
        "find the version of the revision whose status is `deployed`:"
        + move.place.helm("history", move.place.release)
        + f"\nThen add this to the upgrade:{move.place.adopt(move.target)}"
    )
    summary = "finds no receipt"
    if not (move.floor and (since := move.bundle.policy.receipts_since)):
        step = "adopt the installed version"
        yield Finding("receipt-missing", "refusal", message, f"To adopt it, {adopt}", summary=summary, step=step)
        return
    point = line_of(move.bundle.policy, since, "writes the first receipt")
    if point.skipped_by(move.floor, move.target):
        remedy = (
            f"If this installation is older than {since}, install the latest {Hop(*point[:2]).name} first: "
            f"it writes the receipt.\nIf it is {since} or newer, the receipt was lost. Do not go back: {adopt}"
        )
        yield Finding("receipt-missing", "refusal", message, remedy, summary=summary, checkpoints=(point,))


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
    target, floor, judged = move.target.core, move.floor, set()
    for migration in move.bundle.migrations:
        if not (floor and floor.core < migration.required_before <= target):
            continue
        name = migration.id
        task = move.receipt.task(name)
        if task.state == "complete" or not (migration.enabled or move.receipt.has_started(name)):
            continue
        judged.add(name)
        if floor < migration.introduced_in:
            yield _skipped(migration)
        elif problem := move.receipt.report_problem(name):
            error = Unreadable(problem, f"Run its task again. If the work is done, say so:{move.place.confirm(name)}")
            yield undecided("migration-incomplete", f"the report of {name} is unreadable", error, name)
        else:
            yield _incomplete(move, migration, task)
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
    alive = task.state == "running" and not task.overdue(move.question.now)
    if alive:
        step = f"wait for {name}"
        remedy = f"Wait until {name} is complete. This shows its state:" + place.kubectl(
            "get", "-o", "jsonpath={.data.migration\\." + name.replace(".", "\\.") + "}"
        )
        remedy += "\nIf its Job is gone or has failed, delete the Job and apply the installed version again."
    else:
        step = f"get {name} to finish"
        namespace, _, job = one_line(task.job or "").partition("/")
        remedy = "Look at the log of its task. To run it again, delete its Job and apply the installed version again."
        remedy += place.kubectl_in(namespace, "delete", "job", job, "--ignore-not-found") if job else ""
        if task.state != "failed":
            remedy += f"\nIf you are sure that the work is done, confirm it by hand:{place.confirm(name)}"
    message = f"{_status(move, name, task)} It must finish before {migration.required_before}.{_about(migration)}"
    summary = f"needs the migration {name}"
    return Finding("migration-incomplete", "refusal", message, remedy, name, summary, step, clears_with_time=alive)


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
    since = {name: entry.introduced_in for name, entry in move.receipt.declared.items() if entry.irreversible}
    since |= {m.id: m.introduced_in for m in move.bundle.migrations if m.irreversible}
    for name, version in since.items():
        if not has_migration(move.target, move.bundle.migration_ids, name, version) and _changed(move, name, version):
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


def _changed(move: Move, migration: str, introduced_in: Version) -> bool:
    """Whether the data has the form that an irreversible migration brings."""
    declared, highest = move.receipt.declared.get(migration), move.origin.highest
    # An older gate that waives the finding leaves `new_form` set, so the flag counts only above its migration.
    written_so = declared and declared.new_form and highest and highest.core >= introduced_in
    return bool(written_so) or move.receipt.has_started(migration)


def downgrade(move: Move) -> Iterator[Finding]:
    highest = move.origin.highest
    # An attempt that began on an unknown version can be rolled back to whichever that was.
    if not highest or move.stays or (move.question.rollback and move.origin.unrecorded):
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
        )


def receipt_warnings(move: Move) -> Iterator[Finding]:
    receipt, bundle = move.receipt, move.bundle
    if receipt.version == move.target == bundle.version and receipt.digest not in (None, bundle.digest):
        message = (
            f"{move.target} was applied with another bundle: {one_line(receipt.digest or '')}, now {bundle.digest}."
        )
        yield Finding("digest-changed", "warning", message, "Check that the chart comes from its vendor.")
    if (attempt := receipt.attempt) and move.origin.source != "fresh":
        begun = f", begun {ago(attempt.started_at, move.question.now)}," if attempt.started_at else ""
        yield Finding(
            "attempt-unfinished",
            "warning",
            f"The move to {attempt.to}{begun} was never recorded as applied. "
            f"Anything from {attempt.lowest or 'an unknown version'} to {attempt.highest} may be running.",
            "" if move.target == attempt.to else f"To finish that move, apply {attempt.to} again.",
        )
    if receipt.version and move.facts.looked_for and move.facts.footprint is None:
        yield Finding(
            "receipt-orphaned",
            "warning",
            f"The receipt says {receipt.version}, but nothing is installed. The data may live on, so it still counts.",
            f"If the data is gone too, and you want to start over, delete the receipt:{move.place.kubectl('delete')}",
        )
