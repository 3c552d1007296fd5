"""The way out of a refused rollback deploys nothing, so a failed migration cannot be passed by."""

from tests.cluster.test_recovery import task, upgrade
from tests.harness.charts import running, statuses

REWRITE = {"id": "rewrite", "introducedIn": "2.1.0", "irreversible": True}


def test_failed_irreversible_migration_under_atomic_leaves_a_way_to_try_again(kube, charts):
    def release(script):
        migration = task(script, "rewrite", hook="pre-upgrade", job={"backoffLimit": 0})
        return charts.make("2.1.0", migration, migrations=[REWRITE])

    upgrade(kube, charts.make("2.0.0")).ok()
    before = kube.get("deployment", "acme-acme")

    result = upgrade(kube, release("exit 1"), "--atomic").failed("migration-irreversible", "pending-rollback")
    assert statuses(kube) == ["deployed", "failed", "pending-rollback"]
    # A rollback to the failed revision would deploy it without its migration.
    assert "helm rollback" not in result.text
    upgrade(kube, release("true")).failed("another operation")

    kube.follow(result, "delete secret")
    assert statuses(kube) == ["deployed", "failed"]
    after = kube.get("deployment", "acme-acme")
    assert (after["metadata"]["uid"], after["spec"]) == (before["metadata"]["uid"], before["spec"])
    assert (running(kube), kube.receipt()["version"], kube.state("rewrite")) == ("2.0.0", "2.0.0", "failed")

    upgrade(kube, release("true"), "--atomic").ok()
    assert (running(kube), kube.receipt()["version"], kube.state("rewrite")) == ("2.1.0", "2.1.0", "complete")
    assert "attempt" not in kube.receipt()
