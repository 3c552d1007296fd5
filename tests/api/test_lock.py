"""The lock on a real API server. What needs controllers or the hooks' own rights is in tests/cluster/test_lock.py."""

import json
import secrets
from dataclasses import replace

import pytest
import yaml

from receipt.errors import Forbidden
from receipt.kube.cluster import Cluster
from receipt.objects import Resource
from tests.harness import marks, tools
from tests.harness.charts import BUNDLE, WRITER, labelled, marked, render
from tests.harness.control_plane import until
from tests.harness.jobs import running_hooks
from tests.harness.kube import Result, claim, workload
from tests.harness.lock import INVALID, LABEL, OFF, ON, WEB, lift, policy_objects, shown

pytestmark = marks.silenced_precheck

CHART, APP_VERSION = "helm.sh/chart", "app.kubernetes.io/version"
DENIED = "The upgrade lock of acme admits only"
EVERYTHING_HERE = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}


@pytest.fixture
def gate(check, api):
    def run(version, *flags, lock="on", kube=api, **fields):
        wish = [f"--lock={lock}"] if lock else []
        return check(kube, version, "--begin", "--release=acme", *wish, *flags, **fields)

    return run


@pytest.fixture
def writer(cli, write, api):
    def run(version, *flags, lock="on", **fields):
        path = write("bundle.yaml", BUNDLE | {"version": version} | fields)
        where = ["--kubeconfig", api.kubeconfig, "-n", api.namespace, "--release=acme"]
        return cli("stack-receipt write", path, *where, *([f"--lock={lock}"] if lock else []), *flags).ok()

    return run


def denial(kube, labels, name=None, release="acme", data=None, **metadata):
    """What the lock says to a write of a ConfigMap. It starts no program, so it follows a gate with no pause."""
    labels = {"app.kubernetes.io/instance": release} | labels
    metadata |= {"name": name or f"c-{secrets.token_hex(4)}", "labels": labels}
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data or {}}
    try:
        Cluster(str(kube.kubeconfig), None, 30).apply(Resource("v1", "configmaps", kube.namespace), manifest)
    except Forbidden as error:
        return Result(1, "", str(error)).failed(DENIED)
    return None


def passing(kube, *values, label=CHART, **more):
    return [value for value in values if not denial(kube, {label: value}, **more)]


def deployment(name, labels):
    return workload(name, labels={"app.kubernetes.io/instance": "acme"} | labels)


def actions(kube):
    return [event["action"] for event in json.loads(kube.receipt()["history"])]


@pytest.mark.release
@pytest.mark.parametrize("helm", [tools.HELM_3, tools.HELM_4])
def test_safe_moves_go_on_as_before(api, charts, helm):
    kube = replace(api, helm_version=helm)
    database = charts.make("9.0.0", labelled("db", LABEL), name="acme-db", include="")
    scaled = yaml.safe_dump(labelled("scaled", LABEL)).replace("replicas: 0", "replicas: {{ .Values.replicas | int }}")

    def upgrade(version, *flags, more=()):
        chart = charts.make(version, WEB, scaled, *more, subcharts=[database])
        return kube.helm("upgrade", "--install", "acme", chart, *flags)

    with running_hooks(kube) as hooks:
        upgrade("2.0.0").ok()
        upgrade("2.1.0", ON).ok()
        assert f"does not guard Deployment {kube.namespace}/acme-acme," in hooks[-1].err
        assert "/web" not in hooks[-1].err

        kube.helm("rollback", "acme", "1").ok()
        assert (shown(kube), kube.receipt()["version"]) == ("2.0.0", "2.0.0")

        upgrade("3.0.0", ON, more=[INVALID]).failed("must be greater than or equal to 0")
        assert marked(kube) == "3.0.0"
        kube.helm("rollback", "acme", "1").ok()
        assert (shown(kube), marked(kube)) == ("2.0.0", "2.0.0")

        waiver = {"code": "major-skipped", "to": "4.0.0", "reason": "the vendor agreed"}
        upgrade("4.0.0", ON, f"--set-json=upgradeGate.waivers={json.dumps([waiver])}").ok()
        assert passing(kube, "acme-2.0.0", "acme-3.0.0", "acme-4.0.0") == ["acme-4.0.0"]

        kube.helm("uninstall", "acme").ok()
        kube.helm("install", "acme", charts.make("6.0.0", WEB), "--no-hooks").failed(DENIED)
        kube.helm("uninstall", "acme").ok()
        upgrade("4.1.0", ON).ok()
        assert shown(kube) == "4.1.0"
        upgrade("4.1.0", ON, "--set=replicas=3").ok()
        assert kube.get("deployment", "scaled")["spec"]["replicas"] == 3


@pytest.mark.parametrize("writes", [5, marks.release(50)])
def test_writes_in_a_row_never_race_the_policy(api, gate, writes):
    gate("2.0.0").ok()
    for patch in range(1, writes + 1):
        labels = {CHART: f"acme-2.0.{patch}"}
        assert denial(api, labels, "web")
        gate(f"2.0.{patch}").ok()
        assert not denial(api, labels, "web")


def test_only_this_release_and_this_chart_are_judged(api, gate, writer):
    elsewhere, jump = api.in_new_namespace(), {CHART: "acme-4.0.0"}
    api.create(deployment("old", {CHART: "acme-1.0.0"}))
    gate("2.0.0", legacyMarker={"label": CHART}).ok()
    writer("2.0.0")
    ours = ["acme-2.0.0", "acme-v2.0.0", "acme-2.0", "acme-2.0.0_0123456789ab", "2.0.0"]
    not_judged = ["acme-db-4.0.0", "postgresql-4.0.0", "acme-2fa-4.0.0", "acme"]
    unchecked = ["acme-4.0.0", "acme-4.0.0_0123456789ab", "acme-2.0.0-rc.1", "acme-2.0.01", "acme-12.0.0", "4.0.0"]
    assert passing(api, *ours, *not_judged, *unchecked) == ours + not_judged

    assert not denial(elsewhere, jump)
    assert not denial(api, jump, release="other")
    assert denial(api, jump, release="other", annotations={"meta.helm.sh/release-name": "acme"})
    assert not denial(api, jump, ownerReferences=[{"apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "1"}])
    api.create(claim(labels={"app.kubernetes.io/instance": "acme", CHART: "acme-1.0.0"}))
    api.kubectl("scale", "deployment", "old", "--replicas=2")
    api.kubectl("set", "env", "deployment/old", "COLOUR=blue")

    changed = json.dumps(deployment("new", jump))
    diff = api.run("kubectl", "-n", api.namespace, "diff", "--server-side", "-f-", stdin=changed)
    assert (diff.status, "acme-4.0.0" in diff.out) == (1, True)
    api.run("kubectl", "-n", api.namespace, "apply", "--force", "-f-", stdin=changed).failed(DENIED)


def test_label_that_is_cut_or_has_leading_zeros_is_admitted(api, gate, monkeypatch):
    name = "a" * 55
    gate("2.0.0-rc.1", f"--chart={name}").ok()
    assert passing(api, f"{name}-2.0.0-r", f"{name}-4.0.0-r") == [f"{name}-2.0.0-r"]

    kube = api.in_new_namespace()
    monkeypatch.setenv("UPGRADE_GATE_MARKER", "acme-upgrade-marker")
    gate("2024.01.05", kube=kube).ok()
    assert passing(kube, "acme-2024.01.05", "acme-2024.10.05") == ["acme-2024.01.05"]
    assert not denial(kube, {}, "acme-upgrade-marker", data={"version": "2024.01.05"})
    assert denial(kube, {}, "acme-upgrade-marker", data={"version": "2024.10.05"})


@pytest.mark.release
def test_chart_that_has_only_an_app_version_is_guarded(api, charts):
    def chart(version, app_version):
        web = labelled("web", {APP_VERSION: "{{ .Chart.AppVersion }}", "app.kubernetes.io/name": "acme"})
        cache = labelled("cache", {APP_VERSION: f"7.{version[0]}.0", "app.kubernetes.io/name": "redis"})
        path = charts.make(version, web, cache, versionLabel=APP_VERSION)
        (path / "Chart.yaml").write_text(
            f"{{apiVersion: v2, name: acme, version: {version}, appVersion: {app_version}}}"
        )
        return path

    with running_hooks(api) as hooks:
        api.helm("install", "acme", chart("2.0.0", "v12.1.0"), ON).ok()
        api.helm("upgrade", "acme", chart("4.0.0", "v14.1.0"), "--no-hooks").failed(f"{DENIED} v12.1.0")
        assert api.get("deployment", "web")["metadata"]["labels"][APP_VERSION] == "v12.1.0"
        api.helm("upgrade", "acme", chart("3.0.0", "stable"), ON).ok()
        assert f"Deployment {api.namespace}/web" in hooks[-1].err


def test_first_lock_admits_what_may_be_running_and_no_leftover(api, gate, writer):
    writer("2.0.0", lock=None)
    gate("2.1.0", lock=None).ok()
    api.create(deployment("web", {CHART: "acme-2.1.0"}), deployment("leftover", {CHART: "acme-4.0.0"}))
    gate("2.2.0").ok()
    admitted = ["acme-2.0.0", "acme-2.1.0", "acme-2.2.0"]
    assert passing(api, *admitted, "acme-4.0.0") == admitted


def test_writer_admits_nothing_that_no_gate_has(api, gate, writer):
    gate("2.0.0").ok()
    writer("2.0.0")
    writer("3.0.0")
    assert passing(api, "acme-2.0.0", "acme-3.0.0") == ["acme-2.0.0"]


def test_rollback_passes_when_the_receipt_is_lost(api, gate, monkeypatch):
    monkeypatch.setenv("UPGRADE_GATE_MARKER", "acme-upgrade-marker")
    assert not denial(api, {}, "acme-upgrade-marker", data={"version": "2.0.0"})
    gate("2.0.0", "--rollback", "--timeout=10s").ok()
    assert passing(api, "acme-2.0.0", "acme-4.0.0") == ["acme-2.0.0"]


def test_writer_does_not_record_a_release_whose_marker_the_lock_has_denied(api, gate, writer):
    marker = "--marker=acme-upgrade-marker"
    gate("2.0.0", marker).ok()
    assert not denial(api, {}, "acme-upgrade-marker", data={"version": "2.0.0"})
    writer("2.0.0", marker)
    assert denial(api, {}, "acme-upgrade-marker", data={"version": "3.0.0"})
    assert "the lock has kept 3.0.0 out" in writer("3.0.0", marker, "--best-effort").err
    assert api.receipt()["version"] == "2.0.0"


@pytest.mark.parametrize("adopted", [False, True], ids=["reinstall", "adoption"])
def test_lock_that_has_lost_its_receipt_is_found_before_anything_is_denied(api, gate, writer, write, adopted):
    gate("2.0.0").ok()
    writer("2.0.0")
    api.kubectl("delete", "configmap", "acme-upgrade-receipt")
    settings = {"adopt": {"version": "2.0.0", "to": "3.0.0", "reason": "lost"}} if adopted else {}
    flags = ["--settings", write("settings.yaml", settings), "-o=text"]
    for _ in range(2):
        refusal = gate("3.0.0", *flags, lock=None).failed("lock-held")
    api.follow(refusal, "validatingadmissionpolicy")
    until(lambda: passing(api, "acme-3.0.0"), "the lock to be lifted")
    gate("3.0.0", *flags, lock=None).ok()


def test_every_printed_command_lifts_the_lock_and_the_next_gate_says_so(api, gate, writer, cli):
    gate("2.0.0").ok()
    writer("2.0.0")
    show = cli("stack-receipt show --instance=acme --kubeconfig", api.kubeconfig, "-n", api.namespace)
    assert "admits 2.0.0" in show.out
    denied = denial(api, {CHART: "acme-4.0.0"}).failed("admits only 2.0.0", "Upgrade with the chart's hooks")
    for found in policy_objects(api):
        assert denied.text.endswith(found["metadata"]["annotations"]["upgrade-gate/to-lift"])
    lift(api, denied)
    assert not denial(api, {CHART: "acme-4.0.0"})
    gate("2.0.0").ok()
    assert actions(api)[-2:] == ["found the lock lifted", "locked"]
    assert denial(api, {CHART: "acme-4.0.0"})

    # As under Argo CD, where a chart with the lock turned off cannot know that there is one.
    assert gate("2.0.0", lock=None).ok().codes["lock-held"] == "warning"
    refusal = gate("2.1.0", "--output=text", lock=None).failed("lock-held")
    lift(api, refusal)
    gate("2.1.0", lock=None).ok()
    assert "lock" not in api.receipt()


def test_account_with_no_cluster_wide_rights_is_told_so_and_can_get_out(api, gate, writer, tmp_path):
    tenant = api.with_rules(tmp_path, EVERYTHING_HERE)
    writer("2.0.0", lock=None)
    gate("2.1.0", kube=tenant).failed("lock-failed", "upgradeGate.lock.enabled=false")
    assert ("attempt" in api.receipt(), policy_objects(api)) == (False, [])

    gate("2.0.0").ok()
    result = gate("2.1.0", "--output=text", lock="remove", kube=tenant).failed("lock-failed")
    assert "attempt" not in api.receipt()
    # The command names the tenant's kubeconfig, which an administrator replaces.
    lift(api, Result(1, result.text.replace(str(tenant.kubeconfig), str(api.kubeconfig)), ""))
    gate("2.1.0", lock="remove", kube=tenant).ok()


@pytest.mark.release
def test_installer_with_no_cluster_wide_rights_is_told_what_to_set(api, charts, gate, tmp_path):
    tenant = api.with_rules(tmp_path, EVERYTHING_HERE)

    def upgrade(version, *flags):
        return tenant.helm("upgrade", "--install", "acme", charts.make(version, WEB), *flags)

    with running_hooks(api):
        upgrade("2.0.0", ON).failed("the-lock-needs-cluster-wide-rights:or-add-upgradeGate.lock.enabled=false")
        assert (api.get("deployment", "web"), api.receipt()) == (None, {})
        upgrade("2.0.0", OFF).ok()

        gate("2.0.0").ok()
        lift(api, denial(api, {CHART: "acme-4.0.0"}))
        upgrade("2.1.0", OFF).failed("or-add-upgradeGate.rbac.clusterWide=false")
        upgrade("2.1.0", OFF, "--set=upgradeGate.rbac.clusterWide=false").ok()
        assert (shown(api), "lock" in api.receipt()) == ("2.1.0", False)


def test_lock_that_cannot_work_is_an_error_of_the_template(api, charts):
    chart = charts.make("2.0.0")
    api.helm("template", chart, ON, "--kube-version=1.29.9-eks-1").failed("the lock needs Kubernetes 1.30")
    api.helm("template", chart, ON, "--kube-version=1.30.0-gke.1").ok()
    api.helm("template", chart, ON, "--set=upgradeGate.rbac.clusterWide=false").failed("needs cluster-wide rights")
    api.helm("template", charts.make("1.1.0", include=WRITER), ON).failed("only a gate can admit")

    on_for_all = charts.make("2.0.0", include='{{ include "upgrade-gate.v1.guard" (dict "context" . "lock" true) }}')
    assert "ClusterRole" in {manifest["kind"] for manifest in render(on_for_all)}
    assert "ClusterRole" not in {manifest["kind"] for manifest in render(on_for_all, OFF, "--kube-version=1.29.0")}


@pytest.mark.release
def test_lock_of_a_stack_covers_each_member(api, charts, write):
    data = api.in_new_namespace()
    ready_made = {name: charts.ready_made(name) for name in ("stack-gate", "stack-receipt")}

    def hook(name, version, api_version, db_version, *flags):
        releases = [
            {"name": "api", "namespace": api.namespace, "chart": "api", "version": api_version},
            {"name": "db", "namespace": data.namespace, "chart": "db", "version": db_version},
        ]
        footprint = [{"selector": "app.kubernetes.io/instance=api"}]
        text = yaml.safe_dump(BUNDLE | {"version": version, "releases": releases, "footprint": footprint})
        bundle = f"--set-file=bundle={write('bundle.yaml', text)}"
        return api.helm("upgrade", "--install", name, ready_made[name], bundle, *flags)

    def member(kube, name, version):
        return kube.helm("upgrade", "--install", name, charts.make(version, WEB, name=name, include=""))

    with running_hooks(api):
        hook("stack-gate", "2.0.0", "1.0.0", "7.0.0", ON).ok()
        member(api, "api", "1.0.0").ok()
        member(data, "db", "7.0.0").ok()
        hook("stack-receipt", "2.0.0", "1.0.0", "7.0.0").ok()
        member(api, "api", "1.1.0").failed(f"{DENIED} 1.0.0 for the release api")
        member(data, "db", "8.0.0").failed(f"{DENIED} 7.0.0 for the release db")
        assert (shown(api), shown(data)) == ("1.0.0", "7.0.0")

        hook("stack-gate", "3.0.0", "1.0.0", "8.0.0", ON).ok()
        member(api, "api", "1.0.0").ok()
        member(data, "db", "8.0.0").ok()
        hook("stack-receipt", "3.0.0", "1.0.0", "8.0.0").ok()
        assert api.receipt()["version"] == "3.0.0"
        member(data, "db", "7.0.0").failed(f"{DENIED} 8.0.0 for the release db")

        hook("stack-gate", "3.0.0", "1.0.0", "8.0.0", OFF).ok()
        member(data, "db", "9.0.0").ok()
