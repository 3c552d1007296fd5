"""Nobody gets stuck: failed upgrades, rollbacks, waivers and lost receipts. Printed remedies are run as printed."""

import json
import re

from tests.harness.charts import WRITER, running, statuses
from tests.harness.control_plane import until
from tests.harness.kube import RESTRICTED


def task(script, migration="backfill", **arguments):
    container = {"image": "busybox:1.37", "command": ["sh", "-c", script], "securityContext": RESTRICTED}
    given = json.dumps(
        {"id": migration, "container": container, "pod": {"terminationGracePeriodSeconds": 0}} | arguments
    )
    return f'{{{{ include "upgrade-gate.v1.migration" (set (fromJson `{given}`) "context" .) }}}}'


def upgrade(kube, chart, *flags):
    return kube.helm("upgrade", "--install", "acme", chart, *flags)


def actions(kube):
    return [
        " ".join(filter(None, map(e.get, ("action", "subject", "reason"))))
        for e in json.loads(kube.receipt()["history"])
    ]


def test_refusal_under_atomic_leaves_a_deployed_release_with_or_without_a_receipt(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    upgrade(kube, charts.make("4.0.0"), "--atomic").failed("skips major 3")
    assert (statuses(kube)[-1], running(kube), kube.receipt()["version"]) == ("deployed", "2.0.0", "2.0.0")

    kube.kubectl("delete", "configmap", "acme-upgrade-receipt")
    result = upgrade(kube, charts.make("3.0.0"), "--atomic").failed("receipt-missing")
    assert (statuses(kube)[-1], running(kube)) == ("deployed", "2.0.0")
    # The rollback ran the writer of 2.0.0, which cannot know that 2.0.0 was reached safely.
    assert "version" not in kube.receipt()
    upgrade(kube, charts.make("3.0.0"), "--atomic", "--set", re.search("--set '(.*)'", result.text)[1]).ok()


def test_bare_rollback_after_two_refusals_does_not_deploy_the_refused_version(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    for _ in range(2):
        upgrade(kube, charts.make("4.0.0")).failed("major-skipped")
    result = kube.helm("rollback", "acme").failed("revision-refused", "pending-rollback", "last revision of 2.0.0")
    assert (running(kube), statuses(kube)[-1]) == ("2.0.0", "pending-rollback")
    assert kube.run(
        "sh", "-c", re.search("helm rollback acme REVISION.*", result.text)[0].replace("REVISION", "1")
    ).ok()
    upgrade(kube, charts.make("3.0.0")).ok()


def test_refusal_of_a_release_that_drops_an_object_leaves_a_way_back_and_a_way_on(kube, charts):
    """Helm 3 rolls back from the refused manifest, and fails on what is in the cluster and not in that."""
    upgrade(kube, charts.make("2.0.0", {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "old"}})).ok()
    before = kube.get("deployment", "acme-acme")
    upgrade(kube, charts.make("4.0.0"), "--atomic").failed("skips major 3")
    assert statuses(kube).count("deployed") == 1
    assert statuses(kube)[-1] == ("failed" if kube.helm_version.startswith("3.") else "deployed")
    assert kube.get("deployment", "acme-acme")["spec"] == before["spec"]

    kube.helm("rollback", "acme", "1").ok()
    assert (statuses(kube)[-1], running(kube)) == ("deployed", "2.0.0")
    upgrade(kube, charts.make("3.0.0"), "--atomic").ok()


def test_rollback_across_an_irreversible_migration_is_refused_until_waived(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    migration = {"id": "backfill", "introducedIn": "2.1.0", "irreversible": True}
    upgrade(kube, charts.make("2.1.0", task("true", hook="pre-upgrade"), migrations=[migration])).ok()
    assert kube.state("backfill") == "complete"

    result = kube.helm("rollback", "acme", "1").failed("migration-irreversible")
    assert running(kube) == "2.1.0"
    kube.follow(result, "waiver.")
    assert "Waived (YOUR REASON)" in kube.helm("rollback", "acme", "1").ok().text
    assert (running(kube), kube.receipt()["version"], kube.state("backfill")) == ("2.0.0", "2.0.0", "pending")
    assert not [key for key in kube.receipt() if key.startswith("waiver.")]
    assert "waived migration-irreversible backfill YOUR REASON" in actions(kube)


def test_rollback_across_a_reversible_migration_passes_and_the_migration_runs_again(kube, charts):
    migrations = [{"id": "backfill", "introducedIn": "2.1.0"}]
    upgrade(kube, charts.make("2.0.0")).ok()
    upgrade(kube, charts.make("2.1.0", task("true"), migrations=migrations)).ok()
    kube.await_state("backfill", "complete")

    kube.helm("rollback", "acme", "1").ok()
    assert (kube.receipt()["version"], kube.state("backfill")) == ("2.0.0", "pending")
    assert "reset backfill the stack went back to 2.0.0" in actions(kube)
    three = charts.make("3.0.0", migrations=migrations)
    upgrade(kube, three).failed("migration-skipped", "Route: 2.0.0 -> 2.x (2.1.0 or later) -> 3.0.0")
    upgrade(kube, charts.make("2.1.0", task("true"), migrations=migrations)).ok()
    kube.await_state("backfill", "complete")
    upgrade(kube, three).ok()


def test_waiver_lifts_one_finding_for_one_target_and_nothing_when_replayed(kube, charts):
    waiver = "--set-json=upgradeGate.waivers=" + json.dumps(
        [{"code": "major-skipped", "to": "4.0.0", "reason": "ticket 7"}]
    )
    upgrade(kube, charts.make("2.0.0")).ok()
    result = upgrade(kube, charts.make("4.0.0", policy={"stops": [{"version": "2.3"}]}), waiver)
    result.failed("skips the required stop 2.3", "Waived (ticket 7)")
    upgrade(kube, charts.make("4.0.0"), waiver).ok()
    assert "waived major-skipped ticket 7" in actions(kube)

    upgrade(kube, charts.make("6.0.0"), "--reuse-values").failed("4.0.0 -> 6.0.0 skips major 5")
    assert "ticket 7" in kube.helm("get", "values", "acme").out


def test_deleted_receipt_is_restored_by_the_printed_adoption(kube, charts):
    migrations = [{"id": "backfill", "introducedIn": "2.0.0"}]
    upgrade(kube, charts.make("2.0.0")).ok()
    kube.kubectl("delete", "configmap", "acme-upgrade-receipt")
    three = charts.make("3.0.0", migrations=migrations)
    result = upgrade(kube, three).failed("receipt-missing", "the receipt was lost")
    adopt = re.search("--set '(.*)'", result.text)[1].replace("INSTALLED_VERSION", "2.0.0")

    # An adoption does not know what the migrations did.
    result = upgrade(kube, three, "--set", adopt).failed("backfill has no report", "with the same adoption")
    kube.follow(result, "complete")
    upgrade(kube, three, "--set", adopt).ok()
    assert "adopted YOUR REASON" in actions(kube)


def test_receipt_outlives_an_uninstall_until_it_is_deleted_as_printed(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    kube.helm("uninstall", "acme").ok()
    result = upgrade(kube, charts.make("4.0.0")).failed("2.0.0 -> 4.0.0 skips major 3", "receipt-orphaned")
    kube.follow(result, "delete configmap")
    assert "(fresh install)" in upgrade(kube, charts.make("4.0.0")).ok().text


def test_upgrade_with_no_hooks_counts_only_once_it_is_applied_with_them(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    upgrade(kube, charts.make("3.0.0"), "--no-hooks").ok()
    upgrade(kube, charts.make("4.0.0")).failed("2.0.0 -> 4.0.0 skips major 3")
    upgrade(kube, charts.make("3.0.0")).ok()
    upgrade(kube, charts.make("4.0.0")).ok()


def test_writer_that_failed_silently_leaves_an_attempt_that_guards_both_ways(kube, charts):
    upgrade(kube, charts.make("2.0.0")).ok()
    disarmed = charts.make("3.0.0")
    hooks = disarmed / "charts/upgrade-gate/templates/_writer.tpl"
    hooks.write_text(hooks.read_text().replace('"--best-effort"', '"--best-effort" "--namespace=elsewhere"'))
    assert "the receipt was not written" in upgrade(kube, disarmed).ok().text
    assert (running(kube), kube.receipt()["version"]) == ("3.0.0", "2.0.0")

    upgrade(kube, charts.make("2.5.0")).failed("downgrade", "3.0.0 may have changed the data")
    upgrade(kube, charts.make("4.0.0")).failed("major-skipped", "attempt-unfinished", "apply 3.0.0 again")
    upgrade(kube, charts.make("3.0.0")).ok()
    upgrade(kube, charts.make("4.0.0")).ok()


def test_legacy_marker_lets_a_vendor_gate_at_once(kube, charts):
    marker = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "acme-info"}, "data": {"app": "v7.2.0"}}
    declared = {"legacyMarker": {"configMap": "${release}-info", "key": "app"}, "policy": {}}
    upgrade(kube, charts.make("7.2.0", marker, include="")).ok()
    upgrade(kube, charts.make("9.0.0", **declared)).failed("7.2.0 -> 9.0.0 skips major 8")
    upgrade(kube, charts.make("8.0.0", **declared)).ok()
    assert kube.receipt()["version"] == "8.0.0"


def test_retried_pod_keeps_the_deadline_and_a_job_that_is_gone_shows_as_unknown(cluster, charts):
    migrations = [{"id": "backfill", "introducedIn": "1.1.0"}]
    chart = charts.make("1.1.0", task("sleep 600", deadline="2h"), include=WRITER, migrations=migrations)
    upgrade(cluster, chart).ok()
    cluster.await_state("backfill", "running")

    def report():
        return json.loads(cluster.receipt()["migration.backfill"])

    first = report()
    cluster.kubectl("delete", "pod", first["by"])
    until(lambda: report()["by"] != first["by"], "a second pod", pause=1)
    assert (report()["deadline"], report()["startedAt"]) == (first["deadline"], first["startedAt"])
    assert re.search(r"backfill +running", cluster.program("stack-receipt", "show").ok().out)

    cluster.kubectl("delete", "job", first["job"].partition("/")[2])
    assert re.search(r"backfill +unknown +its Job \S+ is gone", cluster.program("stack-receipt", "show").ok().out)
    assert cluster.program("stack-receipt", "migration", "wait", "backfill", "--instance=acme").status == 3
    upgrade(cluster, charts.make("2.0.0", migrations=migrations)).failed("migration-incomplete")


def test_wrapped_task_that_fails_is_never_complete(cluster, charts):
    upgrade(cluster, charts.make("1.1.0", task("exit 1", job={"backoffLimit": 0}), include=WRITER)).ok()
    cluster.kubectl("wait", "job", "--all", "--for=condition=Failed", "--timeout=120s")
    shown = cluster.program("stack-receipt", "show", "-o", "json").json["migrations"]["backfill"]
    assert (shown["state"], shown["shownAs"]) == ("failed", "failed")
