"""What the hook that starts a detached task does with an earlier run. The test plays the kubelet."""

import json

import pytest

from tests.harness.charts import render
from tests.harness.tasks import detached_job, wrapped

NAME = "acme-fill-task"
AT_WORK = {"running": {}}
STUCK = {"waiting": {"reason": "ImagePullBackOff"}}


@pytest.fixture
def launch(api, cli, charts, write):
    """Runs the hook's command, with time for one try."""
    api.kubectl("create", "serviceaccount", NAME)
    api.kubectl("create", "configmap", NAME)

    def run(image="busybox:1.37"):
        chart = charts.make("2.0.0", wrapped(image=image, id="fill", detach=True), include="")
        job = write("job.json", detached_job(render(chart, "--namespace", api.namespace, "--kube-version=1.34.0")))
        flags = ["--job-file", job, "--kubeconfig", api.kubeconfig, "-n", api.namespace]
        return cli("stack-receipt migration launch fill --instance=acme --timeout=5", *flags)

    return run


def add_pod(api, state, job_name=NAME):
    """With one more init container after the task, as a webhook may add."""
    spec = api.get("job", NAME)["spec"]["template"]["spec"]
    spec["initContainers"].append({"name": "injected", "image": "agent"})
    metadata = {"name": "pod", "labels": {"job-name": job_name}}
    api.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    api.set_status("pod", "pod", initContainerStatuses=[{"name": "task", "state": state}])


def is_ending(api):
    return "deletionTimestamp" in api.get("job", NAME)["metadata"]


@pytest.mark.parametrize(
    ("task", "report", "image", "gives_way"),
    [
        pytest.param(AT_WORK, "running", "newer", False, id="at-work"),
        pytest.param({"terminated": {"exitCode": 0}}, "running", "newer", False, id="about-to-report"),
        pytest.param(AT_WORK, "pending", "busybox:1.37", True, id="void"),
        pytest.param(STUCK, "pending", "busybox:1.37", False, id="starting"),
        pytest.param(STUCK, "running", "newer", True, id="stuck"),
    ],
)
def test_active_job_gives_way_only_if_its_work_cannot_count(api, launch, task, report, image, gives_way):
    assert "was started" in launch().ok().out
    add_pod(api, task)
    api.put_receipt(**{"migration.fill": report})
    assert ("was not started" if gives_way else "was left alone") in launch(image).ok().text
    assert is_ending(api) == gives_way


def test_job_from_before_the_stack_went_back_is_ended(api, launch):
    launch().ok()
    api.kubectl("delete", "configmap", NAME)
    launch().failed("which owns the task, is gone", "Apply the release again.")
    api.kubectl("create", "configmap", NAME)
    launch().ok()
    assert is_ending(api)


def test_pod_of_a_job_with_another_name_must_end_first_and_then_applying_again_starts_it(api, launch):
    launch().ok()
    add_pod(api, AT_WORK, "acme-fill-0a1b2c3d")
    api.kubectl("delete", "job", NAME)
    api.put_receipt(
        **{"migration.fill": json.dumps({"state": "running", "job": f"{api.namespace}/acme-fill-0a1b2c3d"})}
    )
    assert "Once that pod is gone, apply this version again." in launch().ok().err
    assert not api.get("job", NAME)
    api.set_status("pod", "pod", phase="Failed")
    assert "was started" in launch().ok().out


@pytest.mark.parametrize(("state", "starts"), [("complete", False), ("failed", True)])
def test_only_finished_work_is_skipped_whatever_job_was_reported(api, launch, state, starts):
    api.put_receipt(**{"migration.fill": json.dumps({"state": state, "job": f"{api.namespace}/no (such) name"})})
    launch().ok()
    assert bool(api.get("job", NAME)) == starts
