"""Finds what belongs to the Helm release itself, whatever the footprint selects."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from preflight._read.footprint import Found, listed
from preflight._verdict.facts import Facts, Question
from receipt._kube.cluster import Cluster, Resource
from receipt.bundle import WORKLOAD_KINDS, Footprint
from receipt.errors import Forbidden, fact
from receipt.model import Receipt

_OF_HELM = "app.kubernetes.io/managed-by=Helm"


def with_own_release(question: Question, facts: Facts, cluster: Cluster) -> tuple[Facts, Forbidden | None]:
    """Looks for the release's workloads and its deployed revision, since either proves an installation."""
    denial = None
    own = fact(lambda: next(map(str, own_workloads(cluster, question)), None))
    if (question.marker is None or question.old_rights_suffice) and isinstance(own, Forbidden):
        facts, denial, own = replace(facts, not_run=(*facts.not_run, "the release's own workloads")), own, None
    if not own and (question.deployed or not (isinstance(facts.receipt, Receipt) and facts.receipt.version)):
        record = fact(partial(deployed_record, cluster, question))
        if isinstance(record, Forbidden):
            # Few accounts may list Secrets, and no check before 0.3.0 needed that.
            facts = replace(facts, not_run=(*facts.not_run, "Helm's records"))
        else:
            own = f"Helm's deployed revision {record.partition('/')[2]}" if isinstance(record, str) else record
    return replace(facts, footprint=own, has_workloads=isinstance(own, str)) if own else facts, denial


def own_workloads(cluster: Cluster, question: Question, *, whole: bool = False) -> Iterator[Found]:
    """The workloads that Helm has marked as this release's or, if a tool only rendered the chart, whose pods say so."""
    namespace, release = question.commands.namespace, question.commands.release
    unmarked: dict[str, list[Found]] = {}
    for kind in WORKLOAD_KINDS:
        for found in listed(cluster, kind, Footprint(namespace, _OF_HELM), whole=whole):
            marks = found.metadata.get("annotations") or {}
            owner = marks.get("meta.helm.sh/release-namespace"), marks.get("meta.helm.sh/release-name")
            if owner == (namespace, release):
                yield found
            elif not owner[1]:
                unmarked.setdefault(kind, []).append(found)
    if unmarked:
        from preflight._read.rendered_only import by_their_pods

        yield from by_their_pods(cluster, question, unmarked, _OF_HELM)


def deployed_record(cluster: Cluster, question: Question) -> str | None:
    """Where Helm keeps the deployed revision, such as secrets/3. A hook has no right to look, so its chart tells it."""
    if question.rollback:
        return None
    if question.is_hook or question.marker is not None:
        return question.deployed or None
    selector = f"owner=helm,name={question.commands.release},status=deployed"
    records = cluster.objects(
        Resource("v1", "secrets", question.commands.namespace), selector=selector, metadata_only=True
    )
    return next((f"secrets/{record['metadata']['labels']['version']}" for record in records), None)
