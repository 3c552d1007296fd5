"""Finds what belongs to the Helm release itself, whatever the footprint selects."""

from collections.abc import Iterator

from preflight._read.footprint import Found, listed
from preflight._verdict.facts import Question
from receipt._kube.cluster import Cluster, Resource
from receipt._parse.labels import names_another_chart
from receipt.bundle import WORKLOAD_KINDS, Footprint

_INSTANCE = "app.kubernetes.io/instance"
_OF_HELM = "app.kubernetes.io/managed-by=Helm"


def own_workloads(cluster: Cluster, question: Question, *, whole: bool = False) -> Iterator[Found]:
    """The workloads that Helm has marked as this release's or, if a tool only rendered the chart, whose pods say so."""
    namespace, release = question.commands.namespace, question.commands.release
    unmarked = set()
    for kind in WORKLOAD_KINDS:
        for found in listed(cluster, kind, Footprint(namespace, _OF_HELM), whole=whole):
            marks = found.metadata.get("annotations") or {}
            owner = marks.get("meta.helm.sh/release-namespace"), marks.get("meta.helm.sh/release-name")
            if owner == (namespace, release):
                yield found
            elif (
                not owner[1]
                and _INSTANCE in found.labels
                and not names_another_chart(found.labels, *question.chart_names)
            ):
                unmarked.add(kind)
    # Argo CD may rewrite a workload's instance label, but it leaves that of its pods.
    for kind in sorted(unmarked):
        for found in listed(cluster, kind, Footprint(namespace, f"{_OF_HELM},{_INSTANCE}"), whole=True):
            pod_labels = found.pod.get("metadata", {}).get("labels", {})
            if pod_labels.get(_INSTANCE) == release and not names_another_chart(found.labels, *question.chart_names):
                yield found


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
