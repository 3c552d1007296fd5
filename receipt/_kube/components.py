"""Reads a component's version from its workload."""

import re
from typing import Any

from receipt._kube.cluster import Cluster, Resource
from receipt._live_checks import Component
from receipt.errors import Unreadable
from receipt.version import Version


def load_workload(cluster: Cluster, component: Component) -> dict[str, Any] | None:
    workload = component.workload
    return cluster.get(Resource("apps/v1", f"{workload.kind.lower()}s", workload.namespace), workload.name)


def mark_of_pod(component: Component, workload: dict[str, Any], pod: dict[str, Any]) -> str | None:
    """The image or the label that holds the version."""
    if component.label:
        return (pod["metadata"].get("labels") or {}).get(component.label)
    containers = pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    name = _container(component, workload)
    return next((entry.get("image", "") for entry in containers if entry["name"] == name), None)


def mark_of_workload(component: Component, workload: dict[str, Any]) -> str:
    """The image or the label that the workload's pods will have, once they are all new."""
    own = mark_of_pod(component, workload, workload) if component.label else None
    if mark := own or mark_of_pod(component, workload, workload["spec"]["template"]):
        return mark
    sought = f"label {component.label}" if component.label else f"container {_container(component, workload)}"
    raise Unreadable(f"{component.workload} has no {sought}.", "Ask the vendor to correct the bundle, or waive this.")


def version_in_mark(component: Component, mark: str) -> Version | None:
    if component.image_pattern:
        found = re.search(component.image_pattern, mark)
        return Version.from_tag(found[1] or "") if found else None
    return label_version(mark) if component.label else image_version(mark)


def image_version(image: str) -> Version | None:
    """The version in an image's tag. A registry's port and a digest have a colon too, and are not the tag."""
    return Version.from_tag(image.partition("@")[0].rpartition("/")[2].partition(":")[2])


def label_version(text: str) -> Version | None:
    """Reads a version, or a chart's name and version. The name may hold digits too."""
    found = re.search(r"(?:^|-)(v?[0-9]+(?:\.[0-9].*)?)$", text)
    return Version.from_tag(found[1] if found else text)


def _container(component: Component, workload: dict[str, Any]) -> str:
    first: str = workload["spec"]["template"]["spec"]["containers"][0]["name"]
    return component.workload.container or first
