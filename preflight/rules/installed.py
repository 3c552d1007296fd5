"""The rules on what is installed: whether it can be read, is recorded, and agrees with the cluster."""

from collections.abc import Iterator

from preflight.move import Finding, Move, undecided
from receipt.changes import completion
from receipt.checkpoints import Hop, goes_too_far_back, line_of
from receipt.errors import Damaged, Unreadable
from receipt.marker import finished_name
from receipt.text import ago, one_line
from receipt.version import Version

_SEE_BELOW = "follow the steps below"
_LEGACY_UNREADABLE = "the legacy marker is unreadable"


def unreadable(move: Move) -> Iterator[Finding]:
    facts = move.facts
    if isinstance(facts.receipt, Unreadable):
        finding = undecided("receipt-unreadable", "the receipt is unreadable", facts.receipt)
        edit = move.place.kubectl("edit") if isinstance(facts.receipt, Damaged) else ""
        yield finding._replace(remedy=finding.remedy + edit)
    if isinstance(facts.applied, Unreadable):
        yield undecided("receipt-unreadable", "the marker is unreadable", facts.applied, "marker")
    if isinstance(facts.legacy_version, Unreadable) and move.origin.installed is None:
        finding = undecided("receipt-unreadable", _LEGACY_UNREADABLE, facts.legacy_version, "legacyMarker")
        yield finding._replace(remedy=f"{finding.remedy}\nOr adopt the installed version with upgradeGate.adopt.")
    if isinstance(facts.footprint, Unreadable):
        yield undecided("footprint-unreadable", "the footprint is unreadable", facts.footprint)


def receipt_missing(move: Move) -> Iterator[Finding]:
    if not move.origin.unrecorded or move.abandons_attempt:
        return
    since = move.bundle.policy.receipts_since
    first_line = since and line_of(move.bundle.policy, since, "writes the first receipt")
    if first_line and move.target.core < first_line.below:
        return

    found = move.facts.footprint if isinstance(move.facts.footprint, str) else "an existing installation"
    message = f"Found {found}, and no receipt that says which version it is."
    if move.marker:
        message = f"The marker says that {move.marker.version} was applied, and no receipt says that it was checked."
    finding = Finding("receipt-missing", "refusal", message, summary="finds no receipt")
    past_first_line = move.marker and first_line and move.marker.version.core >= first_line.below
    if first_line and not past_first_line:
        remedy = (
            f"If this installation is older than {since}, install the latest {Hop(*first_line[:2]).name} first: "
            f"it writes the receipt.\nIf it is {since} or newer, the receipt was lost. Do not go back: {_adopt(move)}"
        )
        yield finding._replace(remedy=remedy, checkpoints=(first_line,))
    elif move.marker:
        remedy = (
            f"Either the receipt was lost, or {move.marker.version} was applied with no hooks. Do not go back.\n"
            f"If this cluster reached it by allowed steps, {_adopt(move)}{_start_over(move)}"
        )
        step = _SEE_BELOW if move.question.rollback else f"adopt {move.marker.version}"
        yield finding._replace(remedy=remedy, step=step, voids_route=True)
    else:
        step = _SEE_BELOW if move.question.rollback else "adopt the installed version"
        yield finding._replace(remedy=f"To adopt it, {_adopt(move)}", step=step)


def _adopt(move: Move) -> str:
    place = move.place
    if move.question.rollback:  # It takes no values.
        return f"waive this:{place.waive('receipt-missing', move.target)}"
    if move.marker:
        return f"add this to the upgrade:{place.adopt(move.target, move.marker.version)}"
    if move.question.settings.in_subchart or move.question.marker == "":
        # Helm's history has the version of the parent chart, or of the stack's gate.
        return f"find which version of {move.bundle.stack} runs. Add this to the upgrade:{place.adopt(move.target)}"
    # After a refusal `helm list` shows the refused version, so it must never be the advice.
    return (
        f"find the version of the revision whose status is `deployed`:{place.helm('history', place.release)}"
        f"\nThen add this to the upgrade:{place.adopt(move.target)}"
    )


def _start_over(move: Move) -> str:
    """Helm leaves the marker behind if a failed release created it."""
    if move.facts.footprint is not None or not move.facts.marker_sought:
        return ""
    delete = move.place.kubectl_in(move.place.namespace, "delete", "configmap", move.facts.marker_sought)
    return f"\nIf nothing is installed and the data is gone, delete the marker to start over:{delete}"


def adoption_mismatch(move: Move) -> Iterator[Finding]:
    adoption = move.question.adoption
    if not adoption or move.origin.source != "adoption":
        return
    witness, span = "legacy marker", move.facts.legacy_span
    if move.marker:
        witness, span = "marker", (move.marker.version, move.marker.version)
    attempt = move.receipt.attempt
    # What an open attempt has written says nothing of the version from which it began.
    if not span or span[0] <= adoption.version <= span[1] or (attempt and attempt.to == span[1]):
        return
    yield Finding(
        "adoption-mismatch",
        "refusal",
        f"The adoption says that {adoption.version} is installed, and the {witness} says {span[0]}.",
        f"Add this to the upgrade in its place:{move.place.adopt(move.target, span[0])}\n"
        f"If it is the {witness} that is wrong, waive this:{move.place.waive('adoption-mismatch', move.target)}",
        summary=f"adopts another version than the {witness} shows",
        step="correct the adoption",
        voids_route=True,
    )


def receipt_stale(move: Move) -> Iterator[Finding]:
    origin, recorded = move.origin, move.receipt.lowest
    if not recorded:
        return
    if origin.unmarked and isinstance(move.facts.legacy_version, Unreadable):
        yield _unmarked_and_unread(move, origin.installed or recorded, move.facts.legacy_version)
    elif origin.unmarked and origin.installed and move.target > origin.installed:
        yield _unmarked(move, origin.installed)
    elif origin.unseen and origin.objection and origin.unseen > recorded:
        yield _jumped_up(move, recorded, origin.unseen)
    elif origin.unseen and origin.objection and not move.undoes_unseen:
        yield _went_back(move, origin.unseen)


def _stale(move: Move, recorded: Version, unseen: Version, remedy: str) -> Finding:
    return Finding(
        "receipt-stale",
        "refusal",
        f"The receipt says {recorded}, and {unseen} was applied last. That move {move.origin.objection}.",
        remedy,
        summary=f"finds that {unseen} was applied with no check",
        step=_SEE_BELOW,
        voids_route=True,
    )


def _jumped_up(move: Move, recorded: Version, unseen: Version) -> Finding:
    too_far = goes_too_far_back(move.policy, unseen, recorded)
    way_back = ["receipt-stale", "downgrade"] if too_far else ["receipt-stale"]
    remedy = (
        f"If the receipt is old, as after a restored backup, and the cluster reached {unseen} by allowed steps, "
        f"say so:{move.place.waive('receipt-stale', unseen)}\n"
        "If the jump did happen, the data has missed a step, so ask your vendor. Only once you have restored the data "
        f"from before the jump, allow the way back to the recorded release:{move.place.waive_all(way_back, recorded)}"
    )
    return _stale(move, recorded, unseen, remedy)


def _went_back(move: Move, unseen: Version) -> Finding:
    remedy = f"To go on from {unseen}, once its data is sound, say so:{move.place.waive('receipt-stale', unseen)}"
    if move.may_return_to_recorded:
        remedy = f"Apply {move.receipt.version} again, with hooks.\n{remedy}"
    return _stale(move, move.receipt.highest or unseen, unseen, remedy)


def _unmarked(move: Move, recorded: Version) -> Finding:
    return Finding(
        "receipt-stale",
        "refusal",
        f"{_marker_is_gone(recorded)} A release from before receipts may have been applied.",
        f"Apply {recorded} again, with hooks.\n{_vouch_for(move, recorded)}",
        summary="finds that another release was applied with no check",
        step=f"apply {recorded} again first",
        voids_route=True,
    )


def _unmarked_and_unread(move: Move, recorded: Version, error: Unreadable) -> Finding:
    """The legacy marker might show a release from which even the recorded one is too far."""
    cause = Unreadable(f"{_marker_is_gone(recorded)} {error}", f"{error.remedy}\n{_vouch_for(move, recorded)}")
    return undecided("receipt-stale", _LEGACY_UNREADABLE, cause)


def _marker_is_gone(recorded: Version) -> str:
    return f"The receipt says {recorded}, but its marker is gone and workloads are there."


def _vouch_for(move: Move, recorded: Version) -> str:
    waive = move.place.waive("receipt-stale", move.target)
    return f"If you are sure that {recorded} or a later release is running, waive this:{waive}"


def receipt_warnings(move: Move) -> Iterator[Finding]:
    receipt, bundle, origin = move.receipt, move.bundle, move.origin
    if receipt.version == move.target == bundle.version and receipt.digest not in (None, bundle.digest):
        message = (
            f"{move.target} was applied with another bundle: {one_line(receipt.digest or '')}, now {bundle.digest}."
        )
        yield Finding("digest-changed", "warning", message, "Check that the chart comes from its vendor.")
    if (attempt := receipt.attempt) and origin.source not in ("fresh", "unrecorded"):
        begun = f", begun {ago(attempt.started_at, move.question.now)}," if attempt.started_at else ""
        yield Finding(
            "attempt-unfinished",
            "warning",
            f"The move to {attempt.to}{begun} was never recorded as applied. "
            f"Anything from {attempt.lowest or 'an unknown version'} to {attempt.highest} may be running."
            + _what_lags(move),
            "" if move.target == attempt.to else f"To finish that move, apply {attempt.to} again.",
        )
    if failure := receipt.writer_failure:
        message = f"The last writer recorded nothing, {ago(failure.at, move.question.now)}: {one_line(failure.summary)}"
        yield Finding("writer-failed", "warning", message)
    if origin.unseen and not origin.objection:
        message = (
            f"{origin.unseen} was applied with no check. Anything from {origin.lowest} to {origin.highest} counts."
        )
        yield Finding("receipt-stale", "warning", message)
    if receipt.version and move.facts.looked_for and move.facts.footprint is None and not move.marker:
        also = [finished_name(move.facts.marker_sought or ""), "--ignore-not-found"] if move.facts.finished else []
        delete = move.place.kubectl("delete", *also)
        yield Finding(
            "receipt-orphaned",
            "warning",
            f"The receipt says {receipt.version}, but nothing is installed. The data may live on, so it still counts.",
            f"If the data is gone too, and you want to start over, delete the receipt:{delete}",
        )


def _what_lags(move: Move) -> str:
    attempt = move.receipt.attempt
    if not (attempt and attempt.release and (attempt.lagging or move.facts.members)):
        return ""
    names = [completion.name_of(key) for key in completion.lagging(move.receipt, attempt.release, move.facts.members)]
    return f" Not yet in place: {', '.join(names)}." if names else ""
