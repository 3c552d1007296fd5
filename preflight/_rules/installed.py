"""The rules on the baseline: whether it can be trusted, and what is odd about it."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move
from receipt._policy.baseline import Contradiction, Drifted, Known, MarkerMissing, Unversioned
from receipt._text import ago, one_line


def untrusted(move: Move) -> Iterator[Finding]:
    """Refuses a move from a version that is unknown, or that the cluster contradicts."""
    match move.baseline:
        case Unversioned() | Known(contradiction=Contradiction()):
            from preflight._rules.adoption import adoption_mismatch, receipt_missing

            yield from (*receipt_missing(move), *adoption_mismatch(move))
        case Drifted() | MarkerMissing():
            from preflight._rules.drift import receipt_stale

            yield from receipt_stale(move)


def idle_adoption(move: Move) -> Iterator[str]:
    """Gives a note if the values hold an adoption for another move."""
    if isinstance(move.baseline, Unversioned) and move.baseline.adoption_for:
        yield (
            f"The adoption in values is for the move to {move.baseline.adoption_for}, so it does not apply. "
            "Correct its `to`, or remove it if nothing is installed."
        )


def receipt_warnings(move: Move) -> Iterator[Finding]:
    receipt, bundle, baseline, now = move.receipt, move.bundle, move.baseline, move.question.now
    # Several charts may carry one app version, each with a bundle of its own.
    is_same_release = receipt.version == move.target == bundle.version and not move.commands.app_of_chart
    if is_same_release and receipt.digest not in (None, bundle.digest):
        message = (
            f"{move.target} was applied with another bundle: {one_line(receipt.digest or '')}, now {bundle.digest}."
        )
        yield Finding("digest-changed", "warning", message, "Check that the chart comes from its vendor.")
    if baseline.attempt:
        from preflight._rules.attempt import unfinished

        yield unfinished(move, baseline.attempt)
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
