"""Reads the version from where releases that know nothing of the gate already record it."""

from collections.abc import Iterable
from typing import Any

from preflight._read import footprint
from preflight._read.footprint import Found
from preflight._verdict.facts import Facts, Question
from receipt._kube.cluster import Cluster, Resource
from receipt._parse.labels import names_another_chart, version_in_label
from receipt.bundle import LegacyField, LegacyMarker
from receipt.errors import Unreadable
from receipt.version import Version

_CORRECT_IT = "Set it to the installed version, or ask your vendor."


def read_legacy_marker(question: Question, facts: Facts, cluster: Cluster) -> list[Version]:
    """Gives every version that the bundle's `legacyMarker` shows. Raises Unreadable."""
    source = question.bundle.legacy_marker
    if isinstance(source, LegacyMarker | LegacyField):
        return _from_object(cluster, source)
    if not (source and facts.has_workloads):
        return []
    found = list(footprint.workloads(cluster, question.bundle.footprint or ()))
    chart = question.chart or question.bundle.stack
    return from_labels(found or footprint.own_workloads(cluster, question, facts), source.label, chart)


def from_labels(workloads: Iterable[Found], label: str, chart: str) -> list[Version]:
    versions = []
    for workload in workloads:
        labels = workload.metadata.get("labels") or {}
        if label not in labels or names_another_chart(labels, chart):
            continue
        if not (version := version_in_label(labels[label], chart)):
            raise Unreadable(
                f"The label {label} of {workload} is {labels[label]!r}, which is no version of {chart}.",
                _CORRECT_IT,
            )
        versions.append(version)
    return versions


def _from_object(cluster: Cluster, marker: LegacyMarker | LegacyField) -> list[Version]:
    if isinstance(marker, LegacyMarker):
        found = cluster.get(Resource("v1", "configmaps", marker.namespace), marker.config_map)
        path, where = ["data", marker.key], f"The key {marker.key} of ConfigMap {marker.namespace}/{marker.config_map}"
    else:
        found = cluster.get(Resource(marker.api_version, marker.resource, marker.namespace), marker.object_name)
        path, where = marker.field.split("."), f"The field {marker.field} of {marker.resource} {marker.object_name}"
    value: Any = found
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    if value is None:
        return []
    try:
        return [Version.parse(value if isinstance(value, str) else f"({type(value).__name__})")]
    except ValueError as error:
        raise Unreadable(f"{where}: {error}", _CORRECT_IT) from None
