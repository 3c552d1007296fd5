"""What the gate writes into the receipt when it refuses a move, or would have."""

from collections.abc import Iterable
from dataclasses import replace

from receipt._state.history import Stamp
from receipt.model import Passed, Receipt, Refusal
from receipt.version import Version

REFUSED_REVISIONS = 500
_PASSED_KEPT = 500


def with_passed(receipt: Receipt, passed: Iterable[Passed]) -> Receipt:
    """Adds what the mode `warn` has let through. It is kept apart from the history, which soon forgets."""
    new = [entry for entry in passed if entry not in receipt.passed]
    return replace(receipt, passed=(*receipt.passed, *new)[-_PASSED_KEPT:])


def refuse(
    receipt: Receipt,
    stamp: Stamp,
    target: Version,
    summary: str,
    revision: str | None = None,
    *,
    rollback: bool = False,
    applied: Version | None = None,
) -> Receipt:
    """Keeps the last refusal for the operator, and its revision for the rollback gate."""
    refused = refused_but(receipt, revision)
    if revision:
        refused[revision] = target
    refusal = Refusal(to=target, at=stamp.at, summary=summary[:1000], rollback=rollback, applied=applied)
    return replace(receipt, refusal=refusal, refused_revisions=dict(list(refused.items())[-REFUSED_REVISIONS:]))


def refused_but(receipt: Receipt, revision: str | None) -> dict[str, Version]:
    return {key: version for key, version in receipt.refused_revisions.items() if key != revision}
