"""Upgrades and rollbacks under real Helm that need no pod. The hooks' commands run on this machine."""

import json
import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from tests.api.test_values_survive import helm
from tests.api.test_whose_installation import upgrade
from tests.harness import marks, tools
from tests.harness.charts import running, statuses
from tests.harness.jobs import running_hooks
from tests.harness.kube import workload

DATABASE = json.dumps(workload("db", "StatefulSet", "cassandra:{{ .Values.tag | default .Values.default }}"))
WITH_VARS = """{{ include "upgrade-gate.v1.guard" (dict "context" . "vars" (pick .Values "bundled" "tag")) }}"""


def with_database(charts, version, tag):
    component = {"name": "cassandra", "when": "bundled", "version": "${tag}"}
    return charts.make(
        version,
        f"{{{{ if .Values.bundled }}}}{DATABASE}{{{{ end }}}}",
        include=WITH_VARS,
        values={"bundled": True, "tag": "", "default": tag},
        vars={"bundled": True, "tag": tag},
        components=[component | {"workload": {"kind": "StatefulSet", "name": "db"}}],
    )


def test_retried_first_install_is_not_mistaken_for_an_old_cluster(api, charts):
    chart = charts.make("3.0.0", workload("invalid", "StatefulSet", replicas=-1))
    upgrade(api, chart).failed("invalid")
    assert (running(api), "version" in api.receipt()) == ("3.0.0", False)

    upgrade(api, charts.make("3.0.0")).ok()
    assert api.receipt()["version"] == "3.0.0"


@pytest.mark.parametrize("flag", ["--reuse-values", marks.release("--reset-then-reuse-values")])
def test_reused_values_freeze_neither_version_nor_policy_nor_image(api, charts, flag):
    def chart(version, **policy):
        include = f'{{{{ include "upgrade-gate.v1.guard" (dict "context" . "image" (dict "tag" "of-{version}")) }}}}'
        return charts.make(version, include=include, policy=policy)

    api.helm("install", "acme", chart("1.1.0", step="any"), "--no-hooks", "--set=mine=kept").ok()
    api.put_receipt(version="1.1.0")

    upgrade(api, chart("3.0.0"), flag).failed("1.1.0 -> 3.0.0 skips major 2")
    upgrade(api, chart("2.0.0"), flag).ok()
    assert api.receipt()["version"] == "2.0.0"
    assert set(re.findall(r"upgrade-gate:(of-[\d.]+)", json.dumps(api.stored("hooks")))) == {"of-2.0.0"}


def test_flux_digest_versions_change_no_verdict(api, charts):
    upgrade(api, charts.make("2.0.0+0123456789ab")).ok()
    receipt = api.receipt()

    assert "digest-changed" not in upgrade(api, charts.make("2.0.0+ba9876543210")).ok().text
    assert api.receipt() == receipt
    upgrade(api, charts.make("4.0.0+0123456789ab")).failed("2.0.0 -> 4.0.0 skips major 3")


def test_subcharts_and_two_releases_in_one_namespace_each_have_a_receipt(api, charts):
    def umbrella(version):
        footprint = [{"selector": "app.kubernetes.io/instance=${release},chart=db"}]
        return charts.make("1.1.0", subcharts=[charts.make(version, name="db", stack="db", footprint=footprint)])

    helm(api, "install", "one", umbrella("4.0.0")).ok()
    helm(api, "install", "two", charts.make("7.0.0")).ok()
    assert [api.receipt(name)["version"] for name in ("one", "one-db", "two")] == ["1.1.0", "4.0.0", "7.0.0"]
    helm(api, "upgrade", "one", umbrella("6.0.0")).failed("db 4.0.0 -> 6.0.0 skips major 5")
    assert running(api, "one-db") == "4.0.0"


@marks.silenced_precheck
def test_bare_rollback_after_two_refusals_does_not_deploy_the_refused_version(api, charts):
    upgrade(api, charts.make("2.0.0")).ok()
    for _ in range(2):
        upgrade(api, charts.make("4.0.0")).failed("major-skipped")
    result = helm(api, "rollback", "acme").failed("revision-refused", "pending-rollback", "last revision of 2.0.0")
    assert (running(api), statuses(api)[-1]) == ("2.0.0", "pending-rollback")
    with running_hooks(api):
        api.follow(result, "helm rollback", REVISION=1)
    upgrade(api, charts.make("3.0.0")).ok()


@pytest.mark.parametrize("version", [tools.HELM_3, marks.release(tools.HELM_4)])
@marks.silenced_precheck
def test_refusal_of_a_release_that_drops_an_object_leaves_a_way_back_and_a_way_on(api, charts, version):
    """Helm 3 rolls back from the refused manifest, and fails on what is in the cluster and not in that."""
    api = replace(api, helm_version=version)
    upgrade(api, charts.make("2.0.0", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old"}})).ok()
    # Helm 4 waits for this status, and here no controller writes it.
    conditions = [
        {"type": kind, "status": "True", "reason": "NewReplicaSetAvailable"} for kind in ("Available", "Progressing")
    ]
    api.set_status("deployment", "acme-acme", observedGeneration=1, conditions=conditions)
    before = api.get("deployment", "acme-acme")
    upgrade(api, charts.make("4.0.0"), "--atomic").failed("skips major 3")
    assert statuses(api).count("deployed") == 1
    assert statuses(api)[-1] == ("failed" if api.helm_version.startswith("3.") else "deployed")
    assert api.get("deployment", "acme-acme")["spec"] == before["spec"]

    helm(api, "rollback", "acme", "1").ok()
    assert (statuses(api)[-1], running(api)) == ("deployed", "2.0.0")
    upgrade(api, charts.make("3.0.0")).ok()


def test_pinned_tag_and_external_database_cause_no_false_refusal(api, charts):
    helm(api, "install", "acme", with_database(charts, "2.0.0", "3.11.4")).ok()
    helm(api, "upgrade", "acme", with_database(charts, "3.0.0", "5.0.2"), "--set=tag=3.11.4").ok()
    helm(api, "upgrade", "acme", with_database(charts, "4.0.0", "6.0.0"), "--set=bundled=false").ok()
    assert (api.receipt()["version"], api.get("statefulset", "db")) == ("4.0.0", None)


def test_closed_window_in_values_stops_an_upgrade_and_neither_writer_nor_rollback(api, charts, write):
    start = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    values = write("values.yaml", {"upgradeGate": {"windows": [{"start": start, "duration": "1h", "timeZone": "UTC"}]}})
    helm(api, "install", "acme", charts.make("2.0.0"), "-f", values).ok()
    refused = helm(api, "upgrade", "acme", newer := charts.make("2.1.0"), "-f", values)
    api.follow(refused.failed("window-closed", "The next opens at"), "patch")
    helm(api, "upgrade", "acme", newer, "-f", values).ok()
    helm(api, "rollback", "acme", "1").ok()
    assert (running(api), api.receipt()["version"]) == ("2.0.0", "2.0.0")
