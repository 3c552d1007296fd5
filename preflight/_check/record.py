"""Writes the gate's decision into the receipt: the attempt that it allows, or its refusal."""

from dataclasses import replace

from preflight._report.report import headline
from preflight._verdict import reconcile
from preflight._verdict.decide import Decision, decide, in_mode
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import undecided
from receipt._policy.baseline import Baseline
from receipt._state import refusals
from receipt._state.history import Stamp, noted
from receipt._state.release import check_owner
from receipt._state.store import Store, once
from receipt.errors import Unreadable
from receipt.model import Passed, Receipt


def recorded(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with a decision in it."""
    receipt, move = _with_verdict(receipt, stamp, decision), decision.move
    if not move.question.rollback:
        receipt = replace(receipt, mode=None if move.mode == "enforce" else move.mode)
    if decision.would_be:
        passed = (Passed(code=one.code, subject=one.subject, to=move.target) for one in decision.would_be.obstacles)
        receipt = refusals.with_passed(receipt, passed)
    if decision.move.facts.members:
        from receipt._state.recording import with_members_seen

        return with_members_seen(receipt, decision.move.facts.members)
    return receipt


def _with_verdict(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    move = decision.move
    question, baseline = move.question, move.baseline
    receipt = reconcile.with_done_attempt_closed(receipt, stamp, move.facts, move.target)
    if move.facts.locked is False and receipt.lock:
        receipt = noted(replace(receipt, lock=None), stamp, "found the lock lifted", reason="its policy was deleted")
    if decision.verdict == "allowed":
        from preflight._check.allowed_move import with_attempt

        return with_attempt(receipt, stamp, decision)
    # A rollback's hook carries the number of the old revision, which may well have run.
    revision = None if question.rollback else question.revision
    summary, applied = headline(decision), None if receipt.version else baseline.last_applied
    return refusals.refuse(receipt, stamp, move.target, summary, revision, rollback=question.rollback, applied=applied)


def may_be_locked(facts: Facts) -> bool:
    """True unless the receipt shows that there is no lock. Its policy outlives a receipt that was deleted."""
    receipt = facts.receipt
    return receipt is None or (isinstance(receipt, Receipt) and bool(receipt.lock or not receipt.version))


def decide_and_record(question: Question, facts: Facts, store: Store, stamp: Stamp) -> Decision:
    """Decides again on the very receipt that is replaced, so that nothing can change in between."""
    decision = decide(question, facts)

    def change(receipt: Receipt) -> Receipt:
        nonlocal decision
        if problem := check_owner(receipt, question.bundle):
            raise problem
        if not isinstance(facts.receipt, Unreadable):
            again = decide(question, replace(facts, receipt=receipt))
            # The baseline chose which other facts were read. From another one, some may be missing.
            if _versions(again.move.baseline) != _versions(decision.move.baseline):
                raise Unreadable("What the receipt says is installed changed while the gate ran.", "Try again.")
            decision = again
        return recorded(receipt, stamp, decision)

    try:
        store.update(once(stamp.id, change))
    except Unreadable as error:
        if decision.verdict == "allowed":
            finding = undecided("receipt-unwritable", "the attempt could not be recorded", error)
            enforced = decision.would_be or decision
            return in_mode(replace(enforced, findings=(*enforced.findings, finding)))
        if not isinstance(facts.receipt, Unreadable):
            return replace(decision, notes=(*decision.notes, f"This verdict could not be recorded: {error}"))
    return decision


def _versions(baseline: Baseline) -> Baseline:
    """The baseline without the receipt, in which a task may report at any time."""
    return replace(baseline, receipt=Receipt())
