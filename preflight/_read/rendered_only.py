"""Finds a release's workloads where a tool such as Argo CD only rendered the chart, so that Helm has marked none."""

from collections.abc import Iterator

from preflight._read.footprint import Found, listed
from preflight._verdict.facts import Question
from receipt._kube.cluster import Cluster
from receipt._parse.labels import names_another_chart
from receipt.bundle import Footprint

_INSTANCE = "app.kubernetes.io/instance"


def by_their_pods(
    cluster: Cluster, question: Question, unmarked: dict[str, list[Found]], selector: str
) -> Iterator[Found]:
    """Reads the pods' instance label, since Argo CD may rewrite the workload's. `unmarked` has candidates by kind."""

    def may_be_ours(found: Found) -> bool:
        return _INSTANCE in found.labels and not names_another_chart(found.labels, *question.chart_names)

    where = Footprint(question.commands.namespace, f"{selector},{_INSTANCE}")
    for kind in sorted(kind for kind, candidates in unmarked.items() if any(map(may_be_ours, candidates))):
        for found in filter(may_be_ours, listed(cluster, kind, where, whole=True)):
            if found.pod.get("metadata", {}).get("labels", {}).get(_INSTANCE) == question.commands.release:
                yield found
