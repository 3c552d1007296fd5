"""The gate and the writer of a release, as functions of the receipt."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from preflight.decide import decide
from preflight.facts import Facts, Present
from preflight.observe import observe
from preflight.record import last_ran, recorded
from preflight.request import Request
from receipt.bundle import Footprint
from receipt.changes import history, migrations, recording, reports
from receipt.changes.completion import check_owner
from receipt.errors import Refused, Unreadable
from receipt.lock import admitted
from receipt.marker import Marker, Precheck, receipt_state
from receipt.model import Attempt, Receipt
from receipt.safety.commands import Commands
from receipt.settings import Settings
from receipt.store import Loaded
from tests.model.cluster import DENIED, FOOTPRINT_READ, LEGACY_READ, MARKER, NAMESPACE, READY, RECEIPT_READ, Cluster

COMMANDS = Commands("acme", NAMESPACE, "acme")
FOOTPRINT = (Footprint(namespace=NAMESPACE, selector="app=acme"),)
A_WORKLOAD = Present("a workload")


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
    pods: str = READY

    def makes(self, read, release):
        """Whether the gate gets as far as this read."""
        if read == LEGACY_READ:
            return bool(release.bundle.legacy_marker and self.label and not (self.marker or self.under_other_names))
        return not (read == FOOTPRINT_READ and self.rollback)


def gate(release, call):
    """The decision, and the receipt with it."""
    request = _request(release.bundle.with_blocked(call.blocked) if call.blocked else release.bundle, call)
    facts = _facts(request, call)
    decision = decide(request, facts)
    receipt = call.receipt or Receipt()
    return decision, receipt if isinstance(facts.receipt, Unreadable) else recorded(receipt, call.stamp, decision)


def is_confirmed(world):
    """Whether the marker's own record confirms it, as the chart asks after a change of alias."""
    if world.marker.precheck:
        return world.marker.has_finished(world.finished)
    return world.receipt and world.receipt.version == world.marker.version and not world.receipt.attempt


def _request(bundle, call):
    policy = replace(bundle.policy, downgrade="never") if call.under_other_names else bundle.policy
    return Request(
        replace(bundle, policy=policy, footprint=FOOTPRINT),
        bundle.version,
        call.stamp.at,
        settings=call.settings,
        commands=COMMANDS,
        is_rollback=call.rollback,
        revision=call.revision,
        marker=MARKER,
        lock=call.lock,
        mode=call.mode,
        deployed="secrets/1" if call.deployed else "",
        under_other_names=call.under_other_names,
    )


def _facts(request, call):
    receipt = Loaded("the receipt", DENIED if call.unreadable == RECEIPT_READ else call.receipt)
    facts = observe(request, receipt, Cluster(call))
    return facts if isinstance(facts.receipt, Unreadable) else replace(facts, locked=call.locked)


def precheck(release, call):
    """The precheck alone: its decision, what it adds to the marker with the version that ran, and if it is in doubt."""
    bundle, receipt = release.bundle, call.receipt or Receipt()
    facts = _seen_by_precheck(release, call)
    if in_doubt := facts is None:
        # Only an adoption helps.
        bundle = replace(bundle, policy=replace(bundle.policy, receipts_since=None))
        facts = Facts(None, A_WORKLOAD)
        if receipt.attempt and not (call.footprint or call.marker):
            facts = Facts(Receipt(attempt=Attempt(highest=release.version, to=release.version)), marker_name=MARKER)
    last = call.marker or (None if call.footprint == "a workload" else call.finished)
    ran = max(filter(None, [receipt.ran, last and last.ran]), default=None)
    rollouts = _facts(_request(bundle, call), call._replace(receipt=None)).rollouts
    known = replace(facts.receipt or Receipt(), waivers=receipt.waivers, ran=ran)
    one_way = {name: entry for name, entry in receipt.declared.items() if entry.irreversible}
    known = replace(known, declared=one_way, migrations={name: receipt.task(name) for name in one_way})
    facts = replace(facts, receipt=known, rollouts=rollouts)
    if not in_doubt and call.marker and call.marker.precheck and call.marker.version == release.version:
        passed = tuple(call.marker.precheck.passed_findings())
        facts = replace(facts, receipt=replace(facts.receipt, passed=passed))
    decision = decide(_request(bundle, call._replace(lock=None)), facts)

    baseline = decision.move.baseline
    passed = [one for old in (call.marker, call.finished) if old and old.precheck for one in old.precheck.passed]
    passed += [f"{code}@{release.name}" for code in sorted(decision.would_be.blocking if decision.would_be else ())]
    span = (baseline.lowest, baseline.highest, baseline.source != "fresh" and not baseline.lowest)
    record = Precheck(release.stack, receipt_state(receipt), *span, tuple(dict.fromkeys(passed)))
    return decision, record, last_ran(decision), in_doubt and decision.move.baseline.source != "adoption"


def _seen_by_precheck(release, call):
    """Facts that give the precheck's baseline. None where that is in doubt."""
    receipt, marker, has_workloads = call.receipt or Receipt(), call.marker, call.footprint == "a workload"
    record = marker or (None if has_workloads else call.finished)
    if record and record.precheck and record.precheck.after == receipt_state(receipt):
        lowest, highest = record.span(call.finished)
        if not lowest:
            return Facts(Receipt(attempt=Attempt(highest=highest, to=highest)), A_WORKLOAD)
        return _known(lowest, highest, record.downgrade, record.version)
    if receipt.attempt or check_owner(receipt, release.bundle):
        return None
    if "unfinished" in call.under_other_names:
        return None
    if not receipt.version:
        bare = call._replace(receipt=None, marker=marker and Marker(marker.version), finished=None)
        return _facts(_request(release.bundle, bare), bare)
    installed = receipt.release
    if marker.version != receipt.version if marker else installed and installed.marker and has_workloads:
        return None
    return _known(receipt.version, receipt.version, installed and installed.downgrade)


def _known(lowest, highest, downgrade, applied=None):
    attempt = None if lowest == highest else Attempt(lowest=lowest, highest=highest, to=applied)
    marker = Marker(applied or highest, downgrade=downgrade)
    return Facts(Receipt(version=lowest, attempt=attempt), A_WORKLOAD, marker=marker)


def admit(release, receipt, decision, stamp):
    """The receipt after a gate that has the lock on has allowed a move."""
    baseline = decision.move.baseline
    running = [version for version in (baseline.lowest, baseline.highest) if version]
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
    with suppress(Refused, Unreadable):
        return recording.write(receipt or Receipt(), stamp, release.bundle, marker=MARKER, gated=release.has_gate)
    return receipt


def report(release, receipt, verb, *arguments):
    """A task reports with the image of its own release."""
    return getattr(migrations if verb == "reset" else reports, verb)(receipt or Receipt(), *arguments)
