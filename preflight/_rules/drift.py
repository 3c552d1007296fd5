"""The rule on a receipt that the cluster contradicts."""

from collections.abc import Iterator

from preflight._report.commands import SEE_BELOW
from preflight._verdict.move import Finding, Move, undecided
from receipt._policy.baseline import Drifted, MarkerMissing
from receipt._policy.checkpoints import goes_too_far_back
from receipt.errors import Unreadable
from receipt.version import Version


def receipt_stale(move: Move) -> Iterator[Finding]:
    baseline, recorded = move.baseline, move.receipt.lowest
    match baseline:
        case Drifted(violations=[_, *_]) if recorded and baseline.unchecked > recorded:
            yield _unchecked(baseline, recorded, _after_a_jump_up(move, recorded, baseline.unchecked))
        case Drifted(violations=[_, *_], is_undone=False):
            yield _unchecked(baseline, move.receipt.highest, _after_a_jump_back(move, baseline))
        case MarkerMissing(legacy_error=Unreadable() as error):
            # The legacy marker might show a release from which even the recorded one is too far.
            cause = Unreadable(f"{_marker_is_gone(move)} {error}", f"{error.remedy}\n{_how_to_vouch(move)}")
            yield undecided("receipt-stale", "the legacy marker is unreadable", cause)
        case MarkerMissing(installed=Version() as installed) if move.target > installed:
            yield Finding(
                "receipt-stale",
                "refusal",
                f"{_marker_is_gone(move)} A release from before receipts may have been applied.",
                f"Apply {installed} again, with hooks.\n{_how_to_vouch(move)}",
                summary="finds that another release was applied with no check",
                step=f"apply {installed} again first",
                voids_route=True,
            )


def _unchecked(drifted: Drifted, recorded: Version | None, remedy: str) -> Finding:
    return Finding(
        "receipt-stale",
        "refusal",
        f"The receipt says {recorded}, and {drifted.unchecked} was applied last. That move {drifted.violations[0]}.",
        remedy,
        summary=f"finds no record that the move to {drifted.unchecked} was checked",
        step=SEE_BELOW,
        voids_route=True,
    )


def _after_a_jump_up(move: Move, recorded: Version, unchecked: Version) -> str:
    too_far = goes_too_far_back(move.policy, unchecked, recorded)
    way_back = ["receipt-stale", "downgrade"] if too_far else ["receipt-stale"]
    return (
        f"If the receipt is old, as after a restored backup, and the cluster reached {unchecked} by allowed steps, "
        f"say so:{move.commands.waive('receipt-stale', unchecked)}\n"
        "If the jump did happen, the data has missed a step, so ask your vendor. Only once you have restored the data "
        "from before the jump, allow the way back to the recorded release:"
        + move.commands.waive_all([(code, None) for code in way_back], recorded)
    )


def _after_a_jump_back(move: Move, drifted: Drifted) -> str:
    recorded, waive = move.receipt.version, move.commands.waive("receipt-stale", drifted.unchecked)
    remedy = f"To go on from {drifted.unchecked}, once its data is sound, say so:{waive}"
    if drifted.may_return_to_recorded:
        return f"Apply {recorded} again, with hooks.\n{remedy}"
    if recorded and drifted.skipped_on_return:
        way_back = move.commands.waive_all([("receipt-stale", None), *drifted.skipped_on_return], recorded)
        return (
            f"{remedy}\nOnly if the data is still as {recorded} left it, allow the way straight back there:{way_back}"
        )
    return remedy


def _marker_is_gone(move: Move) -> str:
    return f"The receipt says {move.baseline.installed}, but its marker is gone and workloads are there."


def _how_to_vouch(move: Move) -> str:
    waive = move.commands.waive("receipt-stale", move.target)
    return f"If you are sure that {move.baseline.installed} or a later release is running, waive this:{waive}"
