"""Charts from before the gate, in the shapes that vendors give them."""

import json

import yaml

from tests.harness import tools
from tests.harness.kube import workload

CLOSED_SCHEMA = """{
\t"$schema": "http://json-schema.org/draft-07/schema#",
\t"additionalProperties": false,
\t"properties": {
\t\t"namespaceOverride": {"type": "string"},
\t\t"global": {}, "my-db": {}, "cache": {}
\t}
}
"""
UMBRELLA = """# The product.
apiVersion: v2
name: shop   # as customers know it
version: 1.4.0

dependencies:
    # The data.
    - name: db
      alias: my-db
      version: ">=7.0.0 <8"
      repository: file://../db
    - name: cache
      version: 9.1.0
      repository: "file://../cache"
      tags: [fast]

# Shown in catalogues.
appVersion: '11'
"""
INSTANCE = {"app.kubernetes.io/instance": "{{ .Release.Name }}", "app.kubernetes.io/name": "{{ .Chart.Name }}"}
CHART = {"helm.sh/chart": "{{ .Chart.Name }}-{{ .Chart.Version }}"}
MOVABLE = "{{ .Values.namespaceOverride | default .Release.Namespace }}"


def part(name, selector, labels=None, kind="Deployment", namespace=None, **spec):
    manifest = workload(f"{{{{ .Release.Name }}}}-{name}", kind, labels=selector, **spec)
    manifest["metadata"] |= {"labels": selector | (labels or {})} | ({"namespace": namespace} if namespace else {})
    return manifest


def plain(folder, name, version, *manifests, values="", **fields):
    (chart := folder / name).joinpath("templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": name, "version": version} | fields))
    (chart / "values.yaml").write_text(values)
    (chart / "templates/all.yaml").write_text(yaml.safe_dump_all(manifests, width=1000))
    return chart


def created(folder):
    tools.call(tools.helm(), "create", folder / "shop")
    return folder / "shop"


def umbrella(folder):
    plain(folder, "db", "7.2.0", part("db", INSTANCE, CHART, "StatefulSet", MOVABLE))
    plain(folder, "cache", "9.1.0", part("cache", INSTANCE, CHART))
    web = part("web", INSTANCE, CHART, namespace=MOVABLE)
    chart = plain(folder, "shop", "1.4.0", web, values='namespaceOverride: ""\n')
    (chart / "Chart.yaml").write_text(UMBRELLA)
    (chart / "values.schema.json").write_text(CLOSED_SCHEMA)
    tools.call(tools.helm(), "dependency", "update", chart)
    return chart


def like_harbor(folder, version="1.15.0", app_version="2.11.0", has_label=True):
    """A chart of apiVersion v1, whose label `chart` has no version."""
    selector = {"release": "{{ .Release.Name }}", "app": "shop"}
    labels = {"chart": "shop"} | ({"app.kubernetes.io/version": "{{ .Chart.AppVersion }}"} if has_label else {})
    parts = [part(name, selector | {"component": name}, labels) for name in ("core", "portal")]
    return plain(folder, "shop", version, *parts, apiVersion="v1", appVersion=app_version)


def with_tag(folder, version="1.0.0", app_version="5.0.0"):
    """A chart whose image has the appVersion as its tag, unless a value sets another tag or a digest."""
    tag = "{{ if .Values.image.digest }}@{{ .Values.image.digest }}{{ else }}:"
    tag += "{{ .Values.image.tag | default .Chart.AppVersion }}{{ end }}"
    web = part("web", INSTANCE, CHART, image=f"registry.example.com/acme/server{tag}")
    return plain(folder, "acme", version, web, values='image: {tag: "", digest: ""}\n', appVersion=app_version)


def packaged(chart, version, *flags):
    tools.call(tools.helm(), "package", chart, "--version", version, "--destination", chart.parent, *flags)
    return chart.parent / f"{chart.name}-{version}.tgz"


def files_of(chart):
    return {str(path.relative_to(chart)): path.read_bytes() for path in chart.rglob("*") if path.is_file()}


def with_schema(chart, schema):
    (chart / "values.schema.json").write_text(json.dumps(schema))
    return chart
