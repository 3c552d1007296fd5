"""Reads the facts that a question needs. Nothing here judges them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from preflight._read import footprint
from preflight._read.footprint import Found
from preflight._verdict.facts import Facts, Question
from preflight._verdict.reconcile import reconcile
from receipt._kube.cluster import Cluster
from receipt._policy.baseline import Fresh, MarkerMissing
from receipt._state.marker import Marker, finished_name, marker_name
from receipt._state.release import check_owner
from receipt._state.store import Store, load_marker
from receipt.errors import Forbidden, Unreadable, fact
from receipt.model import Receipt


def with_what_the_chart_found(question: Question, environment: Mapping[str, str]) -> Question:
    """Adds what a chart has found with the installer's rights, and has put in its hook's environment."""
    others = tuple(environment.get("UPGRADE_GATE_UNDER_OTHER_NAMES", "").split())
    if others:
        # The other receipt may know of a stricter policy, or of an irreversible migration.
        bundle = replace(question.bundle, policy=replace(question.bundle.policy, downgrade="never"))
        question = replace(question, bundle=bundle)
    if environment.get("UPGRADE_GATE_JUDGES") == "app":
        question = replace(question, place=replace(question.commands, app_of_chart=question.chart_names[0]))
    question = replace(question, old_rights_suffice="UPGRADE_GATE_OLD_RIGHTS_SUFFICE" in environment)
    return replace(question, deployed=environment.get("UPGRADE_GATE_DEPLOYED"), under_other_names=others)


def observe(question: Question, store: Store, cluster: Cluster | None) -> Facts:
    bundle, receipt = question.bundle, fact(store.load)
    if isinstance(receipt, Receipt):
        receipt = check_owner(receipt, bundle) or receipt
    if isinstance(receipt, Unreadable):
        # A rollback still needs the mode in the marker.
        marker = _with_marker(question, None, cluster)[0].applied if cluster and question.rollback else None
        return Facts(receipt, applied=marker)
    if cluster is None:
        from preflight._read.receipt_alone import without_cluster

        return without_cluster(question, store.where, receipt)

    facts, denial = _with_marker(question, receipt, cluster)
    facts = _with_footprint(question, facts, cluster)
    is_explained = facts.applied or facts.has_workloads or isinstance(facts.footprint, Unreadable)
    if facts.marker_sought and question.owns_its_release and not is_explained:
        from preflight._read.release import with_own_release

        facts, denial = with_own_release(question, facts, cluster)
    if bundle.members and not question.rollback:
        from preflight._read.live import with_members

        facts = with_members(question, facts, cluster)
    facts = _with_finished(question, facts, cluster)
    facts = _with_legacy_marker(question, facts, cluster)
    # Only the hooks of 0.1.0 may take what they cannot read for a fresh cluster. They never had these rights.
    if denial and not question.is_hook and isinstance(reconcile(question, facts), Fresh):
        facts = replace(facts, footprint=denial)
    if question.rollback:
        from preflight._read.rollback import with_usual_labels

        return with_usual_labels(question, facts, cluster)
    tasks = {name: task for name, task in (receipt or Receipt()).migrations.items() if task.job}
    if tasks := {name: task for name, task in tasks.items() if name in bundle.migration_ids}:
        from receipt._kube.jobs import job_states

        facts = replace(facts, jobs=job_states(cluster, tasks))
    if bundle.components or bundle.requires or bundle.health:
        from preflight._read.live import with_live_checks

        return with_live_checks(question, facts, cluster)
    return facts


def _with_marker(question: Question, receipt: Receipt | None, cluster: Cluster) -> tuple[Facts, Forbidden | None]:
    """Reads the marker. If the account may be an old one, a denial is given back apart."""
    name = marker_name(receipt, question.commands.instance) if question.marker is None else question.marker
    if not name:
        return Facts(receipt), None
    marker = fact(partial(load_marker, cluster, question.commands.namespace, name))
    if (question.marker is None or question.old_rights_suffice) and isinstance(marker, Forbidden):
        return Facts(receipt, not_run=("marker",)), marker
    return Facts(receipt, applied=marker, marker_sought=name), None


def _with_footprint(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    if question.rollback:
        return replace(facts, footprint="the release that is being rolled back", has_workloads=True)
    found = fact(partial(footprint.first_match, cluster, question))
    return replace(
        facts,
        footprint=str(found) if isinstance(found, Found) else found,
        has_workloads=isinstance(found, Found) and found.is_workload,
        looked_for=tuple(map(str, question.bundle.footprint or ())),
    )


def _with_finished(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """Reads what the precheck has left, unless the marker shows that a later release has come since."""
    is_prechecked = isinstance(facts.applied, Marker) and facts.applied.precheck
    may_be_uninstalled = facts.applied is None and not facts.has_workloads
    if not (facts.marker_sought and (is_prechecked or may_be_uninstalled or isinstance(facts.applied, Unreadable))):
        return facts
    finished = fact(partial(load_marker, cluster, question.commands.namespace, finished_name(facts.marker_sought)))
    if isinstance(finished, Forbidden) and not is_prechecked:
        # An account that an operator made for an earlier release never had this right.
        return replace(facts, not_run=(*facts.not_run, "the precheck's version"))
    return replace(facts, applied=finished) if isinstance(finished, Unreadable) else replace(facts, finished=finished)


def _with_legacy_marker(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    if not (question.bundle.legacy_marker or question.under_other_names) or facts.applied is not None:
        return facts
    baseline = reconcile(question, facts)
    if baseline.receipt.version and not isinstance(baseline, MarkerMissing):
        return facts
    from preflight._read.legacy_marker import read_legacy_marker

    return facts.with_legacy(fact(partial(read_legacy_marker, question, facts, cluster)))
