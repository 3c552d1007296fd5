"""What Helm keeps from any gate. Each test shows why one entry under "What the gate cannot see" is there."""

import json

import pytest

from tests.api.test_whose_installation import UNGATED, definition, upgrade
from tests.harness.charts import marked, running
from tests.harness.kube import workload

pytestmark = pytest.mark.release

NEVER_RENDERS_AGAIN = '{{ if lookup "v1" "ConfigMap" .Release.Namespace "stop" }}{{ fail "it was rendered" }}{{ end }}'


def test_crds_are_installed_before_the_chart_is_even_rendered(api, charts):
    api.create(workload("old", labels={"app.kubernetes.io/instance": "acme"}))
    chart, crd = charts.make("3.0.0"), definition("Widget", f"{api.namespace}.example.io")
    (chart / "crds").mkdir()
    (chart / "crds/widget.yaml").write_text(json.dumps(crd))
    upgrade(api, chart).failed("[receipt-missing")
    assert api.get("crd", crd["metadata"]["name"])


def test_rollback_with_no_hooks_runs_nothing_of_the_chart_and_a_second_one_covers_it_up(api, charts, check):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        upgrade(api, charts.make(version, NEVER_RENDERS_AGAIN)).ok()
    api.kubectl("create", "configmap", "stop")
    receipt = api.receipt()

    api.helm("rollback", "acme", "1", "--no-hooks").ok()
    assert (running(api), marked(api)) == ("1.0.0", "1.0.0")
    assert check(api, "4.0.0").codes["receipt-stale"] == "refusal"

    api.helm("rollback", "acme", "3", "--no-hooks").ok()
    assert api.receipt() == receipt
    assert check(api, "4.0.0").codes == {}


def test_uninstall_leaves_the_same_whether_or_not_the_release_has_run(api, charts):
    def left_behind(kube, ready):
        web = workload("web", replicas=1, labels={"app.kubernetes.io/instance": "acme"})
        for version in ("1.0.0", "2.0.0"):
            upgrade(kube, charts.make(version, web)).ok()
        kube.set_status("deployment", "web", observedGeneration=1, replicas=1, updatedReplicas=1, readyReplicas=ready)
        assert kube.helm("upgrade", "acme", charts.make("3.0.0", web), "--dry-run=server").status == 1 - ready
        kube.helm("uninstall", "acme", "--no-hooks").ok()
        receipt = kube.receipt()
        return kube.kubectl("get", "all,configmaps,secrets", "-o", "name"), receipt["version"], receipt["ran"]

    assert left_behind(api, ready=1) == left_behind(api.in_new_namespace(), ready=0)


def test_hook_that_could_look_before_an_uninstall_would_block_it_whenever_its_pod_cannot_start(api, charts):
    metadata = {"name": "look", "annotations": {"helm.sh/hook": "pre-delete"}}
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "look", "image": "absent"}]}}
    hook = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": pod}}
    upgrade(api, charts.make("1.0.0", hook, include=UNGATED)).ok()
    api.helm("uninstall", "acme", "--timeout=1s").failed("timed out")
    assert running(api) == "1.0.0"
