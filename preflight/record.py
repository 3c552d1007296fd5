"""Writes the gate's decision into the receipt: the attempt that it allows, or its refusal."""

from dataclasses import replace

from preflight import reconcile
from preflight.decide import Decision, decide, in_mode
from preflight.facts import Facts
from preflight.report import headline
from preflight.request import Request
from receipt.changes import attempts, migrations, overrides
from receipt.changes.completion import check_owner
from receipt.changes.history import Stamp, noted
from receipt.changes.recording import with_members_seen
from receipt.errors import Unreadable
from receipt.model import Passed, Receipt
from receipt.safety.baseline import Baseline, Drifted, Fresh, MarkerMissing
from receipt.safety.move import undecided
from receipt.store import Store, once
from receipt.version import Version


def decide_and_record(request: Request, facts: Facts, store: Store, stamp: Stamp) -> Decision:
    """Decides again on the very receipt that is replaced, so that nothing can change in between."""
    decision = decide(request, facts)

    def change(receipt: Receipt) -> Receipt:
        nonlocal decision
        if problem := check_owner(receipt, request.bundle):
            raise problem
        if not isinstance(facts.receipt, Unreadable):
            again = decide(request, replace(facts, receipt=receipt))
            # The other facts were read beside the first receipt, and may not fit another baseline.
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


def recorded(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with a decision in it."""
    receipt, move = _with_verdict(receipt, stamp, decision), decision.move
    if not move.is_rollback:
        receipt = replace(receipt, mode=None if move.mode == "enforce" else move.mode)
    if decision.would_be:
        passed = (Passed(code=one.code, subject=one.subject, to=move.target) for one in decision.would_be.obstacles)
        receipt = attempts.with_passed(receipt, passed)
    if decision.move.facts.members:
        return with_members_seen(receipt, decision.move.facts.members)
    return receipt


def _with_verdict(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    move = decision.move
    request, baseline = move.request, move.baseline
    receipt = reconcile.with_done_attempt_closed(receipt, stamp, move.facts, move.target)
    if move.facts.locked is False and receipt.lock:
        receipt = noted(replace(receipt, lock=None), stamp, "found the lock lifted", reason="its policy was deleted")
    if decision.verdict == "allowed":
        return _with_attempt(receipt, stamp, decision)
    # A rollback's hook carries the number of the old revision, which may well have run.
    revision = None if request.is_rollback else request.revision
    summary, applied = headline(decision), None if receipt.version else baseline.last_applied
    return attempts.refuse(
        receipt, stamp, move.target, summary, revision, rollback=request.is_rollback, applied=applied
    )


def _with_attempt(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    move = decision.move
    request, baseline = move.request, move.baseline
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
        receipt = migrations.declare_irreversible(receipt, marker.irreversible, marker.version)
    if baseline.source == "unrecorded":
        receipt = replace(receipt, attempt=None)
    elif baseline.source == "adoption" or isinstance(baseline, Drifted | MarkerMissing):
        receipt = _corrected(receipt, stamp, decision)
    if move.abandoned:
        receipt = noted(receipt, stamp, "abandoned", move.abandoned, reason="it was applied, and may have changed data")
    is_fresh = isinstance(baseline, Fresh)
    # With no workload there, no release without a marker is running.
    is_empty = move.facts.looked_for and not move.facts.has_workloads
    starts_marked = baseline.last_applied is not None or is_empty or isinstance(baseline, Fresh | MarkerMissing)
    return attempts.begin(
        replace(receipt, ran=last_ran(decision)),
        stamp,
        move.bundle,
        lowest=lowest,
        highest=highest,
        fresh=is_fresh,
        waivers=decision.waivers,
        revision=request.revision,
        previous=previous,
        marked=bool(starts_marked and request.marker),
        downgrade=None if is_fresh else move.policy.downgrade,
        marker=request.marker,
    )


def last_ran(decision: Decision) -> Version | None:
    """The last version that has run, for the gate of the next move. A fresh install has no older data to prepare."""
    move = decision.move
    if isinstance(move.baseline, Fresh):
        return move.target
    if not move.baseline.has_run:
        # This retries a first install that failed, and that one may have written data.
        return min(move.ran or move.target, move.target)
    is_vouched_for = any(waiver.code == "rollout-unfinished" for waiver in decision.waivers)
    ran = move.baseline.lowest if move.facts.rollouts == () or is_vouched_for else move.ran
    return ran and min(ran, move.target)


def _corrected(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    """The receipt with what the gate has learnt elsewhere: from an adoption, or from a move that no gate checked."""
    move = decision.move
    match move.baseline:
        case Drifted(is_undone=True) as drifted:
            return _with_release_undone(receipt, stamp, decision, drifted)
        case Drifted(unchecked=version):
            return overrides.notice(receipt, stamp, version, decision.waivers)
        case MarkerMissing():
            return receipt if decision.waivers else overrides.run_again(receipt, stamp, move.bundle)
    adoption = move.request.adoption
    return overrides.adopt(receipt, stamp, adoption.version, adoption.reason) if adoption else receipt


def _with_release_undone(receipt: Receipt, stamp: Stamp, decision: Decision, drifted: Drifted) -> Receipt:
    """The receipt without the work of a release that no gate checked, which the move leaves again."""
    target, declares = decision.move.target, decision.move.bundle.migration_ids
    if target < drifted.unchecked:
        # No hook has seen its bundle, and this older one cannot know its migrations.
        receipt = overrides.declare_reported(receipt, drifted.unchecked, but=declares)
    receipt = migrations.go_back(receipt, stamp, drifted.highest, min(drifted.unchecked, target), declares)
    return migrations.go_up(receipt, target, declares, after_tasks=False)
