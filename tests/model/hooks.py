"""The gate and the writer of a release, as functions of the receipt. The receipt is always in today's model."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from preflight._check.record import recorded
from preflight._report.commands import CommandBuilder
from preflight._verdict.decide import decide
from preflight._verdict.facts import Facts, Question
from receipt._lock import admitted
from receipt._state import codec, history, migration_state, recording, reports
from receipt.errors import Refused, Unreadable
from receipt.model import Receipt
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

    def makes(self, read, release):
        """Whether the gate gets as far as this read."""
        if read == LEGACY_READ:
            return bool(release.bundle.legacy_marker and self.label and not self.marker)
        return not (read == FOOTPRINT_READ and self.rollback)


def gate(release, call):
    """The decision, and the receipt with it."""
    if release.old_library:
        return _old_gate(release, call)
    bundle = release.bundle.with_blocked(call.blocked) if call.blocked else release.bundle
    asked = (bundle, release.version, call.stamp.at, call.settings, PLACE, call.rollback, call.revision)
    decision = decide(Question(*asked, marker=MARKER, lock=call.lock), _facts(release, call))
    receipt = call.receipt or Receipt()
    return decision, receipt if call.unreadable == RECEIPT_READ else recorded(receipt, call.stamp, decision)


def _facts(release, call):
    """As `observe` gives them."""
    if call.unreadable == RECEIPT_READ:
        return Facts(_DENIED)
    footprint = _DENIED if call.unreadable == FOOTPRINT_READ else call.footprint
    marker = _DENIED if call.unreadable == MARKER_READ else call.marker
    seen = {"applied": marker, "marker_sought": MARKER, "has_workloads": footprint == "a workload"}
    facts = Facts(call.receipt, footprint, locked=call.locked, **seen)
    if call.makes(LEGACY_READ, release) and facts.has_workloads and not marker:
        return facts.with_legacy(_DENIED if call.unreadable == LEGACY_READ else [call.label])
    return facts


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
    with suppress(Refused):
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
