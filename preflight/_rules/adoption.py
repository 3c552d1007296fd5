"""The rules for a cluster with no receipt: its version must be stated, and the cluster must not contradict that."""

from collections.abc import Iterator

from preflight._report.commands import SEE_BELOW
from preflight._verdict.move import Finding, Move
from receipt._policy.baseline import Known, Unversioned
from receipt._policy.route import Hop


def receipt_missing(move: Move) -> Iterator[Finding]:
    for violation in move.violations("receipt-missing"):
        baseline, applied, is_rollback = move.baseline, move.baseline.last_applied, move.question.rollback
        assert isinstance(baseline, Unversioned)
        message = f"Found {baseline.found}, and no receipt that says which version it is."
        if applied:
            message = f"The marker says that {applied} was applied, and no receipt says that it was checked."
        message += " So this upgrade might skip a step."
        finding = Finding("receipt-missing", "refusal", message, summary="finds no receipt")

        first_line = violation.checkpoints[0] if violation.checkpoints else None
        start_over = _how_to_start_over(move, baseline)
        if move.bundle.members and not move.facts.supposed:
            from preflight._rules.stack import without_receipt

            yield without_receipt(move, finding, first_line)
        elif first_line and not (baseline.highest and baseline.highest.core >= first_line.below):
            since, hop = first_line.at_least, Hop(first_line.at_least, first_line.below)
            remedy = (
                f"If this installation is older than {since}, install the latest {hop.name} first: it writes the "
                f"receipt.\nIf it is {since} or newer, the receipt was lost. Do not go back: {_how_to_adopt(move)}"
            )
            yield finding._replace(remedy=remedy + start_over, checkpoints=(first_line,))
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


def _how_to_start_over(move: Move, baseline: Unversioned) -> str:
    """Nothing, unless all that was found is what a failed first install has left."""
    commands, advice = move.commands, "\nIf nothing is installed and the data is gone, delete the {} to start over:{}"
    if baseline.lone_marker and baseline.last_applied:
        return advice.format(
            "marker", commands.kubectl_in(commands.namespace, "delete", "configmap", baseline.lone_marker)
        )
    return advice.format("receipt", commands.kubectl("delete")) if baseline.lone_marker and baseline.attempt else ""


def _how_to_adopt(move: Move) -> str:
    commands = move.commands
    if move.question.rollback:  # It takes no values.
        return f"waive this:{commands.waive('receipt-missing', move.target)}"
    if move.baseline.last_applied:
        return f"add this to the upgrade:{commands.adopt(move.target, move.baseline.last_applied)}"
    if not move.question.owns_its_release:
        # Helm's history has the version of the parent chart, or of the stack's gate.
        return f"find which version of {move.bundle.stack} runs. Add this to the upgrade:{commands.adopt(move.target)}"
    # After a refusal `helm list` shows the refused version, so it must never be the advice.
    which = "your image tag or, if you set none, the APP VERSION" if commands.app_of_chart else "the version"
    return (
        f"find {which} of the revision whose status is `deployed`:{commands.helm('history', commands.release)}"
        f"\nThen add this to the upgrade:{commands.adopt(move.target)}"
    )


def adoption_mismatch(move: Move) -> Iterator[Finding]:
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
