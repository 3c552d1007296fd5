"""Reads the live versions of a stack's members."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from receipt.changes.completion import Seen, Sighting, pinned_of
from receipt.errors import Unreadable, fact
from receipt.live_checks import Member
from receipt.names import check_name, check_namespace
from receipt.objects import (
    LABEL_LENGTH,
    WORKLOAD_KINDS,
    Manifest,
    Reader,
    Resource,
    annotations_of,
    labels_of,
    release_name,
)
from receipt.probes import Probe, chart_of, read_helm_record
from receipt.settings import Settings

K = TypeVar("K")
T = TypeVar("T")

_SIDE_BY_SIDE = 4


def read_members(
    reader: Reader,
    members: tuple[Member, ...],
    settings: Settings,
    *,
    with_status: bool = False,
) -> Seen:
    """Reads each member's live version and, `with_status`, whether its workloads are rolled out.

    The settings hold the revisions that the chart found. A member that needs them and has none is not read.
    """
    records = settings.helm_records
    by_label = [member for member in members if member.verify == "label"]
    lists = {
        (m.namespace, kind): partial(_workloads, reader, m.namespace, kind, with_status)
        for m in by_label
        for kind in WORKLOAD_KINDS
    }
    workloads = _all_at_once(lists)
    by_helm = [member for member in members if member.verify == "helm" and member.key in records]
    seen = _all_at_once({m.key: partial(_from_records, reader, m, records[m.key]) for m in by_helm})
    for member in by_label:
        found = _from_labels(member, {kind: workloads[member.namespace, kind] for kind in WORKLOAD_KINDS})
        if isinstance(found, tuple) and (revision := settings.failed_releases.get(member.key)):
            # The label is written before the hooks that follow it, so it does not show that one of them has failed.
            found = tuple(one._replace(where=f"revision {revision}", status="failed") for one in found)
        seen[member.key] = found
    return seen


def workloads_of(reader: Reader, namespaces: Iterable[str]) -> Iterator[tuple[tuple[str, str], str, dict[str, Any]]]:
    """Each workload's release, as its namespace and name, then its kind and its metadata."""
    for namespace in namespaces:
        for kind in WORKLOAD_KINDS:
            for workload in _workloads(reader, namespace, kind):
                home = annotations_of(workload).get("meta.helm.sh/release-namespace", namespace)
                yield (home, release_name(workload) or ""), kind, workload["metadata"]


def _all_at_once(reads: Mapping[K, Callable[[], T]]) -> dict[K, T | Unreadable]:
    if not reads:
        return {}
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        return dict(zip(reads, pool.map(fact, reads.values()), strict=True))


def _workloads(reader: Reader, namespace: str, kind: str, with_status: bool = False) -> list[dict[str, Any]]:
    """The metadata of workloads. It skips an operator's, which may carry their owner's labels and change later."""
    found = reader.objects(Resource.of_workloads(kind, namespace), metadata_only=not with_status)
    return [item for item in found if not item["metadata"].get("ownerReferences")]


def _from_labels(
    member: Member, workloads: Mapping[str, list[dict[str, Any]] | Unreadable]
) -> tuple[Sighting, ...] | Unreadable:
    sightings: list[Sighting] = []
    for kind, found in workloads.items():
        if isinstance(found, Unreadable):
            return found
        for workload in found:
            if release_name(workload) == member.name:
                shown = _in_label(member, f"{kind} {workload['metadata']['name']}", workload)
                sightings += [one._replace(is_ready=_is_ready(workload)) for one in shown]
    return tuple(sightings)


def _is_ready(workload: dict[str, Any]) -> bool:
    """True if all its pods are ready and it is not stuck between two templates, or if that was not read."""
    status = workload.get("status", {})
    wanted = workload.get("spec", {}).get("replicas", status.get("desiredNumberScheduled", 0))
    ready = status.get("readyReplicas", status.get("numberReady", 0))
    return bool(ready >= wanted and not status.get("unavailableReplicas"))


def _in_label(member: Member, where: str, workload: Manifest) -> Iterator[Sighting]:
    label = pinned_of(member).label
    for reading in Probe(label=member.label).readings(workload):
        if _is_cut_short(reading.text, member):
            yield Sighting(where, member.chart, member.version, label)
        elif reading.release:
            yield Sighting(where, reading.chart or chart_of(labels_of(workload)), reading.release, label)


def _is_cut_short(value: str, member: Member) -> bool:
    """True for the member's own label, cut to fit. With less than its x.y.z left, it would match other versions too."""
    is_full = len(value) >= LABEL_LENGTH - 1
    has_numbers = value.startswith(f"{member.chart}-{member.version.core}")
    return is_full and has_numbers and f"{member.chart}-{member.version}".startswith(value)


def _from_records(reader: Reader, member: Member, revisions: tuple[str, ...] | None) -> tuple[Sighting, ...]:
    if revisions is None:
        raise Unreadable(
            f"The chart was rendered with no cluster, as Argo CD does, so Helm's records of {member.key} are unknown.",
            "Install it with helm, helmfile or Flux, or ask the vendor for a bundle with 'verify: label'.",
        )
    records = {revision: read_helm_record(reader, member.namespace, member.name, revision) for revision in revisions}
    return tuple(
        Sighting(f"revision {revision}", record.chart, record.version, None, record.status)
        for revision, record in records.items()
        if record.status != "uninstalled"
    )


def unsettled_releases(reader: Reader, keys: Iterable[str]) -> dict[str, str]:
    """Says of each release whose newest revision is not deployed what it is. It reads only the labels of records."""
    found = {}
    for key in keys:
        namespace, _, name = key.partition("/")
        with suppress(Unreadable, ValueError):
            resource = Resource("v1", "secrets", check_namespace(namespace))
            records = reader.objects(resource, selector=f"owner=helm,name={check_name(name)}", metadata_only=True)
            newest = max(
                (record["metadata"]["labels"] for record in records), key=lambda labels: int(labels["version"])
            )
            if newest["status"] != "deployed":
                found[key] = f"has revision {newest['version']} in the state {newest['status']}"
    return found
