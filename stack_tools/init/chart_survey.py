"""Works out from a rendered chart how its installations can be found, and where they show their version."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from preflight.footprint import Found
from preflight.legacy import in_workloads
from receipt.errors import BadInput, Unreadable
from receipt.probes import CHART_LABEL, Probe
from receipt.version import Version
from stack_tools import suggestions
from stack_tools.changes.parts import Container, Name, lasting_parts
from stack_tools.helm.charts import version_or_none
from stack_tools.helm.rendering import Rendering, render
from stack_tools.init.custom_resources import Served, served_as
from stack_tools.init.value_trials import Overrides, find_image_tag, find_overrides, identities
from stack_tools.manifests import Manifest, ValuePath, dig

# Words that no chart holds, so that they can be told in what is rendered.
RELEASE, NAMESPACE = "zq7r", "zq7n"
_INSTANCE = "app.kubernetes.io/instance"
_CHART_LABELS = (CHART_LABEL, "chart")
_NAME_LABELS = ("app.kubernetes.io/name", "app", "app.kubernetes.io/part-of")


class ChartMetadata(NamedTuple):
    path: str
    name: str
    version: Version
    app_version: Version | None
    # The content of its values.yaml.
    defaults: Any = None
    # The vendor's choice of the version to judge, "chart" or "app". None leaves it to the survey.
    judge: str | None = None
    # The vendor's answers where the chart does not say: the app's image, and the plural of its custom resource.
    image: str | None = None
    plural: str | None = None
    # The word that stands in place of an appVersion on a main branch, if the app's version is to be judged.
    dev_version: str | None = None

    @property
    def versions(self) -> dict[Version | None, bool]:
        """Each version that may be judged, and whether it is the appVersion."""
        of_the_app = {self.app_version: True} if self.judge != "chart" else {}
        return of_the_app | ({self.version: False} if self.judge != "app" else {})


class _Workload(NamedTuple):
    manifest: Manifest
    # As a bundle spells them, with vars.
    namespaces: list[str]
    labels: dict[str, str]
    selector: dict[str, str]


class _Entry(NamedTuple):
    """One entry of a footprint."""

    namespace: str
    labels: tuple[tuple[str, str], ...]

    def finds(self, workload: _Workload) -> bool:
        return self.namespace in workload.namespaces and set(self.labels) <= workload.labels.items()

    def written(self) -> dict[str, str]:
        selector = {"selector": ",".join(f"{key}={value}" for key, value in self.labels)}
        return selector if self.namespace == "${namespace}" else {"namespace": self.namespace} | selector


@dataclass
class Survey:
    footprint: list[dict[str, Any]] = field(default_factory=list)
    legacy_marker: dict[str, str] | None = None
    # Whether that marker shows the chart's appVersion, which must then be the stack's version.
    by_app_version: bool = False
    # The values that set the tag of the app's image.
    tag_paths: list[ValuePath] = field(default_factory=list)
    digest_paths: list[ValuePath] = field(default_factory=list)
    # For each var of the bundle, its default and the value that sets it.
    variables: dict[str, tuple[str, ValuePath]] = field(default_factory=dict)
    # Advice on the components to declare.
    components: str = ""
    notes: list[str] = field(default_factory=list)


def survey_chart(chart: ChartMetadata, stack: str, values: Sequence[str], *, has_hooks: bool) -> Survey:
    if chart.image and chart.judge == "chart":
        raise BadInput("The gate is to judge the chart's version, which no image shows. Leave out --image.")
    usual = render(chart.path, values, release=RELEASE, namespace=NAMESPACE)
    # Charts spell their names differently in a release that is named after them.
    namesake = render(chart.path, values, release=stack[:53].rstrip("-."), namespace=NAMESPACE)
    overrides = find_overrides(usual)
    workloads = list(_workloads(usual, namesake, overrides))

    survey = Survey()
    footprint = _footprint(workloads, narrow=False)
    # A subchart with no chart label would show its own version as ours, so the second try leaves subcharts out.
    for candidate in (footprint, _footprint([w for w in workloads if not w.manifest.in_subchart], narrow=True)):
        found = [w.manifest for w in workloads if any(entry.finds(w) for entry in candidate)]
        # Where a footprint finds nothing, the gate reads the workloads that Helm has marked.
        if marker := _version_label(chart, found or [w for w in usual.workloads if w.namespace == NAMESPACE]):
            survey.legacy_marker, survey.by_app_version = marker
            footprint = candidate
            break
    else:
        survey.legacy_marker, survey.by_app_version = _version_key(chart, usual, namesake) or (None, False)

    has_own_workload = any(not workload.manifest.in_subchart for workload in workloads)
    custom = None if has_own_workload or not has_hooks else _custom_resource(usual, namesake)
    if custom and not survey.legacy_marker:
        survey.legacy_marker, survey.by_app_version = _version_label(chart, [custom.manifest]) or (None, False)

    if (
        chart.app_version
        and chart.judge != "chart"
        and (tag := find_image_tag(usual, chart.defaults, chart.app_version, chart.image))
    ):
        # A label would show the appVersion, and not a tag that the customer has set.
        survey.legacy_marker, survey.by_app_version = {"image": tag.pattern}, True
        survey.tag_paths, survey.digest_paths = tag.paths, tag.digest_paths
    survey.by_app_version |= chart.judge == "app"

    if not (footprint or custom):
        footprint = [_Entry("${namespace}", ((_INSTANCE, "${release}"),))]
        survey.notes.append("No workload has a label that tells it apart, so the footprint is a guess. Correct it.")
    survey.footprint = [entry.written() for entry in footprint]
    if custom:
        served = served_as(custom.manifest, usual, chart.plural)
        survey.footprint.append(_custom_entry(custom, served))
        if chart.plural:
            survey.notes.append(f"Check in the footprint whether {served.plural} are clusterScoped.")
    elif chart.plural:
        raise BadInput("The footprint needs no custom resource. Leave out --plural.")
    if not all("${release}" in entry["selector"] for entry in survey.footprint):
        survey.notes.append("The footprint does not name the release, so it also finds others in the same namespace.")
    for path, default in overrides.defaults.items():
        if any(entry.namespace == f"${{{_var_name(path)}}}" for entry in footprint):
            survey.variables[_var_name(path)] = _with_vars(default), path
    if has_hooks and (
        stateful := _stateful_software(usual, chart.app_version if survey.by_app_version else chart.version)
    ):
        advice = suggestions.components(stateful, RELEASE, NAMESPACE, namesake)
        survey.components = f"Some images keep data in a claim. To have the gate judge them, add {advice}"
    return survey


def _stateful_software(usual: Rendering, own_version: Version | None) -> list[tuple[Name, Container]]:
    """The containers that mount a claim, and have a version other than the one that the gate judges."""
    return [
        (name, container)
        for name, part in lasting_parts(usual.workloads).items()
        for container in part.containers_with_data
        if container.major is not None and Version.from_tag(container.tag) != (own_version and own_version.core)
    ]


def _custom_resource(usual: Rendering, namesake: Rendering) -> _Workload | None:
    """The custom resource that best stands for a chart with no workload: one that runs pods, if there is one."""
    own = [found for found in usual.objects if found.is_custom and not (found.events or found.in_subchart)]
    twins = identities(list(namesake.objects))
    for identity, manifest in sorted(identities(own).items(), key=lambda entry: not entry[1].containers):
        labels = _stable_labels(manifest.labels, twins.get(identity, manifest).labels, namesake.release)
        if _identifying_labels(labels, {}, narrow=False):
            return _Workload(manifest, [_with_vars(manifest.namespace)], labels, {})
    return None


def _custom_entry(custom: _Workload, served: Served) -> dict[str, Any]:
    entry: dict[str, Any] = {"apiVersion": custom.manifest.body["apiVersion"], "resource": served.plural}
    labels = _identifying_labels(custom.labels, {}, narrow=False)
    if served.is_cluster_scoped:
        return entry | {"clusterScoped": True} | _Entry("${namespace}", labels).written()
    return entry | _Entry(custom.namespaces[0], labels).written()


def _with_vars(text: str) -> str:
    return text.replace(RELEASE, "${release}").replace(NAMESPACE, "${namespace}")


def _var_name(path: ValuePath) -> str:
    name = re.sub(r"[^-\w]|^(?=\d)", "_", "-".join(path))
    return "workloadNamespace" if name == "namespace" else name


def _workloads(usual: Rendering, namesake: Rendering, overrides: Overrides) -> Iterator[_Workload]:
    twins = identities(namesake.workloads)
    for identity, manifest in identities(usual.workloads).items():
        twin = twins.get(identity, manifest)
        release = RELEASE if twin is manifest else namesake.release
        labels = _stable_labels(manifest.labels, twin.labels, release)
        selector = _stable_labels(_selector(manifest), _selector(twin), release)
        namespaces = [f"${{{_var_name(path)}}}" for path in overrides.movers.get(identity, [])]
        yield _Workload(manifest, namespaces or [_with_vars(manifest.namespace)], labels, selector)


def _selector(workload: Manifest) -> dict[str, str]:
    return {key: str(value) for key, value in (dig(workload.body, "spec", "selector", "matchLabels") or {}).items()}


def _stable_labels(labels: dict[str, str], twin: dict[str, str], release: str) -> dict[str, str]:
    """The labels that a bundle can write for a release of any name."""
    return {key: _with_vars(value) for key, value in labels.items() if value.replace(RELEASE, release) == twin.get(key)}


def _footprint(workloads: list[_Workload], *, narrow: bool) -> list[_Entry]:
    entries = []
    for workload in workloads:
        label_sets = [workload.labels]
        # Its volume claims outlive an uninstall, and have only the labels of its selector.
        if dig(workload.manifest.body, "spec", "volumeClaimTemplates"):
            label_sets.append(workload.selector)
        for labels in label_sets:
            if chosen := _identifying_labels(labels, workload.selector, narrow):
                entries += [_Entry(namespace, chosen) for namespace in workload.namespaces]
    of_release = [entry for entry in entries if "${release}" in entry.written()["selector"]]
    covered = {entry.namespace for entry in of_release}
    return list(dict.fromkeys(of_release + [entry for entry in entries if entry.namespace not in covered]))


def _identifying_labels(labels: dict[str, str], selector: dict[str, str], narrow: bool) -> tuple[tuple[str, str], ...]:
    """The fewest labels that find the release. A selector's come first, since old releases had those too."""
    of_release = [key for key, value in labels.items() if "${release}" in value]
    of_release.sort(key=lambda key: (key not in selector, labels[key] != "${release}", key != _INSTANCE))
    names = [key for key in (*_NAME_LABELS, *selector) if key in labels and key not in of_release]
    keys = of_release[:1] + (names[:1] if narrow or not of_release else [])
    return tuple((key, labels[key]) for key in keys)


def _version_label(chart: ChartMetadata, workloads: list[Manifest]) -> tuple[dict[str, str], bool] | None:
    """A label in which the gate would read exactly this release's version, and whether that is the appVersion."""
    found = [
        Found(w.kind, {"metadata": {"namespace": w.namespace, "name": w.name, "labels": w.labels}}) for w in workloads
    ]
    counts = Counter(key for workload in workloads if not workload.in_subchart for key in workload.labels)
    for label in [*_CHART_LABELS, *(key for key, _ in counts.most_common() if "version" in key.lower())]:
        with suppress(Unreadable):
            shown = set(in_workloads(found, Probe(label=label), (chart.name,)))
            if label not in _CHART_LABELS and shown == {chart.app_version} and chart.judge != "chart":
                return {"label": label}, True
            if shown == {chart.version} and chart.judge != "app":
                return {"label": label}, False
    return None


def _version_key(chart: ChartMetadata, usual: Rendering, namesake: Rendering) -> tuple[dict[str, str], bool] | None:
    """A ConfigMap's key that holds this release's version, and whether that is the appVersion."""
    names = {found.name for found in namesake.objects if found.kind == "ConfigMap"}
    for found in usual.objects:
        is_own = found.kind == "ConfigMap" and not (found.in_subchart or found.events) and found.namespace == NAMESPACE
        if not is_own or found.name.replace(RELEASE, namesake.release) not in names:
            continue
        for key, value in (found.body.get("data") or {}).items():
            shown = version_or_none(value) if "version" in str(key).lower() else None
            if shown and shown in chart.versions:
                is_app_version = chart.versions[shown] or (
                    not chart.judge and shown == chart.app_version and "app" in key.lower()
                )
                return {"configMap": _with_vars(found.name), "key": key}, is_app_version
    return None
