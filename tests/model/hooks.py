"""The gate and the writer of a release, as functions of the receipt. The receipt is always in today's model."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from preflight._check.record import recorded
from preflight._read.legacy_marker import from_other_names
from preflight._read.observe import with_what_the_chart_found
from preflight._report.commands import CommandBuilder
from preflight._verdict.decide import decide
from preflight._verdict.facts import Facts, Question
from receipt._lock import admitted
from receipt._state import codec, history, migration_state, recording, reports
from receipt._state.marker import Marker
from receipt._state.prechecks import Precheck, _move_in, _parsed, receipt_state, span_of
from receipt._state.release import check_owner
from receipt.errors import Refused, Unreadable, fact
from receipt.model import Attempt, Receipt
from receipt.settings import Settings
from tests.harness import released

MARKER = "acme-upgrade-marker"
PLACE = CommandBuilder("acme", "shop", "acme")
RECEIPT_READ, MARKER_READ, LEGACY_READ, FOOTPRINT_READ = READS = ("receipt", "marker", "legacy marker", "footprint")
_DENIED = Unreadable("It is forbidden.", "Grant the right.")


class Call(NamedTuple):
    """What a gate is given, and what it finds."""

    stamp: history.Stamp
    revision: str
    rollback: bool
    settings: Settings
    receipt: Receipt | None
    marker: object
    footprint: str | None
    # What the chart tells it to do with the lock, and whether a policy is in force.
    lock: str | None = None
    locked: bool | None = None
    # The version in the workloads' label.
    label: object = None
    # The one of READS that fails.
    unreadable: str | None = None
    # The block list of a newer release.
    blocked: tuple = ()
    # The mode of the revision whose hook this is.
    mode: str = "enforce"
    # What the chart has found: Helm's deployed revision, and the versions on record under another alias.
    deployed: bool = False
    under_other_names: tuple = ()
    # What the precheck alone has left of the last upgrade that finished.
    finished: Marker | None = None

    def makes(self, read, release):
        """Whether the gate gets as far as this read."""
        if read == LEGACY_READ:
            return bool(release.bundle.legacy_marker and self.label and not (self.marker or self.under_other_names))
        return not (read == FOOTPRINT_READ and self.rollback)


def gate(release, call):
    """The decision, and the receipt with it."""
    if release.old_library:
        return _old_gate(release, call)
    bundle = release.bundle.with_blocked(call.blocked) if call.blocked else release.bundle
    asked = (bundle, release.version, call.stamp.at, call.settings, PLACE, call.rollback, call.revision)
    facts = _facts(release, call)
    decision = decide(_told(Question(*asked, marker=MARKER, lock=call.lock, mode=call.mode), call), facts)
    receipt = call.receipt or Receipt()
    return decision, receipt if isinstance(facts.receipt, Unreadable) else recorded(receipt, call.stamp, decision)


def is_confirmed(world):
    """Whether the marker's own record confirms it, as _traces.tpl asks after a change of alias."""
    if world.marker.precheck:
        return _move_in(world.marker) == _move_in(world.finished)
    return world.receipt and world.receipt.version == world.marker.version and not world.receipt.attempt


def _told(question, call):
    versions = " ".join(call.under_other_names)
    return with_what_the_chart_found(question, {"UPGRADE_GATE_UNDER_OTHER_NAMES": versions})


def _facts(release, call):
    """As `observe` gives them."""
    if call.unreadable == RECEIPT_READ:
        return Facts(_DENIED, applied=call.marker if call.rollback else None)
    if problem := call.receipt and check_owner(call.receipt, release.bundle):
        return Facts(problem, applied=call.marker if call.rollback and call.unreadable != MARKER_READ else None)
    footprint = _DENIED if call.unreadable == FOOTPRINT_READ else call.footprint
    marker = _DENIED if call.unreadable == MARKER_READ else call.marker
    seen = {"applied": marker, "marker_sought": MARKER, "has_workloads": footprint == "a workload"}
    facts = Facts(call.receipt, footprint, locked=call.locked, **seen)
    if call.deployed and not (marker or facts.has_workloads or footprint is _DENIED):
        facts = replace(facts, footprint="Helm's deployed revision", has_workloads=True)
    if (isinstance(marker, Marker) and marker.precheck) or marker is _DENIED or not (marker or facts.has_workloads):
        facts = replace(facts, finished=call.finished)
    if call.under_other_names and not marker:
        return facts.with_legacy(fact(lambda: from_other_names(call.under_other_names)))
    if call.makes(LEGACY_READ, release) and facts.has_workloads and not marker:
        return facts.with_legacy(_DENIED if call.unreadable == LEGACY_READ else [call.label])
    return facts


def precheck(release, call):
    """The precheck alone: its decision, what it adds to the marker, and whether it is in doubt."""
    bundle, receipt, settings = release.bundle, call.receipt or Receipt(), call.settings
    facts = _seen_by_precheck(release, call)
    if in_doubt := facts is None:
        # Only an adoption helps.
        bundle = replace(bundle, policy=replace(bundle.policy, receipts_since=None))
        facts = Facts(None, "a workload")
        if receipt.attempt and not (call.footprint or call.marker):
            facts = Facts(Receipt(attempt=Attempt(highest=release.version, to=release.version)), marker_sought=MARKER)
    facts = replace(facts, receipt=replace(facts.receipt or Receipt(), waivers=receipt.waivers))
    if not in_doubt and call.marker and call.marker.precheck and call.marker.version == release.version:
        passed = tuple(_parsed(call.marker.precheck.passed))
        facts = replace(facts, receipt=replace(facts.receipt, passed=passed))
    asked = (bundle, release.version, call.stamp.at, settings, PLACE, False, call.revision)
    decision = decide(_told(Question(*asked, marker=MARKER, mode=call.mode), call), facts)

    baseline = decision.move.baseline
    passed = [one for old in (call.marker, call.finished) if old and old.precheck for one in old.precheck.passed]
    passed += [f"{code}@{release.name}" for code in sorted(decision.would_be.blocking if decision.would_be else ())]
    span = (baseline.lowest, baseline.highest, baseline.source != "fresh" and not baseline.lowest)
    record = Precheck(release.stack, receipt_state(receipt), *span, tuple(dict.fromkeys(passed)))
    return decision, record, in_doubt and decision.move.origin.source != "adoption"


def _seen_by_precheck(release, call):
    """Facts that give the baseline of _precheck-baseline.tpl. None where that is in doubt."""
    receipt, marker, has_workloads = call.receipt or Receipt(), call.marker, call.footprint == "a workload"
    record = marker or (None if has_workloads else call.finished)
    if record and record.precheck and record.precheck.after == receipt_state(receipt):
        lowest, highest = span_of(record, call.finished)
        if not lowest:
            return Facts(Receipt(attempt=Attempt(highest=highest, to=highest)), "a workload")
        return _known(receipt, lowest, highest, record.downgrade, record.version)
    if receipt.attempt or check_owner(receipt, release.bundle):
        return None
    if "unfinished" in call.under_other_names:
        return None
    if not receipt.version:
        return _facts(release, call._replace(receipt=None, marker=marker and Marker(marker.version), finished=None))
    installed = receipt.release
    if marker.version != receipt.version if marker else installed and installed.marker and has_workloads:
        return None
    return _known(receipt, receipt.version, receipt.version, installed and installed.downgrade)


def _known(receipt, lowest, highest, downgrade, applied=None):
    if any(entry.irreversible for entry in receipt.declared.values()):
        downgrade = "never"
    attempt = None if lowest == highest else Attempt(lowest=lowest, highest=highest, to=applied)
    marker = Marker(applied or highest, downgrade=downgrade)
    return Facts(Receipt(version=lowest, attempt=attempt), "a workload", applied=marker)


def admit(release, receipt, decision, stamp):
    """The receipt after a gate that has the lock on has allowed a move."""
    origin = decision.move.origin
    running = [version for version in (origin.lowest, origin.highest) if version]
    guards = [replace(_guard(release), stack_version=version, value=str(version)) for version in running]
    return admitted.with_lock(
        receipt, stamp, admitted.widened(receipt, release.bundle, [*guards, _guard(release)], MARKER)
    )


def narrow(release, receipt):
    return replace(receipt, lock=admitted.narrowed(receipt, release.bundle, receipt.lock, [_guard(release)]))


def _guard(release):
    (guard,) = admitted.guards_of_chart(release.bundle, "shop", "acme", "acme", None)
    return guard


def writer(release, receipt, stamp):
    if release.old_library:
        return _from_old(released.modules().transitions.write(_to_old(receipt), stamp, _old_bundle(release)))
    with suppress(Refused, Unreadable):
        return recording.write(receipt or Receipt(), stamp, release.bundle, marker=MARKER, gated=release.has_gate)
    return receipt


def report(release, receipt, verb, *arguments):
    """A task reports with the image of its own release."""
    if release.old_library:
        return _from_old(getattr(released.modules().transitions, verb)(_to_old(receipt), *arguments))
    return getattr(migration_state if verb == "reset" else reports, verb)(receipt or Receipt(), *arguments)


def _old_gate(release, call):
    old, bundle = released.modules(), _old_bundle(release)
    version, adoption = old.version.Version.parse, call.settings.adoption
    settings = old.settings.Settings(
        waivers=tuple(
            old.model.Waiver(code=w.code, to=version(str(w.to)), reason=w.reason) for w in call.settings.waivers
        ),
        adoption=adoption and old.settings.Adoption(version(str(adoption.version)), version(str(adoption.to)), "seen"),
    )
    question = old.move.Question(
        bundle, bundle.version, call.stamp.at, settings, rollback=call.rollback, revision=call.revision
    )
    receipt = _to_old(call.receipt)
    decision = old.decide.decide(question, old.facts.Facts(receipt, call.footprint))
    return decision, _from_old(old.record.recorded(receipt, call.stamp, decision))


@cache
def _old_bundle(release):
    old = released.modules()
    text = json.dumps({"stack": "acme", "version": release.name} | release.fields)
    return old.bundle_file.parse_bundle(old.document.parse_document(text.encode(), "bundle.yaml"))


def _to_old(receipt):
    return released.modules().codec.decode(codec.encode(receipt or Receipt()), "receipt")


def _from_old(receipt):
    return codec.decode(released.modules().codec.encode(receipt), "receipt")
