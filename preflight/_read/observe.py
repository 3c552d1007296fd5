"""Reads the facts that a question needs. Nothing here judges them."""

from dataclasses import replace
from functools import partial

from preflight._read import footprint
from preflight._read.footprint import Found
from preflight._verdict.facts import Facts, Question
from preflight._verdict.reconcile import reconcile
from receipt._kube.cluster import Cluster
from receipt._policy.baseline import MarkerMissing
from receipt._state.marker import Marker, finished_name, marker_name
from receipt._state.release import check_owner
from receipt._state.store import Store, load_marker
from receipt.errors import Forbidden, Unreadable, fact
from receipt.model import Receipt


def observe(question: Question, store: Store, cluster: Cluster | None) -> Facts:
    bundle, receipt = question.bundle, fact(store.load)
    if isinstance(receipt, Receipt):
        receipt = check_owner(receipt, bundle) or receipt
    if isinstance(receipt, Unreadable):
        return Facts(receipt)
    if cluster is None:
        return without_cluster(question, store.where, receipt)

    facts = _with_marker(question, receipt, cluster)
    facts = _with_footprint(question, facts, cluster)
    if bundle.members and not question.rollback:
        from preflight._read.live import with_members

        facts = with_members(question, facts, cluster)
    facts = _with_finished(question, facts, cluster)
    facts = _with_legacy_marker(question, facts, cluster)
    if question.rollback:
        return facts
    tasks = {name: task for name, task in (receipt or Receipt()).migrations.items() if task.job}
    if tasks := {name: task for name, task in tasks.items() if name in bundle.migration_ids}:
        from receipt._kube.jobs import job_states

        facts = replace(facts, jobs=job_states(cluster, tasks))
    if bundle.components or bundle.requires or bundle.health:
        from preflight._read.live import with_live_checks

        return with_live_checks(question, facts, cluster)
    return facts


def without_cluster(question: Question, where: str, receipt: Receipt | None) -> Facts:
    facts = Facts(receipt, not_run=question.bundle.needs_cluster)
    if (receipt and receipt.version) or question.adoption:
        return facts
    if receipt and receipt.attempt:
        return replace(facts, footprint="what the open attempt may have left")
    if receipt and receipt.refusal and "(no receipt) ->" in receipt.refusal.summary:
        marker = Marker(receipt.refusal.applied) if receipt.refusal.applied else None
        return replace(facts, footprint="an installation when the gate last ran", applied=marker)
    error = Unreadable(
        f"{where} records no version, and there is no cluster in which to look for an installation.",
        "Say what is there with --from VERSION, --from fresh or --from unrecorded, in place of --receipt.",
    )
    return replace(facts, footprint=error)


def _with_marker(question: Question, receipt: Receipt | None, cluster: Cluster) -> Facts:
    name = marker_name(receipt, question.commands.instance) if question.marker is None else question.marker
    if not name:
        return Facts(receipt)
    marker = fact(partial(load_marker, cluster, question.commands.namespace, name))
    if _was_never_granted(question, marker):
        return Facts(receipt, not_run=("marker",))
    return Facts(receipt, applied=marker, marker_sought=name)


def _was_never_granted(question: Question, outcome: object) -> bool:
    """A chart from before markers may run this image, with the rights that it knew of."""
    return question.marker is None and isinstance(outcome, Forbidden)


def _with_footprint(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    if question.rollback:
        return replace(facts, footprint="the release that is being rolled back", has_workloads=True)
    places = question.bundle.footprint or ()
    found = fact(partial(footprint.first_match, cluster, places))
    is_workload = isinstance(found, Found) and found.is_workload
    if facts.applied is None and not is_workload and not isinstance(found, Unreadable):
        own = fact(lambda: next(footprint.own_workloads(cluster, question, facts), None))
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


def _with_finished(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """Reads what the precheck has left, where its marker is there or an uninstall may have deleted that."""
    is_prechecked = isinstance(facts.applied, Marker) and facts.applied.precheck
    may_be_uninstalled = facts.applied is None and not facts.has_workloads
    if not (facts.marker_sought and (is_prechecked or may_be_uninstalled)):
        return facts
    finished = fact(partial(load_marker, cluster, question.commands.namespace, finished_name(facts.marker_sought)))
    if isinstance(finished, Forbidden) and not is_prechecked:
        # An account that an operator made for an earlier release never had this right.
        return replace(facts, not_run=(*facts.not_run, "the precheck's version"))
    return replace(facts, applied=finished) if isinstance(finished, Unreadable) else replace(facts, finished=finished)


def _with_legacy_marker(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    if question.bundle.legacy_marker is None or facts.applied is not None:
        return facts
    baseline = reconcile(question, facts)
    if baseline.receipt.version and not isinstance(baseline, MarkerMissing):
        return facts
    from preflight._read.legacy_marker import read_legacy_marker

    return facts.with_legacy(fact(partial(read_legacy_marker, question, facts, cluster)))
