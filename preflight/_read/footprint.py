"""Looks for an installation in the cluster. The number of requests depends on the bundle alone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from preflight._verdict.facts import Facts, Question
from receipt._kube.cluster import Cluster, Resource
from receipt.bundle import WORKLOAD_KINDS, Footprint
from receipt.errors import Unreadable

_CLAIM = "PersistentVolumeClaim"
_IN_ONE_REQUEST = 0


class Found(NamedTuple):
    kind: str
    metadata: dict[str, Any]

    @property
    def is_workload(self) -> bool:
        return self.kind != _CLAIM

    def __str__(self) -> str:
        return f"{self.kind} {self.metadata['namespace']}/{self.metadata['name']}"


def first_match(cluster: Cluster, places: tuple[Footprint, ...]) -> Found | None:
    """A workload if there is one, or else a claim. One object is proof, and absence takes every read."""
    errors = []
    for kind in (*WORKLOAD_KINDS, _CLAIM):
        for place in places:
            try:
                for found in _list(cluster, kind, place, page=1):
                    return found
            except Unreadable as error:
                errors.append(error)
    if errors:
        raise Unreadable(str(errors[0]), "\n".join(dict.fromkeys(error.remedy for error in errors)))
    return None


def workloads(cluster: Cluster, places: tuple[Footprint, ...]) -> Iterator[Found]:
    for place in places:
        for kind in WORKLOAD_KINDS:
            yield from _list(cluster, kind, place, page=_IN_ONE_REQUEST)


def own_workloads(cluster: Cluster, question: Question, facts: Facts) -> Iterator[Found]:
    """The workloads that Helm has marked as this release's, whatever labels the chart has."""
    if not (facts.marker_sought and question.owns_its_release):
        return
    namespace, release = question.commands.namespace, question.commands.release
    for found in workloads(cluster, (Footprint(namespace, "app.kubernetes.io/managed-by=Helm"),)):
        marks = found.metadata.get("annotations") or {}
        owner = marks.get("meta.helm.sh/release-namespace"), marks.get("meta.helm.sh/release-name")
        if owner == (namespace, release):
            yield found


def _list(cluster: Cluster, kind: str, place: Footprint, page: int) -> Iterator[Found]:
    resource = Resource("v1" if kind == _CLAIM else "apps/v1", f"{kind.lower()}s", place.namespace)
    for item in cluster.objects(resource, selector=place.selector, metadata_only=True, page=page):
        yield Found(kind, item["metadata"])
