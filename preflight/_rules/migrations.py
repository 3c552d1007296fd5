"""The rule on migrations that a move would skip or cut short."""

from collections.abc import Iterator
from functools import lru_cache

from preflight._report.commands import FOLLOW_ROUTE
from preflight._verdict.move import Finding, Move, refusal
from receipt._policy.violations import Violation
from receipt.bundle import Migration


def migrations(move: Move) -> Iterator[Finding]:
    """Refuses for each migration that the target needs, then warns of other work that needs a look."""
    receipt, needed = move.receipt, move.violations("migration-skipped", "migration-incomplete")
    for violation in needed:
        if violation.code == "migration-skipped":
            yield _skipped(violation)
        else:
            from preflight._rules.tasks import incomplete

            yield incomplete(move, violation)
    others = set() if move.facts.supposed else receipt.reported - {violation.subject for violation in needed}
    for name in sorted(others):
        if receipt.task(name).state != "complete":
            from preflight._rules.tasks import other_work

            yield from other_work(move, name)
    if receipt.passed and not move.question.rollback:
        from preflight._rules.tasks import passed_by_warn

        yield from passed_by_warn(move)


# A matrix asks for the same few, thousands of times.
@lru_cache(maxsize=4096)
def _skipped(violation: Violation) -> Finding:
    migration = violation.cause
    assert isinstance(migration, Migration)
    message = (
        f"{migration.id} runs only in releases from {migration.introduced_in} and below {migration.required_before}, "
        f"and {migration.required_before} needs it.{migration.aside}"
    )
    return refusal(violation, message, f"{FOLLOW_ROUTE} Let {migration.id} finish on the way.", url=migration.url)
