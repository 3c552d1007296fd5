"""The rules on the baseline: whether it could be read, whether it can be trusted, and what is odd about it."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, undecided
from receipt._policy.baseline import Contradiction, Drifted, Known, MarkerMissing, Unversioned
from receipt._text import ago, one_line
from receipt.errors import Damaged


def unreadable(move: Move) -> Iterator[Finding]:
    for name, error in move.baseline.unreadable:
        code = "footprint-unreadable" if name == "footprint" else "receipt-unreadable"
        subject = {"marker": "marker", "legacy marker": "legacyMarker"}.get(name)
        finding = undecided(code, f"the {name} is unreadable", error, subject)
        if isinstance(error, Damaged):
            finding = finding._replace(remedy=finding.remedy + move.commands.kubectl("edit"))
        if name == "legacy marker":
            finding = finding._replace(
                remedy=f"{finding.remedy}\nOr adopt the installed version with upgradeGate.adopt."
            )
        yield finding


def untrusted(move: Move) -> Iterator[Finding]:
    """Refuses a move from a version that is unknown, or that the cluster contradicts."""
    match move.baseline:
        case Unversioned() | Known(contradiction=Contradiction()):
            from preflight._rules.adoption import adoption_mismatch, receipt_missing

            yield from (*receipt_missing(move), *adoption_mismatch(move))
        case Drifted() | MarkerMissing():
            from preflight._rules.drift import receipt_stale

            yield from receipt_stale(move)


def receipt_warnings(move: Move) -> Iterator[Finding]:
    receipt, bundle, baseline, now = move.receipt, move.bundle, move.baseline, move.question.now
    if receipt.version == move.target == bundle.version and receipt.digest not in (None, bundle.digest):
        message = (
            f"{move.target} was applied with another bundle: {one_line(receipt.digest or '')}, now {bundle.digest}."
        )
        yield Finding("digest-changed", "warning", message, "Check that the chart comes from its vendor.")
    if attempt := baseline.attempt:
        begun = f", begun {ago(attempt.started_at, now)}," if attempt.started_at else ""
        yield Finding(
            "attempt-unfinished",
            "warning",
            f"The move to {attempt.to}{begun} was never recorded as applied. "
            f"Anything from {attempt.lowest or 'an unknown version'} to {attempt.highest} may be running."
            + _what_lags(move),
            "" if move.target == attempt.to else f"To finish that move, apply {attempt.to} again.{_if_killed(move)}",
        )
    if failure := receipt.writer_failure:
        message = f"The last writer recorded nothing, {ago(failure.at, now)}: {one_line(failure.summary)}"
        yield Finding("writer-failed", "warning", message)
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


def _if_killed(move: Move) -> str:
    """Nothing for a hook, since Helm runs none while it holds an operation as pending."""
    if move.question.is_hook or move.bundle.members:
        return ""
    pending = f"owner=helm,name={move.commands.release},status in (pending-install,pending-upgrade,pending-rollback)"
    delete = move.commands.kubectl_in(move.commands.namespace, "delete", "secret", "--selector", pending)
    return (
        f"\nIf Helm says that another operation is in progress, and none is, first delete its record of that:{delete}"
    )


def _what_lags(move: Move) -> str:
    attempt = move.receipt.attempt
    if not (attempt and attempt.release and (attempt.lagging or move.facts.members)):
        return ""
    from receipt._state import completion

    names = [completion.name_of(key) for key in completion.lagging(move.receipt, attempt.release, move.facts.members)]
    return f" Not yet in place: {', '.join(names)}." if names else ""
