"""Looks for an installation in the cluster: the objects that the bundle's footprint selects."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from preflight._verdict.facts import Question
from receipt._kube.cluster import Cluster, Resource
from receipt.bundle import WORKLOAD_KINDS, Footprint
from receipt.errors import NotServed, Unreadable

CLAIM = "PersistentVolumeClaim"
_IN_ONE_REQUEST = 0


class Found(NamedTuple):
    kind: str
    metadata: dict[str, Any]
    # None unless the whole object was read.
    spec: dict[str, Any] | None = None

    @property
    def is_workload(self) -> bool:
        """False for what an uninstall may leave: a claim, or an object with no namespace, such as a CRD."""
        return self.kind != CLAIM and "namespace" in self.metadata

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
        for kind, place in reads_for(question, (*WORKLOAD_KINDS, CLAIM)):
            try:
                yield from listed(cluster, kind, place, page=page)
            except Unreadable as error:
                errors.append(error)

    found = next(without_foreign(candidates(), question), None)
    if errors and not found:
        raise Unreadable(str(errors[0]), "\n".join(dict.fromkeys(error.remedy for error in errors)))
    return found


def listed(
    cluster: Cluster, kind: str, place: Footprint, *, page: int = _IN_ONE_REQUEST, whole: bool = False
) -> Iterator[Found]:
    api_version = place.api_version or ("v1" if kind == CLAIM else "apps/v1")
    namespace = None if place.is_cluster_scoped else place.namespace
    resource = Resource(api_version, place.resource or f"{kind.lower()}s", namespace)
    # A cluster with no such CRD has no such objects.
    with suppress(*[NotServed] if place.resource else []):
        for item in cluster.objects(resource, selector=place.selector, metadata_only=not whole, page=page):
            yield Found(kind, item["metadata"], item.get("spec"))


def reads_for(question: Question, kinds: tuple[str, ...]) -> list[tuple[str, Footprint]]:
    """Each list to read, as a kind and an entry. What an uninstall may leave comes last."""
    places = question.bundle.footprint or ()
    reads = [(kind, place) for kind in kinds for place in places if not place.resource]
    reads += [(place.resource, place) for place in places if place.resource]
    return sorted(reads, key=lambda read: read[0] == CLAIM or read[1].is_cluster_scoped)


def without_foreign(found: Iterator[Found], question: Question) -> Iterator[Found]:
    if not question.settings.in_subchart:
        return found
    from preflight._read.subchart import without_siblings

    return without_siblings(found, question.chart_names)
