"""Corrects the receipt by what the gate has learnt elsewhere: from an adoption, or from a move that no gate checked."""

from preflight._verdict.decide import Decision
from receipt._policy.baseline import Drifted, MarkerMissing
from receipt._state import migration_state, overrides
from receipt._state.history import Stamp
from receipt.model import Receipt


def corrected(receipt: Receipt, stamp: Stamp, decision: Decision) -> Receipt:
    move = decision.move
    match move.baseline:
        case Drifted(is_undone=True) as drifted:
            return _with_release_undone(receipt, stamp, decision, drifted)
        case Drifted(unchecked=version):
            return overrides.notice(receipt, stamp, version, decision.waivers)
        case MarkerMissing():
            return receipt if decision.waivers else overrides.run_again(receipt, stamp, move.bundle)
    adoption = move.question.adoption
    return overrides.adopt(receipt, stamp, adoption.version, adoption.reason) if adoption else receipt


def _with_release_undone(receipt: Receipt, stamp: Stamp, decision: Decision, drifted: Drifted) -> Receipt:
    """The receipt without the work of a release that no gate checked, which the move leaves again."""
    target, declares = decision.move.target, decision.move.bundle.migration_ids
    if target < drifted.unchecked:
        # No hook has seen its bundle, and this older one cannot know its migrations.
        receipt = overrides.declare_reported(receipt, drifted.unchecked, but=declares)
    receipt = migration_state.go_back(receipt, stamp, drifted.highest, min(drifted.unchecked, target), declares)
    return migration_state.go_up(receipt, target, declares, after_tasks=False)
