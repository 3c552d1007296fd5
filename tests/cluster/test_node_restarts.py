"""The test cluster outlives the programs of its node, so that one crash does not fail every later scenario."""

import json
import os
import signal

import pytest

from tests.harness import images, tools, watchdog
from tests.harness.control_plane import until
from tests.harness.kube import Kube


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv(watchdog.KEPT_LOGS, str(tmp_path))
    with Kube.unshared_cluster() as whole:
        kube = whole.in_new_namespace()
        until(lambda: kube.get("serviceaccount", "default"), "the default account", pause=1)
        yield kube


def restarts(kube):
    return watchdog.restarts(kube.kubeconfig.parent)


def send(kube, number, program):
    first_process = (kube.kubeconfig.parent / "pid").read_text()
    os.kill(int(tools.call("pgrep", "--ns", first_process, "--nslist=pid", "--exact", program)), number)


def run_pod(kube, name):
    kube.kubectl("run", name, f"--image={images.BUSYBOX}", "--restart=Never", "--command", "--", "true")
    kube.kubectl("wait", f"pod/{name}", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=240s")


def test_pods_run_again_after_a_crash_or_a_hang_and_the_log_is_kept(cluster, tmp_path):
    run_pod(cluster, "at-first")
    assert restarts(cluster) == ""

    send(cluster, signal.SIGABRT, "containerd")
    send(cluster, signal.SIGKILL, "kubelet")
    run_pod(cluster, "after-a-crash")
    assert "containerd ended with status 2" in restarts(cluster)
    assert "kubelet ended with status -9" in restarts(cluster)
    (log,) = tmp_path.glob("containerd*.log")
    assert "SIGABRT" in log.read_text()

    send(cluster, signal.SIGSTOP, "kubelet")
    run_pod(cluster, "after-a-hang")
    assert "The node is not ready" in restarts(cluster)


def test_kubelet_does_not_crash_on_a_pod_whose_resources_differ_from_its_record(cluster):
    def spec(cpu):
        container = {"name": "main", "image": images.BUSYBOX, "resources": {"requests": {"cpu": cpu}}}
        return {"spec": {"containers": [container]}}

    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}} | spec("10m"))
    cluster.kubectl("wait", "pod/web", "--for=condition=Ready", "--timeout=240s")
    # The API server rejects this if the node cannot resize, and that is as good as a resize that works.
    patch = ["patch", "pod/web", "--subresource=resize", "-p", json.dumps(spec("20m"))]
    resize = cluster.run("kubectl", "-n", cluster.namespace, *patch)
    assert resize.status == 0 or "without support for resize" in resize.err, resize.text
    run_pod(cluster, "afterwards")
    assert restarts(cluster) == ""
