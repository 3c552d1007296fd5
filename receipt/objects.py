"""Kubernetes objects, and what reads them: a cluster, or a file that was saved from one."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote

Manifest = dict[str, Any]

LABEL_LENGTH = 63
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet")


class Resource(NamedTuple):
    """A kind of object, in one namespace or, with None, in all or none."""

    api_version: str
    plural: str
    namespace: str | None

    @classmethod
    def of_workloads(cls, kind: str, namespace: str | None) -> "Resource":
        return cls("apps/v1", f"{kind.lower()}s", namespace)

    def path(self, name: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{self.namespace}" if self.namespace else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}{'/' if name else ''}{quote(name, safe='')}"

    def rule(self, verbs: list[str], name: str = "") -> str:
        """What to grant, so that a request is no longer forbidden."""
        rule = {"apiGroups": [self.api_version.rpartition("/")[0]], "resources": [self.plural], "verbs": verbs}
        rule |= {"resourceNames": [name]} if name else {}
        where = f"a Role in the namespace {self.namespace}" if self.namespace else "a ClusterRole"
        return f"Bind the account to {where} with this rule:\n  {json.dumps(rule)}"


class Reader(Protocol):
    """Each method raises Unreadable rather than guess."""

    def get(self, resource: Resource, name: str) -> Manifest | None:
        """Reads one object. None only if it is certain that there is no such object."""

    def objects(
        self, resource: Resource, *, selector: str = "", name: str = "", metadata_only: bool = False, page: int = 500
    ) -> Iterator[Manifest]:
        """The objects that match, fetched a page at a time as they are used."""

    def served_in_group(self, resource: Resource) -> list[Resource]:
        """All resources of the same API group, in each version, with the same namespace if they have one."""


def plurals_of(kind: str) -> tuple[str, ...]:
    """The names that the resource of a kind may have, the likeliest first. Only a cluster knows which it is."""
    singular = kind.lower()
    if re.search("[^aeiou]y$", singular):
        likeliest = singular.removesuffix("y") + "ies"
    elif singular.endswith(("s", "x", "ch")):
        likeliest = singular + "es"
    else:
        likeliest = singular + "s"
    return likeliest, singular, f"{singular}s", f"{singular}es", singular.removesuffix("y") + "ies"


def labels_of(manifest: Manifest) -> dict[str, str]:
    return manifest.get("metadata", {}).get("labels") or {}


def annotations_of(manifest: Manifest) -> dict[str, str]:
    return manifest.get("metadata", {}).get("annotations") or {}


def release_name(manifest: Manifest) -> str | None:
    """An object's release, from Helm's annotation or, where a tool only renders the chart, from its labels."""
    labels = labels_of(manifest)
    marked = annotations_of(manifest).get("meta.helm.sh/release-name")
    return marked or labels.get("app.kubernetes.io/instance") or labels.get("release")
