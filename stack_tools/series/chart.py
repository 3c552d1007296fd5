"""What the tools need to know of a rendered chart. The rest is not kept, since a series may have thousands."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from preflight.footprint import CLAIM
from preflight.label_selectors import matches
from receipt.bundle import Footprint
from receipt.document import Document, parse_document
from receipt.errors import BadInput
from receipt.live_checks import Component, Health
from receipt.objects import WORKLOAD_KINDS, plurals_of
from receipt.version import Version
from stack_tools.changes.parts import Lasting, lasting_parts
from stack_tools.helm.charts import chart_files, read_source, release_name_for, version_in, version_or_none
from stack_tools.helm.hooks import Hook
from stack_tools.helm.rendering import NotRendered, Rendering, has_helm
from stack_tools.manifests import Manifest, dig, group_of, merged
from stack_tools.problems import Gap, not_rendered
from stack_tools.series.customer import Customer
from stack_tools.series.reporters import Reporter, grants_rights_to_report, reporters_in

# No other values would cure these: the library's own complaints, and a template that is not one.
_BROKEN = re.compile(r"^parse error|: upgrade-gate(:|\.v1\.)")
_LONGEST_VERSION = 250
# Helm adds this label as it applies an object.
_HELMS_LABEL = {"app.kubernetes.io/managed-by": "Helm"}


class Chart(NamedTuple):
    path: str
    version: Version
    app_version: Version | None
    release: str
    namespace: str | None
    # The gate, or else the writer.
    hook: Hook | None
    hook_template: str
    writer: Hook | None
    has_gated_subchart: bool
    # Workloads, volume claims, ConfigMaps and custom resources, each with little more than its name and labels.
    objects: tuple[Manifest, ...]
    # Every object that is no hook, with only its kind, name and labels.
    inventory: tuple[Manifest, ...]
    reporters: frozenset[Reporter]
    has_other_reporters: bool
    lasting: Lasting
    # Those of all its pods, but for the library's hooks.
    images: frozenset[str]
    customer: Customer

    @property
    def has_gate(self) -> bool:
        return self.hook is not None and self.hook.is_gate

    @property
    def stack_version(self) -> Version | None:
        """The version that the chart gives its hooks. None if it has none, or leaves the version to the bundle."""
        return self.hook.options.stack_version if self.hook else None

    @property
    def judges_app_version(self) -> bool:
        """True if its hooks are given the appVersion or a tag."""
        if self.hook and self.hook.options.judges == "app":
            return True
        # Not every release of the library says so.
        return self.stack_version not in (None, self.version) and self.stack_version == self.app_version

    @property
    def workloads(self) -> list[Manifest]:
        return [found for found in self.objects if found.kind in WORKLOAD_KINDS]

    @property
    def is_part_of_a_stack(self) -> bool:
        """True if other releases hold the workloads, the gate or the writer."""
        if self.writer:
            return self.writer.options.marker == ""
        return self.has_gate or not self.workloads

    def is_in_namespace(self, found: Manifest, namespace: str) -> bool:
        """Whether an object is in a namespace. If the release's is not known, any name in a bundle may mean it."""
        return found.namespace == namespace or (self.namespace is None and found.namespace == "default")

    def find(self, kind: str, namespace: str, name: str) -> Manifest | None:
        named = (found for found in self.objects if (found.kind, found.name) == (kind, name))
        return next((found for found in named if self.is_in_namespace(found, namespace)), None)

    def place_of(self, component: Component) -> Manifest | None:
        """The workload, or the other object, in which the gate would read a component's version."""
        probe = component.version_from
        if workload := component.workload:
            return self.find(workload.kind, workload.namespace, workload.name)
        if probe.config_map:
            return self.find("ConfigMap", probe.namespace, probe.config_map)
        for found in (*self.objects, *self.inventory):
            is_named = found.name == probe.object_name
            is_in_group = found.group == group_of(probe.api_version)
            # Only a cluster knows the plural of a custom resource.
            is_of_kind = is_in_group and (found.is_custom or probe.resource in plurals_of(found.kind))
            if is_named and is_of_kind and (probe.cluster_scoped or self.is_in_namespace(found, probe.namespace)):
                return found
        return None

    def labelled(self, selector: str) -> list[Manifest]:
        """The workloads and claims that a selector matches, in any namespace."""
        return [found for found in self.objects if found.kind != "ConfigMap" and matches(selector, found.labels)]

    def matching(self, footprint: Sequence[Footprint]) -> list[Manifest]:
        return [
            found
            for entry in footprint
            for found in self.labelled(entry.selector)
            if found.group == group_of(entry.api_version)
            and (entry.cluster_scoped or self.is_in_namespace(found, entry.namespace))
        ]

    def chosen_by(self, check: Health) -> list[Manifest]:
        """The objects that a health check would look at."""
        return [
            found
            for found in self.inventory
            if check.resource in plurals_of(found.kind)
            and found.group == group_of(check.api_version)
            and (check.cluster_scoped or self.is_in_namespace(found, check.namespace))
            and check.object_name in ("", found.name)
            and (not check.selector or matches(check.selector, found.labels))
        ]

    def locate(self, template: str, words: str) -> tuple[str, int | None]:
        """A template's path, and its first line with some words. A packaged subchart gives no line."""
        lines = chart_files(self.path, template.__eq__).get(template, b"").decode(errors="replace").splitlines()
        number = next((number for number, line in enumerate(lines, 1) if words in line), 1 if lines else None)
        return f"{self.path.rstrip('/')}/{template}", number

    def bundle_document(self) -> Document | None:
        """The bundle that the hook is given, under the name of the chart's file that holds it."""
        if not self.hook:
            return read_source(self.path).document
        text, folder = self.hook.bundle_text.encode(), self.path.rstrip("/")
        given = parse_document(text, f"{folder}/{self.hook_template} (its bundle)")
        for wanted in ("bundle.yaml".__eq__, _may_be_a_bundle):
            for name, content in chart_files(self.path, wanted).items():
                # The library encodes a file that an annotation cannot hold.
                if content.strip() == text.strip() or (text.startswith(b"!!binary") and b"\0" in content):
                    return replace(given, source=f"{folder}/{name}")
        return Document(f"{folder}/{self.hook_template}", given.value)


def _may_be_a_bundle(name: str) -> bool:
    return name.endswith((".yaml", ".yml", ".json")) and not name.startswith(("templates/", "charts/", "crds/"))


def read_chart(path: str, customer: Customer) -> Chart | Gap:
    """Renders a chart, or says why it cannot. Missing values or dependencies are an error only with --values."""
    about = parse_document(chart_files(path, "Chart.yaml".__eq__).get("Chart.yaml", b""), f"{path}/Chart.yaml")
    if about.value is None:
        return Gap("what the chart renders", "It has no Chart.yaml.")
    if not has_helm():
        if customer.needs_helm:
            raise BadInput(
                "Flags such as --values are for Helm, which is not on the PATH. Install it, or leave them out."
            )
        return not_rendered("Put helm on the PATH.")
    name = str(dig(about.value, "name"))
    version = version_in(about)
    release = customer.release or release_name_for(name)
    customer = customer._replace(release=release)
    try:
        rendering = customer.render(path, version)
    except NotRendered as error:
        read_source(path)  # It says more of a bad bundle than Helm does.
        if customer.values_of(version) or _BROKEN.search(error.cause):
            raise
        is_for_other_clusters = "requires kubeVersion" in error.cause
        advice = "Pass --kube-version." if is_for_other_clusters else "Pass --values, or build its dependencies."
        return not_rendered(f"{advice} Helm says: {error.cause}")
    hooks = _own_hooks(rendering)
    job, hook = max(hooks, key=lambda entry: entry[1].is_gate, default=(None, None))
    return Chart(
        path,
        version,
        version_or_none(dig(about.value, "appVersion")),
        release,
        customer.namespace,
        hook,
        job.template if job else "",
        writer=next((hook for _, hook in hooks if hook.records), None),
        has_gated_subchart=len(hooks) < len(rendering.hooks),
        objects=tuple(small for found in rendering.objects if not found.events for small in _essentials(found)),
        inventory=tuple(_as_listed(found) for found in rendering.objects if not found.events),
        reporters=frozenset(reporter for found in rendering.objects for reporter in reporters_in(found)),
        has_other_reporters=any(map(grants_rights_to_report, rendering.objects)),
        lasting=lasting_parts(rendering.objects),
        images=_images(rendering),
        customer=customer,
    )


def _own_hooks(rendering: Rendering) -> list[tuple[Manifest, Hook]]:
    """The chart's own hooks. A subchart's count only if they are given the stack of the chart's own bundle."""
    hooks = rendering.hooks
    own = [(job, hook) for job, hook in hooks if not job.in_subchart]
    if own or not hooks or not (document := read_source(rendering.chart).document):
        return own
    stack = dig(document.value, "stack")
    return [(job, hook) for job, hook in hooks if hook.stack == stack]


def _images(rendering: Rendering) -> frozenset[str]:
    ours = {job.template for job, _ in rendering.hooks}
    specs = (found.body.get("spec") for found in rendering.objects if found.template not in ours or not found.events)
    # A Pod, a workload or a Job, and a CronJob.
    paths = ((), ("template", "spec"), ("jobTemplate", "spec", "template", "spec"))
    lists = (dig(spec, *path, key) for spec in specs for path in paths for key in ("containers", "initContainers"))
    return frozenset(str(dig(one, "image")) for found in lists if isinstance(found, list) for one in found)


def _short_fields(value: Any) -> Any:
    """The fields of an object that could hold a version."""
    if isinstance(value, dict):
        return {key: _short_fields(item) for key, item in value.items() if not isinstance(item, list)}
    return value[:_LONGEST_VERSION] if isinstance(value, str) else value


def _reduced(found: Manifest, kind: str, labels: dict[str, str], **more: object) -> Manifest:
    """Gives an object with the same name and namespace, and only these fields beside them."""
    metadata = {"name": found.name, "namespace": found.namespace, "labels": labels}
    return found._replace(body={"kind": kind, "metadata": metadata, **more})


def _as_listed(found: Manifest) -> Manifest:
    return _reduced(found, found.kind, found.labels | _HELMS_LABEL, apiVersion=found.body.get("apiVersion"))


def _essentials(found: Manifest) -> Iterator[Manifest]:
    labels = found.labels | _HELMS_LABEL
    template = dig(found.body, "spec", "template")
    containers = {
        key: [{"name": dig(one, "name"), "image": str(dig(one, "image"))} for one in dig(template, "spec", key) or []]
        for key in ("containers", "initContainers")
    }
    pod = {"spec": {"template": {"metadata": {"labels": dig(template, "metadata", "labels")}, "spec": containers}}}
    if found.kind in (*WORKLOAD_KINDS, CLAIM):
        yield _reduced(found, found.kind, labels, **pod)
    elif found.is_custom:
        fields = merged({"spec": _short_fields(found.body.get("spec"))}, pod)
        yield _reduced(found, found.kind, labels, apiVersion=found.body["apiVersion"], **fields)
    if found.kind == "StatefulSet":
        for claim in dig(found.body, "spec", "volumeClaimTemplates") or []:
            selected = dig(found.body, "spec", "selector", "matchLabels") or {}
            yield _reduced(found, CLAIM, (dig(claim, "metadata", "labels") or {}) | selected)
    if found.kind == "ConfigMap" and isinstance(data := found.body.get("data") or {}, dict):
        yield _reduced(found, found.kind, {}, data={key: str(text)[:_LONGEST_VERSION] for key, text in data.items()})
