"""Words what became of a task that is not complete, and what to do about it."""

import re
from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, refusal, undecided
from receipt._policy.violations import Violation
from receipt._state.outlook import NOT_STARTED, Outlook, outlook
from receipt._text import one_line
from receipt.bundle import Migration
from receipt.errors import Unreadable


def incomplete(move: Move, violation: Violation) -> Finding:
    """Makes the finding for a migration that the target needs."""
    migration = violation.cause
    assert isinstance(migration, Migration)
    name = migration.id
    if problem := move.receipt.report_problem(name):
        error = Unreadable(problem, f"Run its task again. If the work is done, say so:{move.commands.confirm(name)}")
        return undecided(violation.code, f"the report of {name} is unreadable", error, name)
    message = f"{_status(move, name)} It must finish before {migration.required_before}.{migration.aside}"
    if _outlook(move, name).state == "alive" and move.receipt.task(name).message == NOT_STARTED:
        finding = refusal(
            violation, message, _how_to_start(move, migration), f"find why {name} cannot start", migration.url
        )
        # A large image may only be slow.
        return finding._replace(clears_with_time=True)
    if _outlook(move, name).state == "alive":
        finding = refusal(violation, message, _how_to_wait(move, migration), f"wait for {name}", migration.url)
        return finding._replace(clears_with_time=True)
    return refusal(violation, message, _how_to_retry(move, migration), f"run {name} again", migration.url)


def other_work(move: Move, name: str) -> Iterator[Finding]:
    """Warns of a migration that the target does not need, if it needs a look."""
    problem = move.receipt.report_problem(name)
    is_unknown = name not in move.bundle.migration_ids and move.receipt.task(name).state in ("running", "failed")
    if is_unknown or problem or _outlook(move, name).state in ("failed", "unknown"):
        aside = "This release does not know it." if is_unknown else "It does not hold up this move."
        message = f"{problem or _status(move, name)} {aside}"
        log = _log_command(move, name)
        yield Finding(
            "migration-incomplete", "warning", message, f"Look at the log of its task{':' + log if log else '.'}", name
        )


def passed_by_warn(move: Move) -> Iterator[Finding]:
    """Warns of each migration that the mode `warn` has let a move pass, until it is complete."""
    needed = {violation.subject for violation in move.violations("migration-incomplete")}
    passed = {
        one.subject: one for one in move.receipt.passed if one.code in ("migration-skipped", "migration-incomplete")
    }
    for name, entry in passed.items():
        if name and name not in needed and move.receipt.task(name).state != "complete":
            message = f"{entry.to} needs {name}, which is not complete. The mode warn let that move through."
            remedy = f"Ask your vendor how to make up for it. Once that is done, say so:{move.commands.confirm(name)}"
            yield Finding(entry.code, "warning", message, remedy, name)


def _how_to_start(move: Move, migration: Migration) -> str:
    namespace, job = _job(move, migration.id)
    events = move.commands.kubectl_in(
        namespace or move.commands.namespace, "get", "events", "--field-selector=type=Warning"
    )
    delete = move.commands.kubectl_in(namespace, "delete", "job", job, "--ignore-not-found") if job else ""
    return (
        f"This shows why its pod waits:{events}\n"
        "If its image or its settings must change, delete its Job and "
        f"{_how_to_run(move, migration)}.{delete}"
    )


def _how_to_wait(move: Move, migration: Migration) -> str:
    name = migration.id
    path = "jsonpath={.data.migration\\." + name.replace(".", "\\.") + "}"
    remedy = f"Wait until {name} is complete. This shows its state:{move.commands.kubectl('get', '-o', path)}"
    if name in move.facts.jobs:
        return f"{remedy}\nThis shows its log, or why it cannot start:{_log_command(move, name)}"
    again = _how_to_run(move, migration)
    return f"{remedy}\nIf its Job is gone or has failed, delete the Job and {again}."


def _how_to_retry(move: Move, migration: Migration) -> str:
    name, commands = migration.id, move.commands
    again = _how_to_run(move, migration)
    namespace, job = _job(move, name)
    if move.facts.jobs.get(name) == "gone":
        remedy = f"To run it again, {again}."
    elif job:
        remedy = f"Look at the log of its task:{_log_command(move, name)}\nTo run it again, delete its Job and {again}."
        remedy += commands.kubectl_in(namespace, "delete", "job", job, "--ignore-not-found")
    else:
        remedy = f"Look at the log of its task. To run it again, delete its Job and {again}."
    if _outlook(move, name).state == "failed":
        return remedy
    return f"{remedy}\nIf you are sure that the work is done, confirm it by hand:{commands.confirm(name)}"


def _job(move: Move, name: str) -> tuple[str, str]:
    namespace, _, job = one_line(move.receipt.task(name).job or "").partition("/")
    return namespace, job


def _log_command(move: Move, name: str) -> str:
    namespace, job = _job(move, name)
    if not re.fullmatch(r"[-.a-z0-9]+", job):  # Anything else would be read as a selector's syntax.
        return ""
    flags = ["--all-containers", "--ignore-errors", "--tail=50"]
    return move.commands.kubectl_in(namespace, "logs", f"--selector=job-name={job}", *flags)


def _how_to_run(move: Move, migration: Migration) -> str:
    receipt, lowest, highest = move.receipt, move.baseline.lowest, move.baseline.highest
    if move.baseline.source == "adoption" and lowest == highest:
        return f"apply {lowest} again, with the same adoption"
    if not lowest == highest == receipt.version:
        return f"apply {highest if highest and highest.core < migration.required_before else lowest} again"
    was_never_declared = migration.id not in receipt.declared and not receipt.has_report(migration.id)
    if receipt.release and (was_never_declared or receipt.is_undone(migration.id)):
        # The installed release lacks it, as one may that is older than a backport.
        return f"install the latest release below {migration.required_before}"
    return "apply the installed version again"


def _status(move: Move, name: str) -> str:
    if move.baseline.source in ("adoption", "legacy-marker") and not move.receipt.has_report(name):
        return f"{name} has no report, and may have run or not."
    words, details = _outlook(move, name).words, move.receipt.task(name).details(move.question.now)
    return f"{name} {words} ({details})." if details else f"{name} {words}."


def _outlook(move: Move, name: str) -> Outlook:
    return outlook(move.receipt.task(name), move.facts.jobs.get(name), move.question.now)
