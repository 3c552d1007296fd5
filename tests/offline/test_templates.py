"""What the library chart renders, by real Helm."""

import json

import pytest

from tests.harness import tools
from tests.harness.charts import WRITER, render

RECEIPT_RULE = {
    "apiGroups": [""],
    "resources": ["configmaps"],
    "resourceNames": ["acme-upgrade-receipt"],
    "verbs": ["get", "patch", "create"],
}
FOOTPRINT_RULES = [
    {"apiGroups": ["apps"], "resources": ["deployments", "statefulsets", "daemonsets"], "verbs": ["list"]},
    {"apiGroups": [""], "resources": ["persistentvolumeclaims"], "verbs": ["list"]},
]


def of_kind(manifests, kind):
    return {manifest["metadata"]["name"]: manifest for manifest in manifests if manifest["kind"] == kind}


def pod(manifests, job="acme-upgrade-gate"):
    return of_kind(manifests, "Job")[job]["spec"]["template"]


def test_one_chart_gets_roles_with_the_documented_rights_and_no_more(charts):
    manifests = render(charts.make("2.0.0"))
    events = {"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}
    marker = RECEIPT_RULE | {"resourceNames": ["acme-upgrade-marker"], "verbs": ["get"]}
    finished = marker | {"resourceNames": ["acme-upgrade-finished"]}
    assert {name: role["rules"] for name, role in of_kind(manifests, "Role").items()} == {
        "acme-upgrade-gate": [RECEIPT_RULE, events, *FOOTPRINT_RULES, marker, finished],
        "acme-upgrade-writer": [RECEIPT_RULE],
    }
    assert not of_kind(manifests, "ClusterRole")


def test_cluster_role_appears_only_for_a_read_in_another_namespace(charts):
    include = (
        '{{ include "upgrade-gate.v1.guard" (dict "context" . "vars" (dict "ns" .Values.ns "on" .Values.enabled)) }}'
    )
    footprint = [{"selector": "a", "namespace": "${ns}", "when": "on"}]
    chart = charts.make("2.0.0", include=include, vars={"ns": "data", "on": True}, footprint=footprint)
    assert [role["rules"] for role in of_kind(render(chart), "ClusterRole").values()] == [FOOTPRINT_RULES]
    assert not of_kind(render(chart, "--set=ns=shop"), "ClusterRole")
    assert not of_kind(render(chart, "--set=enabled=false"), "ClusterRole")


def test_operators_own_account_replaces_all_rbac(charts):
    manifests = render(charts.make("2.0.0"), "--set=upgradeGate.serviceAccountName=mine")
    assert {manifest["kind"] for manifest in manifests} == {"ConfigMap", "Deployment", "Job"}
    assert {pod(manifests, job)["spec"]["serviceAccountName"] for job in of_kind(manifests, "Job")} == {"mine"}


def test_writer_alone_checks_nothing(charts):
    assert list(of_kind(render(charts.make("1.1.0", include=WRITER)), "Job")) == ["acme-upgrade-writer"]


@pytest.mark.parametrize(
    ("flags", "image"),
    [
        ([], "vendor.example/gate@sha256:abc"),
        (["--set=upgradeGate.image.registry=mirror.example:5000"], "mirror.example:5000/gate@sha256:abc"),
        (["--set=upgradeGate.image.tag=7"], "vendor.example/gate:7"),
    ],
)
def test_operators_image_settings_win_over_the_vendors(charts, flags, image):
    defaults = '"image" (dict "registry" "vendor.example" "repository" "gate" "digest" "sha256:abc")'
    defaults += ' "imagePullSecrets" (list "a")'
    chart = charts.make("2.0.0", include=f'{{{{ include "upgrade-gate.v1.guard" (dict "context" . {defaults}) }}}}')
    spec = pod(render(chart, *flags, "--set=upgradeGate.imagePullSecrets[0].name=b"))["spec"]
    assert (spec["containers"][0]["image"], spec["imagePullSecrets"]) == (image, [{"name": "a"}, {"name": "b"}])


def test_image_of_an_earlier_release_fails_the_rendering_wherever_a_pod_would_run_it(charts):
    old = "--set=upgradeGate.image.tag=0.3.0"
    with pytest.raises(RuntimeError, match=r"upgrade-gate:0\.3\.0 is older than the library"):
        render(charts.make("2.0.0"), old)
    for way_on in ("image.tag=null", "image.tag=9.0.0", "image.repository=own-numbers", "mode=off"):
        assert render(charts.make("2.0.0"), old, f"--set=upgradeGate.{way_on}")


def test_pods_have_limits_and_a_mesh_opt_out_that_can_be_removed(charts):
    chart = charts.make("2.0.0")
    template = pod(render(chart))
    assert set(template["spec"]["containers"][0]["resources"]) == {"requests", "limits"}
    assert template["metadata"]["labels"]["sidecar.istio.io/inject"] == "false"
    assert (
        "sidecar.istio.io/inject"
        not in pod(render(chart, r"--set=upgradeGate.podLabels.sidecar\.istio\.io/inject="))["metadata"]["labels"]
    )


def test_long_names_that_differ_only_at_the_end_stay_apart(charts):
    chart = charts.make("2.0.0")
    names = [name for last in "ab" for name in of_kind(render(chart, release="n" * 52 + last), "Job")]
    assert (len(set(names)), max(map(len, names))) == (6, 63)


def test_callers_values_are_left_as_they_were(charts):
    probe = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: values}\n"
    probe += "data: {all: {{ toJson .Values.upgradeGate | quote }}}"
    given = {
        "image": {"tag": "7"},
        "podLabels": {"a": "b"},
        "adopt": {"version": "1.0.0", "to": "2.0.0", "reason": "r"},
    }
    chart = charts.make(
        "2.0.0", include='{{ include "upgrade-gate.v1.guard" . }}\n---\n' + probe, values={"upgradeGate": given}
    )
    assert json.loads(of_kind(render(chart), "ConfigMap")["values"]["data"]["all"]) == given


@pytest.mark.parametrize("helm", [tools.HELM_OLD, tools.HELM_4])
def test_mistakes_stop_the_rendering_with_the_fix(charts, helm):
    chart = charts.make("2.0.0", values={"upgradeGate": {"adopt": {"version": 1.10, "to": "2.0.0", "reason": "r"}}})
    with pytest.raises(RuntimeError, match=r"put quotes around 'version: 1\.1' under upgradeGate"):
        render(chart, helm=helm)
    chart = charts.make("2.0.0")
    (chart / "bundle.yaml").unlink()
    with pytest.raises(RuntimeError, match=r"has no bundle\.yaml beside its Chart\.yaml"):
        render(chart, helm=helm)


AUTO = '{{ include "upgrade-gate.v1.auto-upgrade" (dict "context" . "repo" "oci://charts.example") }}'


def test_auto_upgrade_keeps_to_its_namespace_unless_told_otherwise(charts):
    chart = charts.make("2.0.0", include=AUTO)

    def rendered(*settings, release="acme"):
        flags = [f"--set=upgradeGate.autoUpgrade.{setting}" for setting in settings]
        return {manifest["kind"]: manifest for manifest in render(chart, *flags, release=release)}

    default = rendered(release="r" * 53)
    assert default.keys() == {"Deployment", "ServiceAccount", "Role", "RoleBinding", "CronJob"}
    spec = default["CronJob"]["spec"]
    assert (spec["schedule"], spec["concurrencyPolicy"], spec["suspend"]) == ("0 3 * * *", "Forbid", False)
    assert len(default["CronJob"]["metadata"]["name"]) <= 52
    assert "--max=minor" in spec["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["command"]
    assert rendered("clusterRole=upgrader")["ClusterRoleBinding"]["roleRef"]["name"] == "upgrader"
    assert rendered("serviceAccountName=own").keys() == {"Deployment", "CronJob"}
    assert rendered("suspend=true")["CronJob"]["spec"]["suspend"] is True
    assert rendered("enabled=false").keys() == {"Deployment"}
    umbrella = charts.make("1.0.0", name="umbrella", subcharts=[chart])
    assert "CronJob" not in [manifest["kind"] for manifest in render(umbrella)]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("image.tag=latest", "must not be 'latest'"),
        ("image.tag=0.3.0", "is older than the library"),
        ("max=all", "patch, minor or major"),
        ("activeDeadlineSeconds=600", "above"),
    ],
)
def test_auto_upgrade_rejects_unsafe_settings(charts, setting, message):
    with pytest.raises(RuntimeError, match=message):
        render(charts.make("2.0.0", include=AUTO), f"--set=upgradeGate.autoUpgrade.{setting}")
