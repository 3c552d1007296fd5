"""The test cluster outlives the programs of its node, so that one crash does not fail every later scenario."""

import os
import signal

from tests.harness import images, tools, watchdog
from tests.harness.control_plane import until
from tests.harness.kube import Kube


def test_pods_run_again_after_a_crash_or_a_hang_and_the_log_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv(watchdog.KEPT_LOGS, str(tmp_path))
    with Kube.unshared_cluster() as whole:
        folder = whole.kubeconfig.parent
        kube = whole.in_new_namespace()
        until(lambda: kube.get("serviceaccount", "default"), "the default account", pause=1)

        def send(number, program):
            first_process = (folder / "pid").read_text()
            os.kill(int(tools.call("pgrep", "--ns", first_process, "--nslist=pid", "--exact", program)), number)

        def run_pod(name):
            kube.kubectl("run", name, f"--image={images.BUSYBOX}", "--restart=Never", "--command", "--", "true")
            kube.kubectl("wait", f"pod/{name}", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=240s")

        run_pod("at-first")
        assert watchdog.restarts(folder) == ""

        send(signal.SIGABRT, "containerd")
        send(signal.SIGKILL, "kubelet")
        run_pod("after-a-crash")
        assert "containerd ended with status 2" in watchdog.restarts(folder)
        assert "kubelet ended with status -9" in watchdog.restarts(folder)
        (log,) = tmp_path.glob("containerd*.log")
        assert "SIGABRT" in log.read_text()

        send(signal.SIGSTOP, "kubelet")
        run_pod("after-a-hang")
        assert "The node is not ready" in watchdog.restarts(folder)
