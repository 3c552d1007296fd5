"""Reads which versions of a component are running."""

from typing import Any

from preflight._verdict.facts import Running
from receipt._kube.cluster import Cluster, Resource
from receipt._kube.components import (
    load_workload,
    mark_of_pod,
    mark_of_workload,
    version_in_mark,
)
from receipt._live_checks import Component

_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def running(cluster: Cluster, component: Component) -> Running | None:
    """What its running pods say, since they can lag the template. With no such pod, what the workload says."""
    workload = load_workload(cluster, component)
    if workload is None:
        return None
    selector = _selector(workload["spec"]["selector"])
    pods = cluster.objects(Resource("v1", "pods", component.workload.namespace), selector=selector)
    own_pods = [pod for pod in pods if pod["status"].get("phase") == "Running" and _owns(workload, pod)]
    marks = sorted(filter(None, {mark_of_pod(component, workload, pod) for pod in own_pods}))
    versions = {mark: version_in_mark(component, mark) for mark in marks or [mark_of_workload(component, workload)]}
    unnumbered = tuple(mark for mark, version in versions.items() if not version)
    return Running(tuple(sorted(filter(None, versions.values()))), unnumbered)


def _selector(selector: dict[str, Any]) -> str:
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        terms.append(_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values", []))))
    return ",".join(terms)


def _owns(workload: dict[str, Any], pod: dict[str, Any]) -> bool:
    """A backup Job's pod often carries the same labels. A Deployment's pods belong to its ReplicaSets."""
    kind, name = workload["kind"], workload["metadata"]["name"]
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-{pod['metadata'].get('labels', {}).get('pod-template-hash')}"
    return any((owner["kind"], owner["name"]) == (kind, name) for owner in pod["metadata"].get("ownerReferences", []))
