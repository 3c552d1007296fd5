"""Reads the facts that a question needs. Nothing here judges them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count

from preflight import footprint, health, legacy, workloads
from preflight.decide import decide
from preflight.facts import Facts
from preflight.footprint import Found
from preflight.move import Move, Question
from receipt.bundle import Bundle, LegacyLabel
from receipt.cluster import Cluster
from receipt.errors import Forbidden, Unreadable, fact
from receipt.live.jobs import job_states
from receipt.live.members import read_members
from receipt.marker import Marker, finished_name, marker_name
from receipt.model import Receipt
from receipt.store import ConfigMapStore, Store, load_marker
from receipt.transitions import check_owner
from receipt.version import Version

__all__ = ["fact", "needs_cluster", "observe", "without_cluster"]

_SECONDS_TO_RECORD = 10
_LAST_MOMENT = 2


def observe(question: Question, store: Store, cluster: Cluster | None) -> Facts:
    receipt = fact(store.load)
    if isinstance(receipt, Receipt):
        receipt = check_owner(receipt, question.bundle) or receipt
    if isinstance(receipt, Unreadable):
        return Facts(receipt)
    if cluster is None:
        return without_cluster(question, store.where, receipt)

    facts = _with_marker(question, receipt, cluster)
    facts = _with_members(question, facts, cluster)
    facts = _with_footprint(question, facts, cluster)
    facts = _with_finished(question, facts, cluster)
    facts = _with_legacy_marker(question, facts, cluster)
    if question.rollback:
        return facts
    if receipt:
        own_tasks = {key: task for key, task in receipt.migrations.items() if key in question.bundle.migration_ids}
        facts = replace(facts, jobs=job_states(cluster, own_tasks))
    move = Move(question, facts)
    facts = _with_components_and_peers(move, facts, cluster)
    if question.bundle.health and move.needs_health:
        facts = _with_health(question, facts, cluster)
    return facts


def needs_cluster(bundle: Bundle) -> tuple[str, ...]:
    checks: dict[str, object] = {"footprint": bundle.footprint, "legacyMarker": bundle.legacy_marker}
    checks |= {"releases": bundle.members}
    checks |= {"components": bundle.components, "requires": bundle.requires, "health": bundle.health}
    return tuple(name for name, declared in checks.items() if declared)


def without_cluster(question: Question, where: str, receipt: Receipt | None) -> Facts:
    facts = Facts(receipt, not_run=needs_cluster(question.bundle))
    if (receipt and receipt.version) or question.adoption:
        return facts
    if receipt and receipt.attempt:
        return replace(facts, footprint="what the open attempt may have left")
    unseen = Unreadable(
        f"{where} records no version, and there is no cluster in which to look for an installation.",
        "Say what is there with --from VERSION, --from fresh or --from unrecorded, in place of --receipt.",
    )
    return replace(facts, footprint=unseen)


def _with_marker(question: Question, receipt: Receipt | None, cluster: Cluster) -> Facts:
    name = marker_name(receipt, question.place.instance) if question.marker is None else question.marker
    if not name:
        return Facts(receipt)
    marker = fact(partial(load_marker, cluster, question.place.namespace, name))
    if _was_never_granted(question, marker):
        return Facts(receipt, not_run=("marker",))
    return Facts(receipt, applied=marker, marker_sought=name)


def _was_never_granted(question: Question, outcome: object) -> bool:
    """A chart from before markers may run this image, with the rights that it knew of."""
    return question.marker is None and isinstance(outcome, Forbidden)


def _with_members(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """They are compared with the receipt, so without one there is nothing to read."""
    members = question.bundle.members
    if not (members and facts.receipt) or question.rollback:
        return facts
    seen = read_members(cluster, members, question.settings.helm_records)
    unread = ("releases with verify: helm",) if any(m.verify and m.key not in seen for m in members) else ()
    return replace(facts, members=seen, not_run=(*facts.not_run, *unread))


def _with_footprint(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    if question.rollback:
        return replace(facts, footprint="the release that is being rolled back", has_workloads=True)
    places = question.bundle.footprint or ()
    found = fact(partial(footprint.first_match, cluster, places))
    is_workload = isinstance(found, Found) and found.is_workload
    if facts.applied is None and not is_workload and not isinstance(found, Unreadable):
        own = fact(lambda: next(_own_workloads(question, facts, cluster), None))
        if _was_never_granted(question, own):
            facts = replace(facts, not_run=(*facts.not_run, "the release's own workloads"))
        elif own:
            found, is_workload = own, isinstance(own, Found)
    return replace(
        facts,
        footprint=str(found) if isinstance(found, Found) else found,
        has_workloads=is_workload,
        looked_for=tuple(f"{place.selector} in the namespace {place.namespace}" for place in places),
    )


def _own_workloads(question: Question, facts: Facts, cluster: Cluster) -> Iterator[Found]:
    """A subchart shares its release with other charts, and a stack's gate has a release of its own."""
    if facts.marker_sought and not question.settings.in_subchart:
        yield from footprint.workloads_of_release(cluster, question.place.namespace, question.place.release)


def _with_finished(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """Reads what the precheck has left, where its marker is there or an uninstall may have deleted that."""
    is_prechecked = isinstance(facts.applied, Marker) and facts.applied.precheck
    may_be_uninstalled = facts.applied is None and not facts.has_workloads
    if not (facts.marker_sought and (is_prechecked or may_be_uninstalled)):
        return facts
    finished = fact(partial(load_marker, cluster, question.place.namespace, finished_name(facts.marker_sought)))
    if isinstance(finished, Forbidden) and not is_prechecked:
        # An account that an operator made for an earlier release never had this right.
        return replace(facts, not_run=(*facts.not_run, "the precheck's version"))
    return replace(facts, applied=finished) if isinstance(finished, Unreadable) else replace(facts, finished=finished)


def _with_legacy_marker(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    source = question.bundle.legacy_marker
    if source is None or facts.applied is not None:
        return facts
    move = Move(question, facts)
    if move.receipt.version and not move.origin.unmarked:
        return facts

    def read() -> list[Version]:
        if not isinstance(source, LegacyLabel):
            return legacy.from_object(cluster, source)
        if not facts.has_workloads:
            return []
        found = list(footprint.workloads(cluster, question.bundle.footprint or ()))
        chart = question.chart or question.bundle.stack
        return legacy.from_labels(found or _own_workloads(question, facts, cluster), source.label, chart)

    return facts.with_legacy(fact(read))


def _with_components_and_peers(move: Move, facts: Facts, cluster: Cluster) -> Facts:
    bundle = move.bundle
    if move.target != bundle.version:
        # The bundle of one release does not say what another brings or needs.
        skipped = [name for name in needs_cluster(bundle) if name in ("components", "requires")]
        return replace(facts, not_run=(*facts.not_run, *skipped))
    components = {c.name: fact(partial(workloads.running, cluster, c)) for c in bundle.components}
    needs = () if move.stays else bundle.requires
    peers = {need: fact(ConfigMapStore(cluster, need.namespace, need.instance).load) for need in needs}
    return replace(facts, components=components, peers=peers)


def _with_health(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """All checks must pass in one round. Rounds repeat only while waiting could change the verdict."""
    with cluster.sparing(min(cluster.timeout / 5, _SECONDS_TO_RECORD)):
        for rounds in count():
            outcomes = {c.name: fact(partial(health.failure, cluster, c)) for c in question.bundle.health}
            # A round that the deadline cut short says less than the one before it.
            cut = cluster.time_left < _LAST_MOMENT and any(isinstance(o, Unreadable) for o in outcomes.values())
            if rounds == 0 or not cut:
                facts = replace(facts, health=outcomes)
            if decide(question, facts).blocking != {"health-failed"} or not cluster.pause(rounds, at_least=1):
                break
    return facts
