"""The objects of a release, and trees of values."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

from receipt.objects import Resource, plurals_of

ValuePath = tuple[str, ...]

# The kinds with no namespace that charts commonly have.
CLUSTER_WIDE_KINDS = (
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PersistentVolume",
    "PriorityClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
)


class Manifest(NamedTuple):
    """One rendered object."""

    # Its file within the chart, such as templates/web.yaml or charts/db/templates/server.yaml.
    template: str
    body: dict[str, Any]
    # The release's, if the object names none.
    namespace: str

    @property
    def kind(self) -> str:
        return str(self.body.get("kind"))

    @property
    def name(self) -> str:
        return str(dig(self.body, "metadata", "name"))

    @property
    def group(self) -> str:
        return group_of(self.body.get("apiVersion"))

    @property
    def resource(self) -> Resource:
        """Where a cluster would keep it. The plural is right for the kinds of Kubernetes itself."""
        namespace = None if self.kind in CLUSTER_WIDE_KINDS else self.namespace
        return Resource(str(self.body.get("apiVersion")), plurals_of(self.kind)[0], namespace)

    @property
    def labels(self) -> dict[str, str]:
        return {str(key): str(value) for key, value in (dig(self.body, "metadata", "labels") or {}).items()}

    @property
    def events(self) -> list[str]:
        """The events at which Helm runs it. Empty unless it is a hook."""
        return re.findall(r"[\w-]+", str(dig(self.body, "metadata", "annotations", "helm.sh/hook") or "").lower())

    @property
    def containers(self) -> list[Any]:
        return dig(self.body, "spec", "template", "spec", "containers") or []

    @property
    def is_custom(self) -> bool:
        """True for a custom resource, and for a CustomResourceDefinition."""
        return self.kind == "CustomResourceDefinition" or ("." in self.group and not self.group.endswith(".k8s.io"))

    @property
    def in_subchart(self) -> bool:
        return self.template.startswith("charts/")

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


class Image(NamedTuple):
    """A container's image. A part that it does not name is empty."""

    # With its registry, if it names one.
    repository: str
    tag: str
    digest: str

    @classmethod
    def parse(cls, text: str) -> "Image":
        name, _, digest = text.partition("@")
        # A registry's port has a colon too, and is not the tag.
        tag = name.rpartition("/")[2].partition(":")[2]
        return cls(name.removesuffix(f":{tag}"), tag, digest)


def software_in(repository: str) -> str:
    """The last part of an image's repository, which stays the same in a mirror."""
    return repository.rpartition("/")[2]


def group_of(api_version: object) -> str:
    return str(api_version or "").rpartition("/")[0]


def dig(value: Any, *keys: str) -> Any:
    """The value at a path of keys. None where a key is missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def tag_paths(values: Any, above: ValuePath = ()) -> Iterator[ValuePath]:
    """The values that may set an image's tag. A chart often has `image.tag` only in a comment."""
    if not isinstance(values, dict):
        return
    if "tag" in values or above[-1:] == ("image",):
        yield (*above, "tag")
    if "imageTag" in values:
        yield (*above, "imageTag")
    for key, child in values.items():
        yield from tag_paths(child, (*above, str(key)))


def with_value(values: dict[str, Any], path: Sequence[str], value: Any) -> Any:
    """The values, with one more set at a path of keys."""
    for key in reversed(path):
        value = {key: value}
    return merged(values, value)


def all_merged(layers: Iterable[Any]) -> dict[str, Any]:
    """Layers of values laid over each other, the weakest first."""
    return reduce(merged, filter(None, layers), {})


def merged(weak: Any, strong: Any) -> Any:
    """One tree of values laid over another."""
    if isinstance(weak, dict) and isinstance(strong, dict):
        return weak | {key: merged(weak.get(key), value) for key, value in strong.items()}
    return strong
