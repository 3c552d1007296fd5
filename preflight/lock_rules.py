"""The rule on the lock: a move that its policy would deny halfway must not begin."""

from collections.abc import Iterator

from preflight.move import Finding, Move, undecided
from receipt.errors import Unreadable
from receipt.lock_policy import Home


def lock(move: Move) -> Iterator[Finding]:
    locked, place = move.facts.locked, move.place
    if isinstance(locked, Unreadable):
        remedy = f"{locked.remedy}\nThe lock needs cluster-wide rights. To do without it, set "
        finding = undecided("lock-failed", "the lock cannot be changed", locked)
        yield finding._replace(remedy=f"{remedy}{place.values_key}.lock.enabled=false.")
        return
    if move.question.lock or not (locked and move.receipt.lock):
        return
    admitted = move.receipt.lock.admitted
    lift = place.kubectl_in(None, *Home(place.namespace, place.instance).words_to_lift)
    yield Finding(
        "lock-held",
        "warning" if move.target in admitted or move.returns_to_marker else "refusal",
        f"The lock admits only {', '.join(map(str, admitted))}. This release has it turned off, and cannot remove it.",
        f"To lift the lock:{lift}",
        summary="would be denied by the lock",
        step="lift the lock",
    )
