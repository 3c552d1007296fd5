"""What the hook leaves in the receipt: its attempt, or its refusal."""

from dataclasses import replace

from preflight.decide import Decision, decide
from preflight.facts import Facts
from preflight.move import Question, settled, undecided
from preflight.report import headline
from receipt import transitions
from receipt.announce import post_event, write_termination_log
from receipt.changes import ledger, prechecks
from receipt.errors import Unreadable
from receipt.lock import admitted
from receipt.model import Receipt
from receipt.store import Store, once
from receipt.transitions import Stamp
from receipt.version import Version

__all__ = ["decide_and_record", "post_event", "recorded", "write_termination_log"]


def recorded(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with a decision in it."""
    move = decision.move
    question, origin = move.question, move.origin
    receipt = settled(receipt, stamp, move.facts)
    if move.facts.locked is False:
        receipt = admitted.lifted(receipt, stamp)
    if decision.verdict != "allowed":
        # A rollback's hook carries the number of the old revision, which may well have run.
        revision = None if question.rollback else question.revision
        summary = headline(decision)
        return transitions.refuse(receipt, stamp, question.target, summary, revision, rollback=question.rollback)
    if move.prechecked:
        receipt = prechecks.take_in(receipt, stamp, move.prechecked, move.facts.finished)
    if move.returns_to_marker:
        # With no attempt, the writer records this version only if that is safe.
        return transitions.use_waivers(receipt, stamp, question.target, decision.waivers)
    if origin.unseen and move.undoes_unseen:
        return _begin_undoing(origin.unseen, receipt, stamp, decision)
    receipt = _with_origin(receipt, stamp, decision)
    previous = move.marker.version if move.marker else None
    return _begin(receipt, stamp, decision, origin.unseen or origin.lowest, origin.highest, previous)


def _begin_undoing(unseen: Version, receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The unseen release stays outside the attempt, so that a later gate judges it again if this move fails."""
    move = decision.move
    declares = move.bundle.migration_ids
    # No hook has seen its bundle, and this older one cannot know its migrations.
    new = ledger.declare_reported(receipt, unseen, but=declares) if move.target < unseen else receipt
    new = ledger.go_back(new, stamp, move.origin.highest, min(unseen, move.target), declares)
    new = ledger.go_up(new, move.target, declares, after_tasks=False)
    return _begin(new, stamp, decision, receipt.lowest, receipt.highest, previous=None)


def _begin(
    receipt: Receipt,
    stamp: Stamp,
    decision: Decision,
    lowest: Version | None,
    highest: Version | None,
    previous: Version | None,
) -> Receipt:
    move = decision.move
    fresh = move.origin.source == "fresh"
    starts_marked = fresh or move.marker is not None or move.origin.unmarked
    return transitions.begin(
        receipt,
        stamp,
        move.bundle,
        lowest=lowest,
        highest=highest,
        fresh=fresh,
        waivers=decision.waivers,
        revision=move.question.revision,
        previous=previous,
        marked=starts_marked and bool(move.question.marker),
        downgrade=None if fresh else move.downgrade,
        marker=move.question.marker,
    )


def _with_origin(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with what the gate has learnt elsewhere of the start of the move."""
    move = decision.move
    adoption, origin = move.question.adoption, move.origin
    if move.marker:
        receipt = ledger.declare_irreversible(receipt, move.marker.irreversible, move.marker.version)
    if adoption and origin.source == "adoption":
        return transitions.adopt(receipt, stamp, adoption.version, adoption.reason)
    if origin.unseen:
        return transitions.notice(receipt, stamp, origin.unseen, decision.waivers)
    if origin.source == "unrecorded":
        return replace(receipt, attempt=None)
    if origin.unmarked and not decision.waivers:
        return ledger.run_again(receipt, stamp, move.bundle)
    return receipt


def decide_and_record(question: Question, facts: Facts, store: Store, stamp: Stamp) -> Decision:
    """Decides again on the very receipt that is replaced, so that nothing can change in between."""
    decision = decide(question, facts)

    def change(receipt: Receipt) -> Receipt:
        nonlocal decision
        if problem := transitions.check_owner(receipt, question.bundle):
            raise problem
        if not isinstance(facts.receipt, Unreadable):
            again = decide(question, replace(facts, receipt=receipt))
            # The origin chose which other facts were read. From another one, some may be missing.
            if again.move.origin != decision.move.origin:
                raise Unreadable("What the receipt says is installed changed while the gate ran.", "Try again.")
            decision = again
        return recorded(receipt, stamp, decision)

    try:
        store.update(once(stamp.id, change))
    except Unreadable as error:
        if decision.verdict == "allowed":
            finding = undecided("receipt-unwritable", "the attempt could not be recorded", error)
            return replace(decision, findings=(*decision.findings, finding))
        if not isinstance(facts.receipt, Unreadable):
            return replace(decision, notes=(*decision.notes, f"This verdict could not be recorded: {error}"))
    return decision
