"""The lock, under real Helm on a real API server."""

import pytest

from tests.harness.charts import HOOKS
from tests.harness.jobs import running_hooks
from tests.harness.kube import workload

LOCK = "--set=upgradeGate.lock.enabled=true"


def labelled(charts, version, include=HOOKS, **bundle):
    deployment = workload("web", labels={"app.kubernetes.io/instance": "{{ .Release.Name }}"})
    deployment["metadata"]["labels"] = deployment["metadata"]["labels"] | {"helm.sh/chart": f"acme-{version}"}
    return charts.make(version, deployment, include=include, **bundle)


def version_of(kube):
    return kube.get("deployment", "web")["metadata"]["labels"]["helm.sh/chart"].removeprefix("acme-")


@pytest.fixture
def locked(api, charts):
    with running_hooks(api):
        api.helm("install", "acme", labelled(charts, "2.0.0"), LOCK).ok()
        yield api


def test_unchecked_jump_is_denied_and_a_safe_upgrade_passes(locked, charts):
    jump = locked.helm("upgrade", "acme", labelled(charts, "4.0.0"), "--no-hooks")
    jump.failed("The upgrade lock of acme admits only 2.0.0", "kubectl delete validatingadmissionpolicybinding")
    assert version_of(locked) == "2.0.0"
    locked.helm("upgrade", "acme", labelled(charts, "2.1.0"), LOCK).ok()
    assert version_of(locked) == "2.1.0"
    locked.helm("upgrade", "acme", labelled(charts, "3.0.0"), "--set=upgradeGate.lock.enabled=false").ok()
    assert "lock" not in locked.receipt()
    assert not locked.get("validatingadmissionpolicy", f"upgrade-gate.{locked.namespace}.acme")
