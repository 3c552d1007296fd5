"""A version counts once it has run. The controllers and the pods are real."""

import json
import time

import pytest

from preflight.rollouts import has_run
from tests.harness import marks
from tests.harness.charts import PRECHECK, SILENCED_GUARD, labelled, render
from tests.harness.control_plane import until
from tests.harness.kube import RESTRICTED, workload

SHAPES = {
    "rolling": ("Deployment", {}),
    "recreate": ("Deployment", {"strategy": {"type": "Recreate"}}),
    "ordered": ("StatefulSet", {}),
    "on-delete": ("StatefulSet", {"updateStrategy": {"type": "OnDelete"}}),
    "partition": ("StatefulSet", {"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}}),
    "daemon": ("DaemonSet", {}),
}
ASK = """
kind: Lags
lags:
{{- range .Files.Get "workloads.json" | fromJsonArray }}
  {{ .metadata.name }}: {{ (include "upgrade-gate.v2._rollout" . | fromJson).lag | quote }}
{{- end }}
"""


def server(name, version, image="busybox:1.37", **more):
    """A workload whose pod is ready at once. Once the ConfigMap `crash` exists, a new pod only crashes."""
    kind, spec = SHAPES[name]
    spec = ({} if kind == "DaemonSet" else {"replicas": 1}) | spec | more
    manifest = workload(name, kind, image, {"app.kubernetes.io/instance": "acme", "part": name}, **spec)
    crash = {"configMapKeyRef": {"name": "crash", "key": "now", "optional": True}}
    manifest["spec"]["template"]["spec"]["containers"][0] |= {
        "command": ["sh", "-c", f'[ -z "$CRASH" ] && exec sleep 3600 # {version}'],
        "env": [{"name": "CRASH", "valueFrom": crash}],
        "securityContext": RESTRICTED,
    }
    return manifest


def expect_unrun(kube, charts, names, when=lambda status: True):
    """Waits until just these workloads have not run, by the gate. The precheck must then say the same."""

    def settled():
        found = json.loads(kube.kubectl("get", "deploy,sts,ds", "--show-managed-fields", "-o=json"))["items"]
        found = [one for one in found if one["metadata"]["name"] in SHAPES]
        is_seen = all(one["status"].get("observedGeneration") == one["metadata"]["generation"] for one in found)
        unrun = {one["metadata"]["name"] for one in found if not has_run(one["kind"], one)}
        return is_seen and all(when(one["status"]) for one in found) and unrun == set(names) and found

    chart = charts.make("1.0.0", include=ASK)
    (chart / "workloads.json").write_text(json.dumps(until(settled, f"all but {names} to have run", 180, pause=1)))
    [answer] = render(chart, "--show-only=templates/0.yaml")
    assert {name for name, lag in answer["lags"].items() if lag} == set(names)


def ready(status):
    return status.get("readyReplicas", 0) + status.get("numberReady", 0)


def upgrade(kube, chart, *flags):
    return kube.helm("upgrade", "--install", "acme", chart, *flags)


def gate_finds(kube, chart):
    return kube.program("stack-preflight", "check", chart, "--release=acme", "-o=json").codes


@pytest.mark.parametrize("include", [marks.release(SILENCED_GUARD), PRECHECK], ids=["gate", "precheck"])
def test_major_whose_pods_never_started_is_not_left_until_it_has_rolled_out(cluster, charts, include):
    def release(version, **more):
        return charts.make(version, *(server(name, version, **more) for name in SHAPES), include=include)

    three = release("3.0.0")
    upgrade(cluster, release("1.0.0")).ok()
    expect_unrun(cluster, charts, [], when=lambda status: ready(status) >= status.get("replicas", 1))
    upgrade(cluster, release("2.0.0", image="busybox:absent")).ok()
    expect_unrun(cluster, charts, SHAPES)
    refusal = upgrade(cluster, three).failed("rollout-unfinished", "2.0.0 has not rolled out")
    assert gate_finds(cluster, three) == {"rollout-unfinished": "refusal"}
    describe = refusal.advised("describe") if include == PRECHECK else refusal.printed("describe")
    cluster.run("sh", "-c", describe).ok()

    upgrade(cluster, release("2.0.1")).ok()
    expect_unrun(cluster, charts, ["ordered", "on-delete", "partition"])
    upgrade(cluster, three).failed("rollout-unfinished", "Delete such pods")
    lowered = {"spec": {"updateStrategy": {"rollingUpdate": {"partition": 0}}}}
    cluster.kubectl("patch", "statefulset", "partition", "-p", json.dumps(lowered))
    cluster.kubectl("delete", "pod", "ordered-0", "on-delete-0", "partition-1")
    expect_unrun(cluster, charts, [])
    upgrade(cluster, three).ok()


def test_release_that_has_run_is_not_refused_for_crashing_today(cluster, charts):
    def release(version):
        parts = (server(name, version) for name in ("rolling", "recreate", "ordered"))
        return charts.make(version, *parts, include=PRECHECK)

    upgrade(cluster, release("1.0.0"), "--wait").ok()
    upgrade(cluster, release("2.0.0"), "--wait").ok()
    expect_unrun(cluster, charts, [], when=ready)
    cluster.kubectl("create", "configmap", "crash", "--from-literal=now=true")
    cluster.kubectl("delete", "pods", "--all")

    def have_crashed():
        states = [one for pod in cluster.get("pods") for one in pod["status"].get("containerStatuses", [])]
        return sum("terminated" in one["lastState"] for one in states) == 3

    until(have_crashed, "the pods to crash", pause=1)
    expect_unrun(cluster, charts, [], when=lambda status: not ready(status))
    three = release("3.0.0")
    assert gate_finds(cluster, three) == {}
    upgrade(cluster, three).ok()


@pytest.mark.release
def test_release_is_not_refused_for_a_node_that_is_down(cluster, charts):
    """The second node has no kubelet, and the test says when it is ready."""
    node, taint = cluster.namespace, {"key": cluster.namespace, "effect": "NoSchedule"}

    def spread(name, version, **more):
        manifest = server(name, version, **more)
        apart = {"labelSelector": {"matchLabels": {"part": name}}, "topologyKey": "kubernetes.io/hostname"}
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        pod = {"tolerations": [taint], "terminationGracePeriodSeconds": 1}
        manifest["spec"]["template"]["spec"] |= pod | ({"affinity": affinity} if more else {})
        return manifest

    def report(is_ready):
        room = {"cpu": "1", "memory": "1Gi", "pods": "9"}
        conditions = [{"type": "Ready", "status": str(is_ready), "lastHeartbeatTime": "2030-01-01T00:00:00Z"}]
        cluster.set_status("node", node, conditions=conditions, allocatable=room, capacity=room)

    def release(version, daemon, *others):
        daemons = spread("daemon", daemon)
        # With the default of one, the pod on the second node could keep the other from being updated at all.
        daemons["spec"]["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": 2}}
        return charts.make(version, daemons, *others, include=PRECHECK)

    pairs = spread("rolling", "2", replicas=2), spread("ordered", "2", replicas=2, podManagementPolicy="Parallel")
    metadata = {"name": node, "labels": {"kubernetes.io/hostname": node}}
    cluster.create({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"taints": [taint]}})
    try:
        upgrade(cluster, release("1.0.0", "1")).ok()
        upgrade(cluster, release("2.0.0", "2", *pairs)).ok()
        expect_unrun(cluster, charts, [], when=ready)
        report(is_ready=True)
        until(lambda: len(cluster.get("pods", f"--field-selector=spec.nodeName={node}") or []) == 3, "its pods")
        report(is_ready=False)
        until(lambda: len(cluster.get("node", node)["spec"]["taints"]) > 1, "the node to be down", pause=1)
        expect_unrun(cluster, charts, [], when=ready)
        three = release("3.0.0", "3")
        assert gate_finds(cluster, three) == {}
        upgrade(cluster, three).ok()
    finally:
        cluster.kubectl("delete", "node", node)


@pytest.mark.parametrize(
    ("include", "event"),
    [
        pytest.param(SILENCED_GUARD, "post-upgrade", id="gate-post"),
        marks.release(SILENCED_GUARD, "pre-upgrade", id="gate-pre"),
        pytest.param(PRECHECK, "post-upgrade", id="precheck-post"),
        pytest.param(PRECHECK, "pre-upgrade", id="precheck-pre"),
    ],
)
def test_label_counts_only_if_its_revision_did_not_fail(cluster, charts, include, event):
    def release(version, *templates, include=" "):
        web = labelled("web", {"helm.sh/chart": f"acme-{version}"})
        return charts.make(version, web, *templates, include=include, legacyMarker={"label": "helm.sh/chart"})

    container = {"name": "migrate", "image": "busybox:1.37", "command": ["false"], "securityContext": RESTRICTED}
    pod = {"spec": {"restartPolicy": "Never", "containers": [container]}}
    metadata = {"name": "migrate", "annotations": {"helm.sh/hook": event}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"backoffLimit": 0, "template": pod}}
    upgrade(cluster, release("1.0.0" if event == "post-upgrade" else "2.0.0")).ok()
    time.sleep(1)  # Kubernetes keeps whole seconds.
    upgrade(cluster, release("2.0.1", job)).failed(event)

    three = release("3.0.0", include=include)
    if event == "post-upgrade":
        upgrade(cluster, three).failed("rollout-unfinished", "written by a revision that failed", "Apply 2.0.1 again")
        upgrade(cluster, release("2.0.1")).ok()
    upgrade(cluster, three).ok()
