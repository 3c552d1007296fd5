"""Looks for an installation: the objects that the bundle's footprint selects, and those of the Helm release itself."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

from preflight.facts import Present
from preflight.request import Request
from receipt.bundle import Footprint
from receipt.errors import NotServed, Unreadable
from receipt.objects import WORKLOAD_KINDS, Manifest, Reader, Resource, annotations_of, labels_of, release_name
from receipt.probes import chart_of, names_another_chart
from receipt.text import suggest

CLAIM = "PersistentVolumeClaim"
_IN_ONE_REQUEST = 0
_MANAGER = "app.kubernetes.io/managed-by"
_INSTANCE = "app.kubernetes.io/instance"


class Found(NamedTuple):
    kind: str
    # Only its metadata, unless the whole object was asked for.
    manifest: Manifest

    @property
    def is_workload(self) -> bool:
        """False for what an uninstall may leave: a claim, or an object with no namespace, such as a CRD."""
        return self.kind != CLAIM and "namespace" in self.manifest["metadata"]

    @property
    def labels(self) -> dict[str, str]:
        return labels_of(self.manifest)

    def __str__(self) -> str:
        metadata = self.manifest["metadata"]
        return f"{self.kind} {'/'.join(filter(None, [metadata.get('namespace'), metadata['name']]))}"


def first_match(reader: Reader, request: Request) -> Present | None:
    """A workload of the footprint, or else a claim. One object is proof, and absence takes every read."""
    errors: list[Unreadable] = []

    def candidates() -> Iterator[Found]:
        # A subchart may have to pass over many of its siblings' objects.
        page = _IN_ONE_REQUEST if request.settings.in_subchart else 1
        for kind, place in _lists(request, (*WORKLOAD_KINDS, CLAIM)):
            try:
                yield from _listed(reader, kind, place, page=page)
            except Unreadable as error:
                errors.append(error)

    if found := next(_without_siblings(candidates(), request), None):
        return Present(str(found), found.is_workload)
    if errors:
        raise Unreadable(str(errors[0]), "\n".join(dict.fromkeys(error.remedy for error in errors)))
    return None


def footprint_workloads(reader: Reader, request: Request, *, whole: bool = False) -> list[Found]:
    """All that the footprint selects, except claims."""
    found: list[Found] = []
    for kind, place in _lists(request, WORKLOAD_KINDS):
        # A release may bring a new resource of the footprint. That matters only to prove that nothing is there.
        with suppress(*[NotServed] if place.resource else []):
            found += _listed(reader, kind, place, whole=whole)
    return list(_without_siblings(found, request))


def workloads(reader: Reader, request: Request, *, whole: bool = False) -> list[Found]:
    """The workloads of the footprint or, if it misses them all, those of the release."""
    found = footprint_workloads(reader, request, whole=whole)
    return found or (list(own_workloads(reader, request, whole=whole)) if request.owns_its_release else [])


def own_release(reader: Reader, request: Request, reads_records: bool) -> Present | None:
    """A workload of the release, or else its deployed revision. Either proves an installation."""
    if workload := next(own_workloads(reader, request), None):
        return Present(str(workload), is_workload=True)
    if reads_records and (record := deployed_record(reader, request)):
        return Present(f"Helm's deployed revision {record.partition('/')[2]}", is_workload=True)
    return None


def own_workloads(reader: Reader, request: Request, *, whole: bool = False) -> Iterator[Found]:
    """The workloads that Helm has marked as this release's or, if a tool only rendered the chart, whose pods say so."""
    namespace, release = request.commands.namespace, request.commands.release

    def may_be_ours(found: Found) -> bool:
        is_rendered = (
            found.labels.get(_MANAGER, "Helm") == "Helm" and "ownerReferences" not in found.manifest["metadata"]
        )
        return is_rendered and _INSTANCE in found.labels and not names_another_chart(found.labels, *request.chart_names)

    kinds_with_no_owner = set()
    for kind in WORKLOAD_KINDS:
        for found in _listed(reader, kind, Footprint(namespace=namespace, selector=""), whole=whole):
            marks = annotations_of(found.manifest)
            owner = marks.get("meta.helm.sh/release-namespace"), marks.get("meta.helm.sh/release-name")
            if owner == (namespace, release):
                yield found
            elif not owner[1] and may_be_ours(found):
                kinds_with_no_owner.add(kind)
    # Argo CD may rewrite a workload's instance label, but not that of its pods.
    with_instance = Footprint(namespace=namespace, selector=_INSTANCE)
    for kind in sorted(kinds_with_no_owner):
        for found in filter(may_be_ours, _listed(reader, kind, with_instance, whole=True)):
            if labels_of(found.manifest["spec"]["template"]).get(_INSTANCE) == release:
                yield found


def deployed_record(reader: Reader, request: Request) -> str | None:
    """Where Helm keeps the deployed revision, such as secrets/3. A hook has no right to look, so its chart tells it."""
    if request.is_rollback:
        return None
    if request.is_from_a_chart:
        return request.deployed or None
    secrets = Resource("v1", "secrets", request.commands.namespace)
    selector = f"owner=helm,name={request.commands.release},status=deployed"
    records = reader.objects(secrets, selector=selector, metadata_only=True)
    return next((f"secrets/{labels_of(record)['version']}" for record in records), None)


def releases_of_the_chart(reader: Reader, request: Request) -> tuple[str, ...]:
    """The releases whose workloads name this chart, each as its flags. It only words a hint, so it may miss some."""
    found = set()
    for namespace, kind in product((request.commands.namespace, None), WORKLOAD_KINDS):
        with suppress(Unreadable):
            for workload in reader.objects(Resource.of_workloads(kind, namespace), metadata_only=True):
                release = release_name(workload)
                if release and chart_of(labels_of(workload)) in request.chart_names:
                    # A chart works out its instance from the release, and a bundle alone does not.
                    instance = "" if request.is_from_a_chart else f" --instance {release}"
                    found.add(f"--release {release}{instance} -n {workload['metadata']['namespace']}")
    return tuple(sorted(found))


def _lists(request: Request, kinds: tuple[str, ...]) -> list[tuple[str, Footprint]]:
    """Each list to read, as a kind and an entry. What an uninstall may leave comes last."""
    places = request.bundle.footprint or ()
    lists = [(kind, place) for kind in kinds for place in places if not place.resource]
    lists += [(place.resource, place) for place in places if place.resource]
    return sorted(lists, key=lambda entry: entry[0] == CLAIM or entry[1].cluster_scoped)


def _listed(
    reader: Reader, kind: str, place: Footprint, *, page: int = _IN_ONE_REQUEST, whole: bool = False
) -> Iterator[Found]:
    api_version = place.api_version or ("v1" if kind == CLAIM else "apps/v1")
    resource = Resource(api_version, place.resource or f"{kind.lower()}s", place.scope)
    query: dict[str, Any] = {"selector": place.selector, "metadata_only": not whole, "page": page}
    try:
        yield from (Found(kind, item) for item in reader.objects(resource, **query))
    except NotServed:
        if not place.resource:
            raise
        # A cluster with no such group has no such objects. The kind may still be there in another version or scope.
        served = reader.served_in_group(resource)
        if same := next((one for one in served if one.plural == resource.plural), None):
            yield from (Found(kind, item) for item in reader.objects(same, **query))
        elif served:
            raise NotServed(
                f"The footprint names {resource.plural}, and the group of {api_version} has no such resource. "
                + suggest(resource.plural, {one.plural for one in served}),
                "Ask the vendor to correct the footprint. If it is right, install that CustomResourceDefinition first.",
            ) from None


def _without_siblings(found: Iterable[Found], request: Request) -> Iterator[Found]:
    """In a subchart, leaves out the objects of other charts. A claim shows whose it is only by its workload's name."""
    names_of_siblings = set()
    for one in found:
        name = one.labels.get("app.kubernetes.io/name") or one.labels.get("app")
        if request.settings.in_subchart and names_another_chart(one.labels, *request.chart_names):
            names_of_siblings.add(name)
        elif not (one.kind == CLAIM and name and name in names_of_siblings):
            yield one
