"""Holds a baseline against what was applied last, where the two differ. `reconcile` calls this."""

from dataclasses import replace

from preflight._verdict.facts import Facts, Question
from receipt._policy.baseline import Baseline, Drifted, MarkerMissing, baseline_of
from receipt._policy.violations import harm_to_data, violations
from receipt._state import migration_state
from receipt._state.history import Stamp
from receipt._state.marker import Marker
from receipt.bundle import strictest
from receipt.errors import Unreadable
from receipt.model import Receipt
from receipt.version import Version


def against_what_was_applied(baseline: Baseline, question: Question, facts: Facts, marker: Marker | None) -> Baseline:
    """Gives the baseline that follows from the marker or, where that is gone, from the legacy marker."""
    span = (marker.version, marker.version) if marker else facts.legacy_span
    receipt, lowest, highest = baseline.receipt, baseline.lowest, baseline.highest
    if span is None:
        error = facts.legacy_version if isinstance(facts.legacy_version, Unreadable) else None
        return MarkerMissing(
            source=baseline.source,
            receipt=receipt,
            installed=receipt.version,
            lowest=lowest,
            highest=highest,
            legacy_error=error,
        )
    low, high = span
    if not (lowest and highest):
        return replace(baseline, highest=max(highest or high, high))
    if lowest <= low and high <= highest:
        return baseline

    unchecked = low if low < lowest else high
    bundle = question.bundle
    if marker and receipt.release and receipt.release.downgrade:
        # How far back that move could go was for those two releases to say, and not for this one.
        bundle = replace(bundle, policy=replace(bundle.policy, downgrade=strictest(marker.downgrade)))
    harm = harm_to_data(baseline_of(_before(marker, receipt)), bundle, unchecked)
    drifted = Drifted(
        source=baseline.source,
        # An older release that was applied with no check has undone migrations like any other.
        receipt=migration_state.go_back(receipt, Stamp("", question.now, ""), receipt.highest, unchecked.core),
        installed=baseline.installed,
        # After an unsafe move the two cannot both be true, so the rules judge from what was applied.
        lowest=low if harm else min(lowest, low),
        highest=high if harm else max(highest, high),
        unchecked=unchecked,
        violations=harm,
    )
    drifted = _with_way_back(drifted, question)
    if _is_undone_by(question.target, drifted):
        return replace(drifted, is_undone=True, highest=max(highest, high))
    return drifted


def _before(marker: Marker | None, receipt: Receipt) -> Receipt:
    """The receipt as it was when the marker was written. A move before the open attempt began from what is recorded."""
    began = receipt.attempt.started_at if receipt.attempt else None
    if receipt.version and began and marker and marker.written_at and marker.written_at < began:
        return replace(receipt, attempt=None)
    return receipt


def _with_way_back(drifted: Drifted, question: Question) -> Drifted:
    """Judges the move to the recorded release as an upgrade, since a restore may have taken the data back too."""
    recorded = drifted.receipt.version
    if not (recorded and drifted.unchecked < recorded):
        return drifted
    found = list(violations(replace(drifted, installed=None, lowest=drifted.unchecked), question.bundle, recorded))
    if any(one.code in ("migration-skipped", "migration-incomplete") for one in found):
        return drifted
    skipped = tuple((one.code, one.subject) for one in found if one.code.endswith(("-skipped", "-crossed")))
    return replace(drifted, may_return_to_recorded=not skipped, skipped_on_return=skipped)


def _is_undone_by(target: Version, drifted: Drifted) -> bool:
    if drifted.violations:
        return target == drifted.receipt.version and drifted.may_return_to_recorded
    # An older bundle cannot know what a newer release needs.
    return target < drifted.unchecked == drifted.highest
