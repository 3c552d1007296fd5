"""Looks for an installation in the cluster: the objects that the bundle's footprint selects."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from preflight._verdict.facts import Question
from receipt._kube.cluster import Cluster, Resource
from receipt._parse.labels import names_another_chart
from receipt.bundle import WORKLOAD_KINDS, Footprint
from receipt.errors import NotServed, Unreadable

_CLAIM = "PersistentVolumeClaim"
_IN_ONE_REQUEST = 0


class Found(NamedTuple):
    kind: str
    metadata: dict[str, Any]
    # None unless the whole object was read.
    spec: dict[str, Any] | None = None

    @property
    def is_workload(self) -> bool:
        """False for what an uninstall may leave: a claim, or an object with no namespace, such as a CRD."""
        return self.kind != _CLAIM and "namespace" in self.metadata

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.get("labels") or {}

    @property
    def pod(self) -> dict[str, Any]:
        return (self.spec or {}).get("template") or {}

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(filter(None, [self.metadata.get('namespace'), self.metadata['name']]))}"


def first_match(cluster: Cluster, question: Question) -> Found | None:
    """A workload if there is one, or else a claim. One object is proof, and absence takes every read."""
    errors: list[Unreadable] = []

    def candidates() -> Iterator[Found]:
        # A subchart may have to pass over many of its siblings' objects.
        page = _IN_ONE_REQUEST if question.settings.in_subchart else 1
        for kind, place in _reads(question, (*WORKLOAD_KINDS, _CLAIM)):
            try:
                yield from listed(cluster, kind, place, page=page)
            except Unreadable as error:
                errors.append(error)

    found = next(_without_siblings(candidates(), question), None)
    if errors and not found:
        raise Unreadable(str(errors[0]), "\n".join(dict.fromkeys(error.remedy for error in errors)))
    return found


def workloads(cluster: Cluster, question: Question, *, whole: bool = False) -> list[Found]:
    """All that the footprint selects, except claims."""
    reads = _reads(question, WORKLOAD_KINDS)
    found = (one for kind, place in reads for one in listed(cluster, kind, place, whole=whole))
    return list(_without_siblings(found, question))


def listed(
    cluster: Cluster, kind: str, place: Footprint, *, page: int = _IN_ONE_REQUEST, whole: bool = False
) -> Iterator[Found]:
    api_version = place.api_version or ("v1" if kind == _CLAIM else "apps/v1")
    namespace = None if place.is_cluster_scoped else place.namespace
    resource = Resource(api_version, place.resource or f"{kind.lower()}s", namespace)
    # A cluster with no such CRD has no such objects.
    with suppress(*[NotServed] if place.resource else []):
        for item in cluster.objects(resource, selector=place.selector, metadata_only=not whole, page=page):
            yield Found(kind, item["metadata"], item.get("spec"))


def _reads(question: Question, kinds: tuple[str, ...]) -> list[tuple[str, Footprint]]:
    """Each list to read, as a kind and an entry. What an uninstall may leave comes last."""
    places = question.bundle.footprint or ()
    reads = [(kind, place) for kind in kinds for place in places if not place.resource]
    reads += [(place.resource, place) for place in places if place.resource]
    return sorted(reads, key=lambda read: read[0] == _CLAIM or read[1].is_cluster_scoped)


def _without_siblings(found: Iterable[Found], question: Question) -> Iterator[Found]:
    """Leaves out the objects of a subchart's siblings and parents. A claim shows whose it is only by its name label."""
    names_of_siblings = set()
    for one in found:
        name = one.labels.get("app.kubernetes.io/name") or one.labels.get("app")
        if question.settings.in_subchart and names_another_chart(one.labels, *question.chart_names):
            names_of_siblings.add(name)
        elif not (one.kind == _CLAIM and name and name in names_of_siblings):
            yield one
