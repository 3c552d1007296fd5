"""Writes the gate's decision into the receipt: the attempt that it allows, or its refusal."""

from dataclasses import replace

from preflight._report.report import headline
from preflight._verdict import reconcile
from preflight._verdict.decide import Decision, decide, in_mode
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import undecided
from receipt._policy.baseline import Baseline, Drifted, Fresh, MarkerMissing
from receipt._state import attempts, migration_state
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
        blocking = [one for one in decision.would_be.findings if one.severity in ("refusal", "undecided")]
        receipt = attempts.with_passed(
            receipt, (Passed(code=f.code, subject=f.subject, to=move.target) for f in blocking)
        )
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
    if decision.verdict != "allowed":
        # A rollback's hook carries the number of the old revision, which may well have run.
        revision = None if question.rollback else question.revision
        summary, applied = headline(decision), None if receipt.version else baseline.last_applied
        return attempts.refuse(
            receipt, stamp, move.target, summary, revision, rollback=question.rollback, applied=applied
        )

    receipt = reconcile.with_prechecked_moves(receipt, stamp, move.facts, move.bundle.stack_names)
    if move.returns_to_last_applied:
        # With no attempt, the writer records this version only if that is safe.
        return attempts.use_waivers(receipt, stamp, move.target, decision.waivers)
    lowest = baseline.unchecked if isinstance(baseline, Drifted) else baseline.lowest
    highest, previous = baseline.highest, baseline.last_applied
    if isinstance(baseline, Drifted) and baseline.is_undone:
        # The unchecked release stays outside the attempt, so that a later gate judges it again if this move fails.
        lowest, highest, previous = receipt.lowest, receipt.highest, None
    elif marker := reconcile.current_marker(move.facts, receipt):
        receipt = migration_state.declare_irreversible(receipt, marker.irreversible, marker.version)
    if baseline.source == "unrecorded":
        receipt = replace(receipt, attempt=None)
    elif baseline.source == "adoption" or isinstance(baseline, Drifted | MarkerMissing):
        from preflight._check.corrections import corrected

        receipt = corrected(receipt, stamp, decision)
    is_fresh = isinstance(baseline, Fresh)
    starts_marked = baseline.last_applied is not None or isinstance(baseline, Fresh | MarkerMissing)
    return attempts.begin(
        receipt,
        stamp,
        move.bundle,
        lowest=lowest,
        highest=highest,
        fresh=is_fresh,
        waivers=decision.waivers,
        revision=question.revision,
        previous=previous,
        marked=starts_marked and bool(question.marker),
        downgrade=None if is_fresh else move.policy.downgrade,
        marker=question.marker,
    )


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
