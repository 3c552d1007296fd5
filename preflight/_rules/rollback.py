"""The rules that only a rollback meets."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move
from receipt._state import completion
from receipt._state.release import release_of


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
