"""What must last of each object of a release: its immutable fields, its data, and the software that reads the data."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from preflight.footprint import CLAIM
from receipt.objects import WORKLOAD_KINDS
from stack_tools.changes.immutable_fields import immutable_fields
from stack_tools.manifests import CLUSTER_WIDE_KINDS, Image, Manifest, dig, software_in

CRD = "CustomResourceDefinition"
_HOLD_DATA = (CLAIM, "Namespace", CRD)
# The number at the start of a tag. A commit such as 3f2a1b has none, and neither has a date such as 2024.1.5.
_MAJOR = re.compile(r"[vV]?([0-9]{1,3}(?=$|[-._])|[0-9]{4}(?=$|-[A-Za-z]))")


class Name(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


@dataclass(frozen=True)
class Container:
    """One of a workload's main containers. Two are equal if they differ only within a major of their image."""

    name: str
    # With its registry, if the image names one.
    repository: str
    tag: str = field(compare=False)
    major: int | None
    # The name of each claim or claim template that it mounts, with the path.
    mounts: tuple[tuple[str, str], ...]

    @property
    def software(self) -> str:
        return software_in(self.repository)


class Part(NamedTuple):
    """What must last of one object."""

    template: str
    fields: Mapping[str, Any]
    # Helm deletes its data if a later release lacks it.
    loses_data: bool
    # It is a ConfigMap or a Secret whose content cannot change.
    is_frozen: bool
    # It comes from the API server, which has filled in what the chart left out.
    is_live: bool
    # Of a workload: its containers, the claims that it names, and the names of its claim templates.
    containers: tuple[Container, ...]
    claims: tuple[str, ...]
    claim_templates: tuple[str, ...]
    # Of a CRD: its versions, and those that objects may be stored in.
    versions: frozenset[str]
    stored_versions: frozenset[str]

    @property
    def has_claims(self) -> bool:
        """True for a StatefulSet whose claims have its name in theirs."""
        return bool(self.claim_templates)

    @property
    def containers_with_data(self) -> list[Container]:
        """Those that mount a claim. If none shows that it does, the first one stands for the pod."""
        if not (self.claims or self.claim_templates):
            return []
        return [container for container in self.containers if container.mounts] or list(self.containers[:1])


Lasting = Mapping[Name, Part]


def lasting_parts(objects: Iterable[Manifest]) -> Lasting:
    """What must last of these objects. It leaves out hooks, which Helm makes anew and never deletes as dropped."""
    parts = {}
    for found in objects:
        part = _part(found)
        if not found.events and (part.fields or part.loses_data):
            parts[Name(found.kind, "" if found.kind in CLUSTER_WIDE_KINDS else found.namespace, found.name)] = part
    return parts


def _part(found: Manifest) -> Part:
    fields, body = immutable_fields(found), found.body
    if found.kind in ("ConfigMap", "Secret"):
        fields["data"] = _fingerprint(found)
    workload = body.get("spec") if found.kind in WORKLOAD_KINDS and not found.is_custom else None
    templates = tuple(str(dig(one, "metadata", "name")) for one in _items(workload, "volumeClaimTemplates"))
    pod = dig(workload, "template", "spec")
    claims = {
        str(volume.get("name")): str(claim)
        for volume in _items(pod, "volumes")
        if (claim := dig(volume, "persistentVolumeClaim", "claimName"))
    }
    by_volume = claims | {name: name for name in templates}
    deletes_claims = dig(workload, "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    is_kept = str(dig(body, "metadata", "annotations", "helm.sh/resource-policy")).strip().lower() == "keep"
    versions, stored_versions = _versions(body if found.kind == CRD else {})
    return Part(
        found.template,
        fields,
        loses_data=(found.kind in _HOLD_DATA or bool(templates and deletes_claims)) and not is_kept,
        is_frozen=body.get("immutable") is True,
        is_live=bool(dig(body, "metadata", "uid")),
        containers=tuple(_containers(pod, by_volume)),
        claims=tuple(claims.values()),
        claim_templates=templates,
        versions=versions,
        stored_versions=stored_versions,
    )


def _items(value: Any, key: str) -> list[dict[str, Any]]:
    """The mappings in a list. Helm renders a chart that has something else there, too."""
    items = dig(value, key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _containers(pod: Any, claims_by_volume: Mapping[str, str]) -> Iterator[Container]:
    """Files count only for the first container that mounts them. A later one is a sidecar, and does not own them."""
    taken = set()
    for body in _items(pod, "containers"):
        mounts = []
        for mount in _items(body, "volumeMounts"):
            files = str(mount.get("name")), str(mount.get("subPath") or "")
            if files[0] in claims_by_volume and files not in taken:
                taken.add(files)
                mounts.append((claims_by_volume[files[0]], str(mount.get("mountPath")).rstrip("/")))
        repository, tag, _ = Image.parse(str(body.get("image") or ""))
        major = int(found[1]) if (found := _MAJOR.match(tag)) else None
        yield Container(str(body.get("name")), repository, tag, major, tuple(mounts))


def _versions(crd: dict[str, Any]) -> tuple[frozenset[str], frozenset[str]]:
    """A CRD's versions, and those that objects may be stored in. Of a live one, its status says which those are."""
    # Before apiextensions.k8s.io/v1, a CRD could name a single version.
    single = dig(crd, "spec", "version")
    versions = _items(crd.get("spec"), "versions") or ([{"name": single, "storage": True}] if single else [])
    # Generators write a status into the CRDs of a chart, and the API server ignores that one.
    stored = dig(crd, "status", "storedVersions") if dig(crd, "metadata", "uid") else None
    stored = stored or [version.get("name") for version in versions if version.get("storage")]
    return frozenset(str(version.get("name")) for version in versions), frozenset(map(str, stored))


def _fingerprint(found: Manifest) -> str:
    """Stands for the content as the API server would store it, which may be long or secret."""
    content = {}
    for section in ("data", "binaryData", "stringData"):
        entries = found.body.get(section)
        for key, value in entries.items() if isinstance(entries, dict) else ():
            text = "" if value is None else str(value)
            if section == "stringData":
                text = base64.b64encode(text.encode(errors="replace")).decode()
            is_base64 = found.kind == "Secret" or section == "binaryData"
            content[str(key)] = "".join(text.split()) if is_base64 else text
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
