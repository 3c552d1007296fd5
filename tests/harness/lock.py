"""Charts with a version label, and what the lock's tests ask of a cluster."""

import re

from tests.harness.charts import labelled
from tests.harness.control_plane import until
from tests.harness.kube import workload

ON, OFF = "--set=upgradeGate.lock.enabled=true", "--set=upgradeGate.lock.enabled=false"
LABEL = {"helm.sh/chart": "{{ .Chart.Name }}-{{ .Chart.Version }}"}
WEB = labelled("web", LABEL)
# Helm applies it after the Deployments, so an upgrade fails when they have changed.
INVALID = workload("invalid", "StatefulSet", replicas=-1)


def shown(kube, name="web"):
    """The version in a Deployment's label."""
    return kube.get("deployment", name)["metadata"]["labels"]["helm.sh/chart"].partition("-")[2]


def policy_name(kube):
    return f"upgrade-gate.{kube.namespace}.acme"


def policy_objects(kube):
    kinds = ("validatingadmissionpolicy", "validatingadmissionpolicybinding")
    return [found for kind in kinds if (found := kube.get(kind, policy_name(kube)))]


def lift(kube, result):
    """Runs the command in a denial or a report, and waits until the API server has noticed."""
    kube.run("sh", "-c", re.search(r"kubectl [^\n]*?delete validating\S+ [-.\w]+", result.text)[0]).ok()
    probe = ["annotate", "configmap", "acme-upgrade-receipt", "upgrade-gate/probe=true", "--dry-run=server"]
    until(lambda: kube.run("kubectl", "-n", kube.namespace, *probe).status == 0, "the lock to go")
