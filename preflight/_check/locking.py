"""The gate's part in the lock: it admits a release before it allows the move."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from preflight._check.record import decide_and_record, may_be_locked
from preflight._rules.lock import lock_failed
from preflight._verdict.decide import Decision
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import Move
from receipt._commands.session import Session
from receipt._kube.members import workloads_of
from receipt._lock import admitted
from receipt._lock.hook import Locking
from receipt._parse.labels import names_another_chart, split_label, version_in_label
from receipt._state.history import Stamp
from receipt._state.store import Store
from receipt.errors import Unreadable, fact
from receipt.model import Guard, Receipt


def decide_with_lock(session: Session, question: Question, facts: Facts, stamp: Stamp) -> Decision:
    """Decides and records as usual, and then brings the lock up to date if the move is allowed."""
    locking = Locking(session, question.bundle)

    # A lock that cannot be had must stop the move before an attempt is recorded.
    def read() -> bool:
        in_force = may_be_locked(facts) and locking.store.is_in_force()
        if question.lock == "on" or in_force:
            locking.store.check_rights()
        return in_force

    decision = decide_and_record(question, replace(facts, locked=fact(read)), session.store, stamp)
    return _admit(decision, locking, session.store) if decision.verdict == "allowed" else decision


def _admit(decision: Decision, locking: Locking, store: Store) -> Decision:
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
    span = {version for version in (move.baseline.lowest, move.baseline.highest) if version}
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
