"""The gate's part in the lock: it admits a release before it allows the move."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from preflight.decide import Decision
from preflight.facts import Facts
from preflight.move import Move
from preflight.observe import fact
from preflight.rules.lock import lock_failed
from receipt.errors import Unreadable
from receipt.labels import names_another_chart, split_label, version_in_label
from receipt.live.members import workloads_of
from receipt.lock import admitted
from receipt.lock.hook import Locking
from receipt.model import Guard, Receipt
from receipt.store import Store


def may_be_locked(facts: Facts) -> bool:
    """The policy outlives a receipt that was deleted."""
    receipt = facts.receipt
    return receipt is None or (isinstance(receipt, Receipt) and bool(receipt.lock or not receipt.version))


def with_lock_state(facts: Facts, locking: Locking, wish: str | None) -> Facts:
    """A lock that cannot be had must stop the move before an attempt is recorded."""

    def read() -> bool:
        in_force = may_be_locked(facts) and locking.store.is_in_force()
        if wish == "on" or (wish == "remove" and in_force):
            locking.store.check_rights()
        return in_force

    locked = fact(read)
    is_expected = wish or (isinstance(facts.receipt, Receipt) and facts.receipt.lock)
    if isinstance(locked, Unreadable) and not is_expected:
        return facts  # The probe is only a write to the receipt, so recording the move will say what is wrong.
    return replace(facts, locked=locked)


def admit(decision: Decision, locking: Locking, store: Store) -> Decision:
    move = decision.move
    try:
        if move.question.lock == "remove":
            _remove(locking, in_force=bool(move.facts.locked))
            return replace(decision, notes=(*decision.notes, "The lock was removed."))
        receipt = store.load() or Receipt()
        guards = [*_running(move, receipt, locking), *locking.own_guards]
        new = admitted.widened(receipt, move.bundle, guards, move.question.marker)
        # The record first: no hook removes a policy that the receipt does not know.
        locking.record(new)
        locking.store.enforce(new)
    except Unreadable as error:
        return replace(decision, findings=(*decision.findings, lock_failed(move, error)))
    return decision


def _remove(locking: Locking, *, in_force: bool) -> None:
    if in_force:
        locking.store.remove()
    else:
        # Half of it may be left. That denies nothing, so it must not hold up an account that cannot delete it.
        with suppress(Unreadable):
            locking.store.remove()
    locking.record(None)


def _running(move: Move, receipt: Receipt, locking: Locking) -> Iterator[Guard]:
    """Guards for what ran before there was a lock, so that a failed move can be rolled back."""
    known = receipt.lock.admitted if receipt.lock else []
    span = {version for version in (move.origin.lowest, move.origin.highest) if version}
    versions = span.difference(known)
    if not versions:
        return
    if receipt.release and receipt.release.members:
        yield from admitted.guards_of_stack(receipt.release)
    if move.bundle.members:
        attempt = move.receipt.attempt
        yield from admitted.guards_of_stack(attempt.release) if attempt and attempt.release else ()
    for own, values in _labels_now(locking):
        # A chart's label most often holds the stack's version. Then any other value is a leftover of a failed release.
        shows_stack_version = not values or any(version_in_label(value, own.chart) in span for value in values)
        for version in versions:
            shown = [str(version)] if shows_stack_version and not move.bundle.members else values
            yield from (replace(own, stack_version=version, value=value) for value in shown)


def _labels_now(locking: Locking) -> list[tuple[Guard, list[str]]]:
    """Each guard of the target, with the versions that its release's workloads show now."""
    own = {(guard.namespace, guard.release): guard for guard in locking.own_guards}
    values: dict[tuple[str, str], list[str]] = {release: [] for release in own}
    for release, _, metadata in workloads_of(locking.cluster, sorted({namespace for namespace, _ in own})):
        labels = metadata.get("labels") or {}
        if release in own and not names_another_chart(labels, own[release].chart):
            values[release] += filter(None, [split_label(labels.get(own[release].label, ""))[1]])
    return [(own[release], found) for release, found in values.items()]
