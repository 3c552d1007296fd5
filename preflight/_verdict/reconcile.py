"""Turns all that says what is installed into one Baseline. No rule reads the marker, the adoption or the footprint."""

from dataclasses import replace

from preflight._verdict.facts import Facts, Question
from receipt._policy.baseline import Baseline, Contradiction, Fresh, Known, Undetermined, Unversioned, baseline_of
from receipt._state import migration_state
from receipt._state.history import Stamp
from receipt._state.marker import Marker, expects_marker, finished_name, is_leftover
from receipt.errors import Unreadable
from receipt.model import Receipt
from receipt.settings import Adoption
from receipt.version import Version

_NO_RECEIPT = Receipt()


def reconcile(question: Question, facts: Facts) -> Baseline:
    """Says what the move starts from: what is declared, held against what is observed."""
    if isinstance(facts.receipt, Unreadable):
        return Undetermined(source="unknown", receipt=_NO_RECEIPT, unreadable=(("receipt", facts.receipt),))
    stamp = Stamp("", question.now, "")
    stored = with_done_attempt_closed(facts.receipt or _NO_RECEIPT, stamp, facts, question.target)
    receipt = with_prechecked_moves(stored, stamp, facts, question.bundle.stack_names)
    prechecked = None if receipt is stored else _last_record(facts)
    marker = current_marker(facts, receipt)
    if marker:
        receipt = migration_state.declare_irreversible(receipt, marker.irreversible, marker.version)

    baseline = declared(receipt, facts, question.adoption)
    is_marker_gone = facts.applied is None and facts.marker_sought and facts.has_workloads and expects_marker(receipt)
    if baseline.source in ("unknown", "adoption"):
        pass
    elif is_marker_gone and not receipt.version:
        # These workloads are not those of the first install that was allowed, so its attempt says nothing.
        baseline = replace(declared(_NO_RECEIPT, facts, None), receipt=receipt)
    elif is_marker_gone or (marker and not baseline.lowest == marker.version == baseline.highest):
        from preflight._verdict.drift import against_what_was_applied

        baseline = against_what_was_applied(baseline, question, facts, marker)
    if last := marker or prechecked:
        baseline = replace(baseline, last_applied=marker.version if marker else None, downgrade=last.downgrade)
    return _with_details(baseline, question, facts, marker)


def with_done_attempt_closed(receipt: Receipt, stamp: Stamp, facts: Facts, target: Version) -> Receipt:
    """Ends an attempt that is done or undone by now."""
    if not receipt.attempt or isinstance(facts.applied, Unreadable):
        return receipt
    if receipt.attempt.release and receipt.attempt.release.marker and not facts.applied:
        return receipt
    from receipt._state.recording import close_if_done

    return close_if_done(receipt, stamp, facts.members, target, facts.applied.version if facts.applied else None)


def with_prechecked_moves(receipt: Receipt, stamp: Stamp, facts: Facts, stacks: tuple[str, ...]) -> Receipt:
    """Takes in the moves that only the precheck has judged since the receipt last changed."""
    record = _last_record(facts)
    if not (record and record.precheck):
        return receipt
    from receipt._state import prechecks

    is_newer = prechecks.is_newer(record, receipt, stacks)
    return prechecks.take_in(receipt, stamp, record, facts.finished) if is_newer else receipt


def current_marker(facts: Facts, receipt: Receipt) -> Marker | None:
    """The marker, unless it is only what a failed release left behind."""
    marker = facts.applied
    return marker if isinstance(marker, Marker) and not is_leftover(marker, receipt) else None


def _last_record(facts: Facts) -> Marker | None:
    """The marker, or else what the precheck left. Workloads with no marker are an older release's."""
    if isinstance(facts.applied, Marker):
        return facts.applied
    return None if facts.applied is None and facts.has_workloads else facts.finished


def declared(receipt: Receipt, facts: Facts, adoption: Adoption | None) -> Baseline:
    """The baseline from the first thing that states a version, in the order of "What counts as installed"."""
    attempt, legacy = receipt.attempt, facts.legacy_span
    if receipt.version:
        return baseline_of(receipt, "given" if facts.supposed else "receipt")
    if adoption:
        return replace(baseline_of(replace(receipt, version=adoption.version), "adoption"), receipt=receipt)
    if isinstance(facts.applied, Marker):
        # A release that has a marker has a writer, so it either lost its receipt or never passed a gate.
        return baseline_of(receipt)
    if isinstance(facts.applied, Unreadable) or isinstance(facts.legacy_version, Unreadable):
        return Undetermined(source="unknown", receipt=receipt)
    if attempt and not attempt.fresh:
        # The attempt may have rewritten the legacy marker, so what it saw before counts too.
        return widened(baseline_of(receipt), *legacy) if legacy else baseline_of(receipt)
    if legacy:
        shown = baseline_of(replace(receipt, version=legacy[0]), "legacy-marker")
        return replace(widened(shown, *legacy), receipt=receipt)
    if isinstance(facts.footprint, Unreadable):
        return Undetermined(source="unknown", receipt=receipt)
    return baseline_of(receipt) if facts.footprint else Fresh(source="fresh", receipt=receipt)


def widened(baseline: Baseline, low: Version, high: Version) -> Baseline:
    """The baseline with more versions that may be running. An unknown start stays unknown."""
    lowest = baseline.lowest and min(baseline.lowest, low)
    return replace(baseline, lowest=lowest, highest=max(baseline.highest or high, high))


def _with_details(baseline: Baseline, question: Question, facts: Facts, marker: Marker | None) -> Baseline:
    """Adds what the rules need for their messages, and what could not be read."""
    adoption = question.settings.adoption
    is_uninstalled = facts.looked_for and facts.footprint is None and not marker
    if isinstance(baseline, Fresh) and adoption:
        # An operator says that something is installed, even if the adoption is for another move.
        baseline = Unversioned(source="unrecorded", receipt=baseline.receipt)
    if isinstance(baseline, Unversioned):
        found = facts.footprint if isinstance(facts.footprint, str) else baseline.found
        lone_marker = facts.marker_sought if facts.footprint is None else None
        baseline = replace(
            baseline, found=found, lone_marker=lone_marker, adoption_for=adoption.to if adoption else None
        )
    elif isinstance(baseline, Known) and baseline.source == "adoption":
        baseline = replace(baseline, contradiction=_contradiction(baseline, facts, marker))
    elif isinstance(baseline, Known) and baseline.receipt.version and is_uninstalled:
        baseline = replace(baseline, orphans=(finished_name(facts.marker_sought or ""),) if facts.finished else ())

    legacy = None if baseline.installed else facts.legacy_version
    read = {"marker": facts.applied, "legacy marker": legacy, "footprint": facts.footprint}
    unreadable = tuple((name, fact) for name, fact in read.items() if isinstance(fact, Unreadable))
    return replace(baseline, unreadable=unreadable) if unreadable else baseline


def _contradiction(adopted: Known, facts: Facts, marker: Marker | None) -> Contradiction | None:
    span = (marker.version, marker.version) if marker else facts.legacy_span
    attempt = adopted.receipt.attempt
    # What an open attempt has written says nothing of the version from which it began.
    if not (span and adopted.installed) or (attempt and attempt.to == span[1]):
        return None
    if span[0] <= adopted.installed <= span[1]:
        return None
    return Contradiction("marker" if marker else "legacy marker", span[0])
