"""Charts that use the library, as a vendor's would."""

import json
import secrets
import shutil

import yaml

from tests.harness import tools
from tests.harness.kube import workload

LIBRARY = tools.ROOT / "chart-snippets/upgrade-gate"
GUARD = '{{ include "upgrade-gate.v1.guard" . }}'
# Put before an include, this silences the precheck, so that the gate gives every verdict.
SILENCE = """{{- $silence := dict "dryRunOfRevision" (toString .Release.Revision) -}}
{{- $_ := set .Values "upgradeGate" (merge $silence (.Values.upgradeGate | default dict)) -}}
"""
SILENCED_GUARD = SILENCE + GUARD
# What a chart with version 0.3.0 of the library, or an earlier one, may include.
OLD_HOOKS = '{{ include "upgrade-gate.v1.hooks" . }}'
PRECHECK = '{{ include "upgrade-gate.v1.precheck" . }}'
WRITER = '{{ include "upgrade-gate.v1.writer" . }}'
BUNDLE = {
    "stack": "acme",
    "policy": {"receiptsSince": "1.1.0"},
    "footprint": [{"selector": "app.kubernetes.io/instance=${release}"}],
}


class Charts:
    def __init__(self, folder):
        self.folder = folder
        self.include = GUARD

    def checkout(self, example):
        """A copy of an example, beside the charts that it names, so that Helm leaves nothing in the real one."""
        if not (copy := self.folder / "examples" / example).exists():
            built = shutil.ignore_patterns("charts", "Chart.lock")
            for part in (f"examples/{example}", "chart-snippets"):
                shutil.copytree(tools.ROOT / part, self.folder / part, ignore=built, dirs_exist_ok=True)
        return copy

    def ready_made(self, name):
        self.checkout("stack")
        tools.call(tools.helm(), "dependency", "update", chart := self.folder / "chart-snippets" / name)
        return chart

    def example(self, version):
        """A release of examples/acme, packaged as the README says."""
        flags = ["--dependency-update", "--version", version, "--destination", self.folder]
        tools.call(tools.helm(), "package", self.checkout("acme"), *flags)
        return self.folder / f"acme-{version}.tgz"

    def make(
        self, version, *templates, name="acme", include=None, values=None, subcharts=(), library=LIBRARY, **bundle
    ):
        """A chart with one Deployment that runs no pod. Other keyword arguments are added to its bundle."""
        chart = self.folder / secrets.token_hex(4) / name
        (chart / "templates").mkdir(parents=True)
        if include is None:
            include = self.include if library == LIBRARY else OLD_HOOKS
        shutil.copytree(library, chart / "charts/upgrade-gate")
        for subchart in subcharts:
            shutil.copytree(subchart, chart / "charts" / subchart.name)
        deployment = workload(
            "{{ .Release.Name }}", labels={"app.kubernetes.io/instance": "{{ .Release.Name }}", "chart": name}
        )
        deployment["metadata"] |= {"name": f"{{{{ .Release.Name }}}}-{name}", "annotations": {"version": version}}
        (chart / "Chart.yaml").write_text(json.dumps({"apiVersion": "v2", "name": name, "version": version}))
        (chart / "values.yaml").write_text(yaml.safe_dump(values or {}))
        (chart / "bundle.yaml").write_text(yaml.safe_dump(BUNDLE | bundle))
        for index, template in enumerate([include, deployment, *templates]):
            text = template if isinstance(template, str) else yaml.safe_dump(template, width=1000)
            (chart / f"templates/{index}.yaml").write_text(text)
        return chart


def with_notes(chart):
    """Adds the notes to a chart from `make`. Helm must render its include first."""
    (chart / "templates/0.yaml").rename(chart / "templates/upgrade-gate.yaml")
    (chart / "templates/NOTES.txt").write_text('{{ include "upgrade-gate.v1.notes" . }}')
    return chart


def labelled(name, labels, kind="Deployment"):
    """A workload of the release, with labels that its selector lacks, so that they can change."""
    manifest = workload(name, kind, labels={"app.kubernetes.io/instance": "{{ .Release.Name }}", "part": name})
    manifest["metadata"]["labels"] = manifest["metadata"]["labels"] | labels
    return manifest


def render(chart, *flags, release="acme", helm=tools.HELM_3):
    text = tools.call(tools.helm(helm), "template", release, chart, "--namespace=shop", *flags)
    return [manifest for manifest in yaml.safe_load_all(text) if manifest]


def running(kube, name="acme-acme"):
    """The version of the Deployment of a chart from `make`."""
    return kube.get("deployment", name)["metadata"]["annotations"]["version"]


def marked(kube, release="acme"):
    """The version in the marker, or None."""
    marker = kube.get("configmap", f"{release}-upgrade-marker")
    return marker and marker["data"]["version"]


def statuses(kube, release="acme"):
    return [revision["status"] for revision in kube.helm("history", release, "-o", "json").ok().json]


def held_jobs(kube, hook):
    """The names of the held Jobs of one kind of hook, such as "gate", without their twins."""
    jobs = kube.get("jobs", f"--selector=upgrade-gate/hook={hook}") or []
    return [job["metadata"]["name"] for job in jobs if job["spec"]["completions"]]
