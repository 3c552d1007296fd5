"""Writes a move that the gate allows into the receipt, as an attempt."""

from dataclasses import replace

from preflight._verdict import reconcile
from preflight._verdict.decide import Decision
from receipt._policy.baseline import Drifted, Fresh, MarkerMissing
from receipt._state import attempts, migration_state
from receipt._state.history import Stamp
from receipt.model import Receipt


def with_attempt(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    move = decision.move
    question, baseline = move.question, move.baseline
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
