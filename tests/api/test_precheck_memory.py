"""What the precheck alone remembers of earlier moves, and hands on to a gate. Helm and the API server are real."""

import json
import shlex

import pytest

from tests.api import test_whose_installation as whose
from tests.api.test_precheck import follow, upgrade
from tests.harness import marks
from tests.harness.charts import GUARD, PRECHECK, SILENCED_GUARD, WRITER, marked, render, statuses
from tests.harness.kube import workload

WITH_SEARCH = '{{ include "upgrade-gate.v1.precheck" (dict "context" . "vars" (dict "search" .Values.search)) }}'
SEARCH = {"vars": {"search": False}, "policy": {"stops": [{"version": "1.5", "when": "search"}]}}


@pytest.fixture
def alone(charts):
    def make(version, *templates, include=PRECHECK, **bundle):
        return charts.make(version, *templates, include=include, **{"policy": {}} | bundle)

    return make


def test_after_a_rollback_both_ends_count(api, alone, check):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        upgrade(api, alone(version)).ok()
    api.helm("rollback", "acme", "1").ok()

    upgrade(api, alone("1.1.0")).failed("[downgrade]", "Choose 3.0.0 or later")
    assert check(api, "1.1.0").codes["downgrade"] == "refusal"
    check(api, "3.0.0").ok()
    upgrade(api, alone("3.0.0")).ok()
    upgrade(api, alone("4.0.0")).ok()


def test_rollback_of_a_change_of_values_leaves_nothing_open(api, alone, check):
    for version in ("1.0.0", "2.0.0", "2.0.0"):
        upgrade(api, alone(version)).ok()
    api.helm("rollback", "acme", "2").ok()
    assert check(api, "3.0.0").codes == {}
    upgrade(api, alone("3.0.0")).ok()


def test_waiver_in_values_serves_once(api, alone):
    def waived(reason):
        return "--set-json=upgradeGate.waivers=" + json.dumps([{"code": "downgrade", "to": "v1.0", "reason": reason}])

    one, two = alone("1.0.0"), alone("2.0.0")
    upgrade(api, two).ok()
    upgrade(api, one, waived("restored")).ok()
    upgrade(api, two, waived("restored")).ok()
    refusal = upgrade(api, one, waived("restored")).failed("[downgrade]", "give it a new reason")
    whose.upgrade(api, alone("1.0.0", include=SILENCED_GUARD), waived("restored")).failed("served an earlier move")
    follow(api, one, refusal, "waivers", YOUR_REASON="again").ok()


def test_way_back_across_an_irreversible_migration_needs_more_than_a_waiver_of_downgrade(api, alone, check):
    one, fill = alone("1.0.0"), {"id": "fill", "introducedIn": "2.0.0", "irreversible": True}
    whose.upgrade(api, alone("2.0.0", include=GUARD, migrations=[fill])).ok()
    api.program("stack-receipt", "migration", "complete", "fill", "--instance=acme").ok()
    waiver = "--set-json=upgradeGate.waivers=" + json.dumps([{"code": "downgrade", "to": "1.0.0", "reason": "asked"}])

    refusal = upgrade(api, one, waiver).failed("[migration-irreversible]")
    api.run("sh", "-c", refusal.advised("patch")).ok()
    upgrade(api, one, waiver).ok()
    upgrade(api, alone("1.1.0")).ok()
    assert check(api, "3.0.0", migrations=[fill]).codes["migration-skipped"] == "refusal", "fill must run again"


def test_refusal_after_an_uninstall_says_how_to_start_over(api, alone):
    whose.upgrade(api, alone("1.0.0", include=GUARD)).ok()
    api.helm("uninstall", "acme").ok()
    three = alone("3.0.0", include=GUARD)
    api.run("sh", "-c", upgrade(api, three).failed("[major-skipped]", "the data is gone").advised("delete")).ok()
    assert "(fresh install)" in whose.upgrade(api, three).ok().out


def test_stop_whose_var_was_ever_true_still_holds(api, alone, check):
    upgrade(api, alone("1.0.0", include=WITH_SEARCH, **SEARCH), "--set=search=true").ok()
    upgrade(api, alone("1.1.0", include=WITH_SEARCH, **SEARCH)).ok()
    upgrade(api, alone("2.0.0", include=WITH_SEARCH, **SEARCH)).failed("[stop-skipped]")

    whose.upgrade(api, alone("1.2.0", include=GUARD, **SEARCH)).ok()
    assert check(api, "2.0.0", **SEARCH).codes == {"stop-skipped": "refusal"}
    upgrade(api, alone("2.0.0", include=GUARD, **SEARCH)).failed("[stop-skipped]. No workload")


@pytest.mark.parametrize(("include", "flags"), [(GUARD, ["--no-hooks"]), (WRITER, [])], ids=["no hooks", "writer"])
def test_record_counts_after_a_release_in_which_no_gate_took_it_in(api, alone, include, flags):
    upgrade(api, alone("1.0.0", include=WITH_SEARCH, **SEARCH), "--set=search=true").ok()
    whose.upgrade(api, alone("1.1.0", include=include, **SEARCH), *flags).ok()
    adoption = "--set-json=upgradeGate.adopt=" + json.dumps({"version": "1.1.0", "to": "2.0.0", "reason": "seen"})
    for judge in (GUARD, SILENCED_GUARD):
        whose.upgrade(api, alone("2.0.0", include=judge, **SEARCH), adoption).failed("skips the required stop 1.5")


def test_release_that_the_installed_bundle_blocks_is_refused_until_a_newer_one_lifts_that(api, alone, check):
    bad = alone("1.5.1")
    upgrade(api, alone("1.5.2", policy={"blocked": [{"version": "1.5.1"}]})).ok()
    upgrade(api, bad).failed("[version-blocked]")
    upgrade(api, alone("1.5.0")).ok()
    upgrade(api, bad).failed("[version-blocked]")
    assert check(api, "1.5.1").codes == {"version-blocked": "refusal"}

    upgrade(api, alone("1.5.3")).ok()
    upgrade(api, bad).ok()


def test_refusal_names_a_stop_at_a_prerelease_or_says_that_there_is_no_route(api, alone):
    policy = {"stops": [{"version": "2.0.0-beta.5"}]}
    upgrade(api, alone("2.0.0-beta.4")).ok()
    upgrade(api, alone("2.0.0", policy=policy)).failed("[stop-skipped]", "Install 2.0.0-beta.5 first")
    for version in ("2.0.0-beta.5", "2.0.0"):
        upgrade(api, alone(version, policy=policy)).ok()
    four = alone("4.0.0", policy={"blocked": [{"version": "3", "through": "3"}]})
    assert "Install" not in upgrade(api, four).failed("[major-skipped]", "There is no route").text


def test_listed_lines_need_no_quotes(api, alone):
    policy = {"lines": [3, 2024, 2025]}
    upgrade(api, alone("3.1.0", policy=policy)).ok()
    upgrade(api, alone("2025.1.0", policy=policy)).failed("skips major 2024")
    upgrade(api, alone("2024.1.0", policy=policy)).ok()


def test_workload_whose_instance_label_was_rewritten_is_found_with_no_managed_by(api, alone):
    web = workload("acme")
    web["metadata"]["labels"] = {"app.kubernetes.io/instance": "prod-acme", "helm.sh/chart": "acme-1.0.0"}
    api.create(web)
    upgrade(api, alone("3.0.0", legacyMarker={"label": "helm.sh/chart"})).failed("1.0.0 -> 3.0.0 skips major 2")


def test_both_look_at_the_rollouts_of_the_release_if_the_footprint_misses_them(api, alone, check):
    missing = {"footprint": [{"selector": "no=match"}]}
    for version in ("1.0.0", "2.0.0"):
        upgrade(api, alone(version, workload("web", replicas=1), **missing)).ok()
    upgrade(api, alone("3.0.0", **missing)).failed("[rollout-unfinished]")
    assert check(api, "3.0.0", **missing).codes == {"rollout-unfinished": "refusal"}


@pytest.mark.parametrize(
    ("include", "flags"), [(PRECHECK, []), (GUARD, []), marks.release(PRECHECK, ["--history-max=1"])]
)
def test_restored_copy_is_not_judged_by_the_records_of_the_original(api, alone, tmp_path, monkeypatch, include, flags):
    monkeypatch.chdir(tmp_path)
    one, two, three = (alone(f"{major}.0.0", include=include) for major in (1, 2, 3))
    whose.upgrade(api, one).ok()
    copy = whose.restored(api)
    for chart in (two, three, three)[: 3 if flags else 2]:
        whose.upgrade(api, chart, *flags).ok()

    refusal = whose.upgrade(copy, three).failed("is a copy", f"names the namespace {api.namespace}")
    assert statuses(copy) == ["deployed"]
    for step in ("get values", "delete secret"):
        copy.run("sh", "-c", refusal.advised(step, NAMESPACE_OF_THE_COPY=copy.namespace)).ok()
    with whose.running_hooks(copy):
        copy.run(*shlex.split(refusal.advised("helm install", NAMESPACE_OF_THE_COPY=copy.namespace, CHART=one))).ok()
    whose.upgrade(copy, three).failed("1.0.0 -> 3.0.0 skips major 2")
    assert (marked(copy), marked(api)) == ("1.0.0", "3.0.0")


@pytest.mark.parametrize("include", [PRECHECK, GUARD], ids=["precheck", "guard"])
def test_version_that_has_run_counts_after_a_change_of_values_has_broken_it(api, alone, include):
    def release(version):
        web = workload("web", image="web:{{ .Values.tag | default .Chart.Version }}", replicas=1)
        web["metadata"]["labels"] = {"app.kubernetes.io/instance": "acme"}
        return alone(version, web, include=include)

    def marker_in(manifests):
        return next(one for one in manifests if one["metadata"]["name"] == "acme-upgrade-marker")

    two, three = release("2.0.0"), release("3.0.0")
    for chart in (release("1.0.0"), two):
        whose.upgrade(api, chart).ok()
    refusal = upgrade(api, three).failed("[rollout-unfinished]", "has 0 of 0 pods updated")
    api.run("sh", "-c", refusal.advised("describe")).ok()
    upgrade(api, three, "--dry-run=server", *shlex.split(refusal.advised("waivers"))).ok()

    api.set_status("deployment", "web", observedGeneration=2, replicas=1, updatedReplicas=1, readyReplicas=1)
    assert "ALLOWED" not in whose.upgrade(api, two, "--set=tag=broken").ok().out, "it starts no pod"
    stored = marker_in(api.stored("manifest"))
    assert stored["data"]["ran"] == "2.0.0"
    assert stored == marker_in(render(two, "--is-upgrade")), "helm-diff would always show a change"
    assert "ran" not in marker_in(render(two))["data"], "Argo CD has seen nothing run"
    whose.upgrade(api, three).ok()
