"""The rules on the baseline: whether it could be read, whether it can be trusted, and what is odd about it."""

from collections.abc import Iterator

from preflight.move import ObservedMove, Rules
from preflight.rules import members
from receipt.changes import completion
from receipt.errors import Damaged, Unreadable
from receipt.model import Attempt
from receipt.safety import rules
from receipt.safety.baseline import Drifted, Fresh, Known, MarkerMissing, Unversioned
from receipt.safety.commands import SEE_BELOW
from receipt.safety.move import Finding, undecided
from receipt.safety.ranges import goes_too_far_back
from receipt.safety.route import Hop
from receipt.text import ago, one_line
from receipt.version import Version

_RELEASES_SHOWN = 5


def unreadable(move: ObservedMove) -> Iterator[Finding]:
    """Leaves the verdict undecided for each thing that could not be read."""
    for name, error in move.baseline.unreadable:
        code = "footprint-unreadable" if name == "footprint" else "receipt-unreadable"
        subject = {"marker": "marker", "legacy marker": "legacyMarker"}.get(name)
        finding = undecided(code, f"the {name} is unreadable", error, subject)
        if isinstance(error, Damaged):
            finding = finding._replace(remedy=finding.remedy + move.commands.kubectl("edit"))
        if name == "legacy marker":
            adopt = f"Or adopt the installed version, by adding this to the upgrade:{move.commands.adopt(move.target)}"
            finding = finding._replace(remedy=f"{finding.remedy}\n{adopt}")
        yield finding


def nothing_found(move: ObservedMove) -> Iterator[Finding]:
    """Leaves the verdict undecided if a person asks about an upgrade, and nothing is there."""
    if not isinstance(move.baseline, Fresh) or move.request.may_install:
        return
    message = f"Found no release {move.commands.release} in the namespace {move.commands.namespace}, and no receipt."
    remedy = "Check -n, --release, --instance, --receipt and the context. If this is a first install, add --install."
    if others := move.facts.other_releases[:_RELEASES_SHOWN]:
        remedy += "\nThis chart has other releases. To ask about one of them, use:" + "".join(
            f"\n  {one}" for one in others
        )
    yield undecided("nothing-found", "nothing is installed there", Unreadable(message, remedy))


def receipt_missing(move: ObservedMove) -> Iterator[Finding]:
    """Refuses a move from an unknown version."""
    baseline, applied, is_rollback = move.baseline, move.baseline.last_applied, move.is_rollback
    if not (isinstance(baseline, Unversioned) and rules.needs_receipt(move)):
        return
    message = f"Found {baseline.found}, and no receipt that says which version it is."
    if applied:
        message = f"The marker says that {applied} was applied, and no receipt says that it was checked."
    message += " So this upgrade might skip a step."
    finding = Finding("receipt-missing", "refusal", message, summary="finds no receipt")

    first_line = rules.first_line(move)
    start_over = _how_to_start_over(move, baseline)
    if move.bundle.members and not move.facts.supposed:
        yield members.without_receipt(move, finding, first_line)
    elif first_line and not (baseline.highest and baseline.highest.core >= first_line.below):
        since, hop = first_line.at_least, Hop(first_line.at_least, first_line.below)
        release = hop.to_install(by_app_version=bool(move.commands.app_of_chart))
        remedy = (
            f"If this installation is older than {since}, install {release} first: it writes the "
            f"receipt.\nIf it is {since} or newer, the receipt was lost. Do not go back: {_how_to_adopt(move)}"
        )
        yield finding._replace(remedy=remedy + start_over, ranges=(first_line,))
    elif applied:
        remedy = (
            f"Either the receipt was lost, or {applied} was applied with no hooks. Do not go back.\n"
            f"If this cluster reached it by allowed steps, {_how_to_adopt(move)}"
        )
        step = SEE_BELOW if is_rollback else f"adopt {applied}"
        yield finding._replace(remedy=remedy + start_over, step=step, voids_route=True)
    else:
        step = SEE_BELOW if is_rollback else "adopt the installed version"
        yield finding._replace(remedy=f"To adopt it, {_how_to_adopt(move)}{start_over}", step=step)


def _how_to_start_over(move: ObservedMove, baseline: Unversioned) -> str:
    """Nothing, unless all that was found is what a failed first install has left."""
    commands, advice = move.commands, "\nIf nothing is installed and the data is gone, delete the {} to start over:{}"
    if baseline.lone_marker and baseline.last_applied:
        return advice.format(
            "marker", commands.kubectl_in(commands.namespace, "delete", "configmap", baseline.lone_marker)
        )
    return advice.format("receipt", commands.kubectl("delete")) if baseline.lone_marker and baseline.attempt else ""


def _how_to_adopt(move: ObservedMove) -> str:
    commands = move.commands
    if move.is_rollback:  # It takes no values.
        return f"waive this:{commands.waive('receipt-missing', move.target)}"
    if move.baseline.last_applied:
        return f"add this to the upgrade:{commands.adopt(move.target, move.baseline.last_applied)}"
    if not move.request.owns_its_release:
        # Helm's history has the version of the parent chart, or of the stack's gate.
        return f"find which version of {move.bundle.stack} runs. Add this to the upgrade:{commands.adopt(move.target)}"
    # After a refusal `helm list` shows the refused version, so it must never be the advice.
    which = "your image tag or, if you set none, the APP VERSION" if commands.app_of_chart else "the version"
    return (
        f"find {which} of the revision whose status is `deployed`:{commands.helm('history', commands.release)}"
        f"\nThen add this to the upgrade:{commands.adopt(move.target)}"
    )


def adoption_mismatch(move: ObservedMove) -> Iterator[Finding]:
    """Refuses an adoption that the cluster contradicts."""
    if not (isinstance(move.baseline, Known) and move.baseline.contradiction):
        return
    witness, shown = move.baseline.contradiction
    yield Finding(
        "adoption-mismatch",
        "refusal",
        f"The adoption says that {move.baseline.installed} is installed, and the {witness} says {shown}.",
        f"If {shown} was reached by a jump that nothing checked, the data may have missed a step, so ask your vendor.\n"
        f"Otherwise add this to the upgrade in its place:{move.commands.adopt(move.target, shown)}\n"
        f"If it is the {witness} that is wrong, waive this:{move.commands.waive('adoption-mismatch', move.target)}",
        summary=f"adopts another version than the {witness} shows",
        step="correct the adoption",
        voids_route=True,
    )


def receipt_stale(move: ObservedMove) -> Iterator[Finding]:
    """Refuses a move from a receipt that the cluster contradicts."""
    baseline, recorded = move.baseline, move.receipt.lowest
    match baseline:
        case Drifted(violations=[_, *_]) if recorded and baseline.unchecked > recorded:
            yield _unchecked(baseline, _after_a_jump_up(move, recorded, baseline.unchecked))
        case Drifted(violations=[_, *_], is_undone=False):
            yield _unchecked(baseline, _after_a_jump_back(move, baseline))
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


def _unchecked(drifted: Drifted, remedy: str) -> Finding:
    receipt = drifted.receipt
    said = f"The receipt says {receipt.version}" if receipt.version else "The receipt has no version"
    if receipt.attempt:
        said += f", with an unfinished move to {receipt.attempt.to}"
    return Finding(
        "receipt-stale",
        "refusal",
        f"{said}, and {drifted.unchecked} was applied last. That move {drifted.violations[0]}.",
        remedy,
        summary=f"finds no record that the move to {drifted.unchecked} was checked",
        step=SEE_BELOW,
        voids_route=True,
    )


def _after_a_jump_up(move: ObservedMove, recorded: Version, unchecked: Version) -> str:
    too_far = goes_too_far_back(move.policy, unchecked, recorded)
    way_back = ["receipt-stale", "downgrade"] if too_far else ["receipt-stale"]
    return (
        f"If the receipt is old, as after a restored backup, and the cluster reached {unchecked} by allowed steps, "
        f"say so:{move.commands.waive('receipt-stale', unchecked)}\n"
        "If the jump did happen, the data has missed a step, so ask your vendor. Only once you have restored the data "
        "from before the jump, allow the way back to the recorded release:"
        + move.commands.waive_all([(code, None) for code in way_back], recorded)
    )


def _after_a_jump_back(move: ObservedMove, drifted: Drifted) -> str:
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


def _marker_is_gone(move: ObservedMove) -> str:
    return f"The receipt says {move.baseline.installed}, but its marker is gone and workloads are there."


def _how_to_vouch(move: ObservedMove) -> str:
    waive = move.commands.waive("receipt-stale", move.target)
    return f"If you are sure that {move.baseline.installed} or a later release is running, waive this:{waive}"


def receipt_warnings(move: ObservedMove) -> Iterator[Finding]:
    receipt, bundle, baseline, now = move.receipt, move.bundle, move.baseline, move.now
    # Several charts may carry one app version, each with a bundle of its own.
    is_same_release = receipt.version == move.target == bundle.version and not move.commands.app_of_chart
    if is_same_release and receipt.digest not in (None, bundle.digest):
        message = (
            f"{move.target} was applied with another bundle: {one_line(receipt.digest or '')}, now {bundle.digest}."
        )
        yield Finding("digest-changed", "warning", message, "Check that the chart comes from its vendor.")
    if baseline.attempt:
        yield _unfinished(move, baseline.attempt)
    if failure := receipt.writer_failure:
        message = f"The last writer recorded nothing, {ago(failure.at, now)}: {one_line(failure.summary)}"
        yield Finding(
            "writer-failed", "warning", message, "Remove that cause. The next writer then records the version."
        )
    match baseline:
        case Drifted(unchecked=version, violations=()):
            span = f"Anything from {baseline.lowest} to {baseline.highest} counts."
            yield Finding("receipt-stale", "warning", f"{version} was applied with no check. {span}")
        case Known(orphans=tuple(others)):
            delete = move.commands.kubectl("delete", *others, *(["--ignore-not-found"] if others else []))
            yield Finding(
                "receipt-orphaned",
                "warning",
                f"The receipt says {receipt.version}, but nothing is installed. "
                "The data may live on, so it still counts.",
                f"If the data is gone too, and you want to start over, delete the receipt:{delete}",
            )


def _unfinished(move: ObservedMove, attempt: Attempt) -> Finding:
    begun = f", begun {ago(attempt.started_at, move.now)}," if attempt.started_at else ""
    remedy = f"To finish that move, apply {attempt.to} again.{_if_killed(move)}"
    if move.target == attempt.to:
        remedy = "Let this move finish. Nothing else is needed."
    message = f"The move to {attempt.to}{begun} was never recorded as applied."
    if attempt.lowest != attempt.highest:
        message += f" Anything from {attempt.lowest or 'an unknown version'} to {attempt.highest} may be running."
    return Finding("attempt-unfinished", "warning", message + _what_lags(move), remedy)


def _if_killed(move: ObservedMove) -> str:
    """Nothing for a hook, since Helm runs none while it holds an operation as pending."""
    if move.request.is_hook or move.bundle.members:
        return ""
    pending = f"owner=helm,name={move.commands.release},status in (pending-install,pending-upgrade,pending-rollback)"
    delete = move.commands.kubectl_in(move.commands.namespace, "delete", "secret", "--selector", pending)
    return (
        f"\nIf Helm says that another operation is in progress, and none is, first delete its record of that:{delete}"
    )


def _what_lags(move: ObservedMove) -> str:
    attempt = move.receipt.attempt
    if not (attempt and attempt.release and (attempt.lagging or move.facts.members)):
        return ""
    names = [completion.name_of(key) for key in completion.lagging(move.receipt, attempt.release, move.facts.members)]
    return f" Not yet in place: {', '.join(names)}." if names else ""


TRUST: Rules = (nothing_found, receipt_missing, adoption_mismatch, receipt_stale)
WARNINGS: Rules = (receipt_warnings,)
