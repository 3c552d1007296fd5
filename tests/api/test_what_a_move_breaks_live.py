"""The real API server confirms what the comparison says, of renderings and of live objects."""

import json
import os
import re
import secrets
import time
from dataclasses import replace

import pytest
import yaml

from stack_tools.changes.comparison import compare
from stack_tools.changes.parts import lasting_parts
from stack_tools.helm.rendering import render
from stack_tools.manifests import Manifest
from tests.harness import tools
from tests.harness.charts import PRECHECK, SILENCED_GUARD
from tests.harness.kube import claim
from tests.harness.stateful import crd, database, described, kept, mounting


@pytest.fixture(autouse=True)
def helm_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.helm().parent}{os.pathsep}{os.environ['PATH']}")


def changes(api, chart, *objects):
    """What would break between these live objects and a chart."""
    live = [Manifest("", api.get(one["kind"], one["metadata"]["name"]), api.namespace) for one in objects]
    rendered = render(str(chart), release="acme", namespace=api.namespace).objects
    return list(compare(lasting_parts(live), lasting_parts(rendered)))


def test_helm_fails_on_a_dropped_stored_version_and_the_printed_check_refuses_first(api, charts, cli, check):
    group = f"g{secrets.token_hex(4)}.example.io"
    crds = [crd(*versions, group=group) for versions in (["v1beta1"], ["v1", "v1beta1"], ["v1"])]
    series = [charts.make(f"2.{minor}.0", one, include=SILENCED_GUARD) for minor, one in enumerate(crds)]
    for chart in series[:2]:
        api.helm("upgrade", "--install", "acme", chart, "--no-hooks").ok()
    api.helm("upgrade", "acme", series[2], "--no-hooks").failed("storedVersions", "v1beta1")
    assert [change.stored_version for change in changes(api, series[2], crds[0])] == ["v1beta1"]

    (finding,) = cli("stack-preflight lint -o json", *series).json["findings"]
    health = yaml.safe_load(re.findall("`(.*?)`", finding["remedy"])[0])
    api.kubectl("delete", "configmap", "acme-upgrade-marker", "--ignore-not-found")
    api.put_receipt(version="2.1.0")
    assert check(api, "2.2.0", **health).codes["health-failed"] == "refusal"
    api.set_status("crd", f"widgets.{group}", storedVersions=["v1"])
    assert "health-failed" not in check(api, "2.2.0", **health).codes
    assert not changes(api, series[2], crds[0])
    api.helm("upgrade", "acme", series[2], "--no-hooks").ok()


def test_defaults_of_live_objects_are_no_change_and_no_change_shows_a_secret(api, charts):
    def objects(password):
        variables = [
            {"name": "A", "value": password},
            {"name": "B", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        ]
        main = {"name": "main", "image": "busybox", "env": variables, "livenessProbe": {"exec": {"command": ["true"]}}}
        pod = {"restartPolicy": "Never", "serviceAccountName": "default", "containers": [main]}
        bodies = {
            "Job": {"apiVersion": "batch/v1", "spec": {"template": {"spec": pod}}},
            "Secret": {"apiVersion": "v1", "immutable": True, "stringData": {"password": password}},
            "Service": {"apiVersion": "v1", "spec": {"ports": [{"port": 80}]}},
        }
        named = [body | {"kind": kind, "metadata": {"name": "one"}} for kind, body in bodies.items()]
        return [*named, database(), claim(), mounting("web", "data")]

    chart = charts.make("2.0.0", *objects("old-password"))
    api.helm("install", "acme", chart, "--no-hooks").ok()
    # As a default class would.
    api.kubectl("patch", "pvc", "data", "--type=merge", "-p", '{"spec": {"storageClassName": "standard"}}')
    assert changes(api, chart, *objects("")) == []
    found = changes(api, charts.make("2.0.1", *objects("new-password")), *objects(""))
    assert [str(change.name) for change in found] == ["Job/one", "Secret/one"]
    assert "-password" not in repr(found)

    without_claim = charts.make("2.0.1")
    assert [change.code for change in changes(api, without_claim, claim())] == ["data-object-dropped"]
    api.kubectl("annotate", "pvc", "data", "helm.sh/resource-policy=keep")
    assert changes(api, without_claim, kept("data")) == []


def lazy_release(charts, version, include=PRECHECK, **spec):
    """A chart with one workload, whose pods Helm does not wait for."""
    lazy = database()
    lazy["metadata"]["labels"] = {"app.kubernetes.io/instance": "acme"}
    lazy["spec"] |= {"updateStrategy": {"type": "OnDelete"}} | spec
    chart = charts.make(version, lazy, include=include)
    (chart / "templates/1.yaml").unlink()
    return chart


def rehearse(api, log, *series):
    """Runs a rehearsal, and plays the controllers. The pod gets ready only once the rehearsal waits for it."""
    name = f"{api.namespace}-new"
    inside = replace(api, namespace=name)
    command = ["stack-preflight", "rehearse", "--context=test", "--helm-timeout=40s", "--wait=40s", "-n", name]
    with log.open("w") as file, api.start(*command, *series, stderr=file) as process:
        while process.poll() is None:
            time.sleep(1)
            ready = int("Waiting for the rollout" in log.read_text())
            if found := inside.get("sts", "db"):
                status = {"observedGeneration": found["metadata"]["generation"], "currentRevision": "old"}
                status |= {"updateRevision": "new", "replicas": 1, "updatedReplicas": ready, "readyReplicas": ready}
                patch = ["--subresource=status", "--type=merge", "-p", json.dumps({"status": status})]
                api.run("kubectl", "patch", "sts/db", "-n", name, *patch)
            elif (found := api.get("namespace", name)) and "deletionTimestamp" in found["metadata"]:
                finalize = f"--raw=/api/v1/namespaces/{name}/finalize"
                api.run("kubectl", "replace", finalize, "-f-", stdin=json.dumps(found | {"spec": {}}))
        return process.stdout.read() + log.read_text()


def test_rehearse_tries_the_move_between_two_charts_of_one_app_version(api, charts, tmp_path):
    by_app = PRECHECK.replace(". }}", '(dict "context" . "version" .Chart.AppVersion) }}')
    series = [
        described(lazy_release(charts, version, by_app, serviceName=service), appVersion="7.1.0")
        for version, service in {"1.5.0": "db", "1.6.0": "other"}.items()
    ]
    text = rehearse(api, tmp_path / "log", *series)
    assert "differs in 1 of 2 steps.\n  upgrade 7.1.0 (chart 1.5.0) -> 7.1.0 (chart 1.6.0) is allowed: Helm" in text


@pytest.mark.release
def test_rehearse_waits_for_a_rollout_that_helm_does_not_wait_for(api, charts, tmp_path):
    # A fresh install holds nothing, so it takes an upgrade to 2.0.0 before the one that must wait.
    series = [lazy_release(charts, version, replicas=1) for version in ("1.1.0", "2.0.0", "3.0.0")]
    text = rehearse(api, tmp_path / "log", *series)
    assert text.startswith("PASSED"), text
    assert "Waiting for the rollout of 2.0.0." in text
