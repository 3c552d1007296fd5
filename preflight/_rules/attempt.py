"""The warning about a move that was allowed and never recorded as applied."""

from preflight._verdict.move import Finding, Move
from receipt._state import completion
from receipt._text import ago
from receipt.model import Attempt


def unfinished(move: Move, attempt: Attempt) -> Finding:
    begun = f", begun {ago(attempt.started_at, move.question.now)}," if attempt.started_at else ""
    remedy = f"To finish that move, apply {attempt.to} again.{_if_killed(move)}"
    if move.target == attempt.to:
        remedy = "Let this move finish. Nothing else is needed."
    return Finding(
        "attempt-unfinished",
        "warning",
        f"The move to {attempt.to}{begun} was never recorded as applied. "
        f"Anything from {attempt.lowest or 'an unknown version'} to {attempt.highest} may be running."
        + _what_lags(move),
        remedy,
    )


def _if_killed(move: Move) -> str:
    """Nothing for a hook, since Helm runs none while it holds an operation as pending."""
    if move.question.is_hook or move.bundle.members:
        return ""
    pending = f"owner=helm,name={move.commands.release},status in (pending-install,pending-upgrade,pending-rollback)"
    delete = move.commands.kubectl_in(move.commands.namespace, "delete", "secret", "--selector", pending)
    return (
        f"\nIf Helm says that another operation is in progress, and none is, first delete its record of that:{delete}"
    )


def _what_lags(move: Move) -> str:
    attempt = move.receipt.attempt
    if not (attempt and attempt.release and (attempt.lagging or move.facts.members)):
        return ""
    names = [completion.name_of(key) for key in completion.lagging(move.receipt, attempt.release, move.facts.members)]
    return f" Not yet in place: {', '.join(names)}." if names else ""
