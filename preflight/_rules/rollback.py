"""The rules that only a rollback meets."""

from collections.abc import Iterator

from preflight._report.commands import CommandBuilder
from preflight._verdict.move import Finding, Move
from receipt._policy.baseline import Drifted
from receipt._state import completion
from receipt._state.release import release_of
from receipt.version import Version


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


def answers_a_refused_upgrade(move: Move) -> bool:
    """True if this looks like Helm's own rollback, after a refusal, to a release that came in with --no-hooks."""
    receipt, refusal = move.receipt, move.receipt.refusal
    if not refusal or refusal.rollback or refusal.to == move.target:
        return False
    if receipt.history and receipt.history[-1].at > refusal.at:
        return False
    # Helm's own rollback goes to what is deployed.
    if receipt.version in move.facts.in_labels and move.target not in move.facts.in_labels:
        return False
    # The history is bounded, so a migration that was undone must speak for itself.
    undone = any(entry.undone and entry.introduced_in <= move.target for entry in receipt.declared.values())
    return not undone and all(event.version != move.target for event in receipt.history)


def blocking_migrations(move: Move) -> Iterator[Finding]:
    """For a rollback, which runs no upgrade's hooks and so cannot be counted on to run the task."""
    release = release_of(move.receipt, move.bundle)
    for name in completion.awaited(move.receipt, release):
        yield Finding(
            "migration-incomplete",
            "refusal",
            f"{move.target} cannot run until {name} is complete, and a rollback does not run it.",
            f"Go to {move.target} with `helm upgrade`.\n"
            f"If you are sure that the work is done, confirm it by hand:{move.commands.confirm(name)}",
            name,
            f"needs the migration {name}",
            f"upgrade to {move.target} instead",
        )


def how_to_leave_pending_rollback(move: Move) -> str:
    baseline = move.baseline
    running = baseline.unchecked if isinstance(baseline, Drifted) else baseline.installed
    # With an attempt open, a rollback to either end could deploy a release that is not running.
    return ways_out(move.commands, running if baseline.lowest == baseline.highest else None)


def ways_out(commands: CommandBuilder, version: Version | None) -> str:
    """Says how to leave pending-rollback. `version` is the one that is running, if that is certain."""
    pending = f"owner=helm,name={commands.release},status=pending-rollback"
    advice = (
        "Helm now holds the release in pending-rollback, which blocks upgrades. "
        "To get out with no change to a workload, delete Helm's record of this rollback:"
        + commands.kubectl_in(commands.namespace, "delete", "secret", "--selector", pending)
    )
    if version is None:
        return f"{advice}\nIf an upgrade failed, run it again. A rollback to its revision would skip its hooks."
    return (
        f"{advice}\nOr roll back to the last revision of {version} that the gate did not refuse:"
        + commands.helm("history", commands.release)
        + commands.helm("rollback", commands.release, "REVISION")
        + "\nIf Helm 3 then fails because it found no object of some name, run that rollback again."
    )
