"""The rule on migrations that a move would skip or cut short, and the advice on a task that is not done."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from preflight.move import Finding, Move, undecided
from preflight.remedies import FOLLOW_ROUTE
from receipt.bundle import Migration
from receipt.changes import passage
from receipt.checkpoints import Checkpoint
from receipt.errors import Unreadable
from receipt.text import one_line


class _Outlook(NamedTuple):
    """A task's report, corrected by what its Job shows."""

    state: Literal["pending", "alive", "failed", "unknown"]
    words: str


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
            yield _incomplete(move, migration)
    if not move.facts.supposed:
        yield from _other_work(move, sorted(move.receipt.reported - judged))


def _other_work(move: Move, names: list[str]) -> Iterator[Finding]:
    for name in names:
        task, problem = move.receipt.task(name), move.receipt.report_problem(name)
        stranger = name not in move.bundle.migration_ids and task.state in ("running", "failed")
        if stranger or problem or (task.state != "complete" and _outlook(move, name).state in ("failed", "unknown")):
            aside = "This release does not know it." if stranger else "It does not hold up this move."
            message = f"{problem or _status(move, name)} {aside}"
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
        f"{FOLLOW_ROUTE} Let {migration.id} finish on the way.",
        migration.id,
        f"skips the migration {migration.id}",
        checkpoints=(point,),
        url=migration.url,
    )


def _incomplete(move: Move, migration: Migration) -> Finding:
    name = migration.id
    alive = _outlook(move, name).state == "alive"
    return Finding(
        "migration-incomplete",
        "refusal",
        f"{_status(move, name)} It must finish before {migration.required_before}.{_about(migration)}",
        _how_to_wait(move, migration) if alive else _how_to_retry(move, migration),
        name,
        f"needs the migration {name}",
        f"wait for {name}" if alive else f"run {name} again",
        clears_with_time=alive,
        url=migration.url,
    )


def _how_to_wait(move: Move, migration: Migration) -> str:
    name = migration.id
    path = "jsonpath={.data.migration\\." + name.replace(".", "\\.") + "}"
    remedy = f"Wait until {name} is complete. This shows its state:{move.place.kubectl('get', '-o', path)}"
    if name in move.facts.jobs:
        return f"{remedy}\nThis shows its log, or why it cannot start:{_log_command(move, name)}"
    again = f"apply {_release_that_runs(move, migration)} again"
    return f"{remedy}\nIf its Job is gone or has failed, delete the Job and {again}."


def _how_to_retry(move: Move, migration: Migration) -> str:
    name, place = migration.id, move.place
    again = f"apply {_release_that_runs(move, migration)} again"
    namespace, job = _job(move, name)
    if move.facts.jobs.get(name) == "gone":
        remedy = f"To run it again, {again}."
    elif job:
        remedy = f"Look at the log of its task:{_log_command(move, name)}\nTo run it again, delete its Job and {again}."
        remedy += place.kubectl_in(namespace, "delete", "job", job, "--ignore-not-found")
    else:
        remedy = f"Look at the log of its task. To run it again, delete its Job and {again}."
    if _outlook(move, name).state == "failed":
        return remedy
    return f"{remedy}\nIf you are sure that the work is done, confirm it by hand:{place.confirm(name)}"


def _job(move: Move, name: str) -> tuple[str, str]:
    namespace, _, job = one_line(move.receipt.task(name).job or "").partition("/")
    return namespace, job


def _log_command(move: Move, name: str) -> str:
    namespace, job = _job(move, name)
    if not re.fullmatch(r"[-.a-z0-9]+", job):  # Anything else would be read as a selector's syntax.
        return ""
    flags = ["--all-containers", "--ignore-errors", "--tail=50"]
    return move.place.kubectl_in(namespace, "logs", f"--selector=job-name={job}", *flags)


def _release_that_runs(move: Move, migration: Migration) -> str:
    lowest, highest = move.origin.lowest, move.origin.highest
    if lowest == highest == move.receipt.version:
        return "the installed version"
    return str(highest if highest and highest.core < migration.required_before else lowest)


def _about(migration: Migration) -> str:
    return f" ({migration.description.rstrip('.')}.)" if migration.description else ""


def _status(move: Move, name: str) -> str:
    words, details = _outlook(move, name).words, move.receipt.task(name).details(move.question.now)
    return f"{name} {words} ({details})." if details else f"{name} {words}."


def _outlook(move: Move, name: str) -> _Outlook:
    task, job, now = move.receipt.task(name), move.facts.jobs.get(name), move.question.now
    if task.state == "pending":
        return _Outlook("pending", "has not started")
    if task.state == "failed" and job == "active":
        return _Outlook("alive", "has failed, and its Job is trying again")
    if task.state == "failed" or job == "failed":
        return _Outlook("failed", "has failed")
    if job in ("gone", "finished"):
        return _Outlook("unknown", f"has an unknown outcome: its Job is {job}, and it did not report")
    # A Job stays active for minutes after its node has died, so a missing heartbeat outranks it.
    if (silence := task.silence(now)) and (task.heartbeat or job != "active"):
        return _Outlook("unknown", f"is {silence}, and its outcome is unknown")
    return _Outlook("alive", "is still running, past its deadline" if task.overdue(now) else "is running")
