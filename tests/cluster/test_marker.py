"""What happens behind the gate's back is noticed at the next upgrade. The ways out are in tests/api/test_marker.py."""

import json
import re
from dataclasses import replace

import pytest
import yaml

from tests.cluster.test_gitops import argo_sync, outcome
from tests.harness import tools
from tests.harness.charts import WRITER, labelled, marked, running, statuses
from tests.harness.mishaps import restore_receipt, with_gate_deleted


def upgrade(kube, chart, *flags):
    return kube.helm("upgrade", "--install", "acme", chart, *flags)


def leave_pending_rollback(kube, refusal):
    kube.run("sh", "-c", re.search("kubectl .* delete secret .*", refusal.text)[0]).ok()


def state(kube):
    """What runs, what the marker says and what the receipt says."""
    return running(kube), marked(kube), kube.receipt().get("version")


def test_receipt_that_ordinary_actions_have_made_false_is_not_believed(kube, charts):
    upgrade(kube, charts.make("1.0.0", include="")).ok()
    mistyped = charts.make("3.0.0", footprint=[{"selector": "app.kubernetes.io/instanse=${release}"}])
    upgrade(kube, mistyped).failed("receipt-missing", f"Found Deployment {kube.namespace}/acme-acme")

    upgrade(kube, charts.make("1.1.0", include=WRITER)).ok()
    backup = kube.receipt()
    upgrade(kube, charts.make("2.0.0")).ok()
    revision_of_2_0 = len(statuses(kube))

    # A rollback to a release that has no hooks.
    kube.helm("rollback", "acme", "1").ok()
    assert state(kube) == ("1.0.0", None, "2.0.0")
    upgrade(kube, charts.make("3.0.0")).failed("receipt-stale", "Apply 2.0.0 again")
    upgrade(kube, charts.make("2.0.0")).ok()

    # A safe move with no hooks holds nothing up.
    upgrade(kube, charts.make("2.0.1"), "--no-hooks").ok()
    assert state(kube) == ("2.0.1", "2.0.1", "2.0.0")
    assert "2.0.1 was applied with no check" in upgrade(kube, charts.make("3.0.0")).ok().text

    # A lost receipt does not open the way back.
    restore_receipt(kube, None)
    result = kube.helm("rollback", "acme", revision_of_2_0).failed("REFUSED: rolling back", "downgrade")
    leave_pending_rollback(kube, result)
    assert state(kube) == ("3.0.0", "3.0.0", None)

    # Nor does an old one, and no advice leads there.
    restore_receipt(kube, backup)
    upgrade(kube, charts.make("2.1.0")).failed("receipt-stale", "downgrade")
    result = upgrade(kube, charts.make("3.0.1")).failed("The receipt says 1.1.0, and 3.0.0 was applied last")
    assert "Route:" not in result.text
    assert "2.x" not in result.text
    kube.follow(result, "waiver.receipt-stale.3.0.0")
    upgrade(kube, charts.make("3.0.1")).ok()
    assert state(kube) == ("3.0.1", "3.0.1", "3.0.1")


@pytest.mark.parametrize(("helm", "how"), [(tools.HELM_3, "gate deleted"), (tools.HELM_4, "no hooks")])
def test_unchecked_jump_never_becomes_a_clean_record(cluster, charts, helm, how):
    kube, jumped = replace(cluster, helm_version=helm), ("4.0.0", "4.0.0", "2.0.0")
    upgrade(kube, charts.make("2.0.0")).ok()
    if how == "no hooks":
        upgrade(kube, charts.make("4.0.0"), "--no-hooks").ok()
    else:
        result = with_gate_deleted(kube, "acme-upgrade-gate", "upgrade", "acme", charts.make("4.0.0")).ok()
        assert "No gate allowed the move to 4.0.0, and it skips major 3" in result.text
    assert state(kube) == jumped

    # Helm's own rollback passes, and so runs the writer of 4.0.0.
    upgrade(kube, charts.make("4.0.1"), "--atomic").failed("receipt-stale", "the receipt was not written")
    assert (state(kube), statuses(kube)[-1]) == (jumped, "deployed")

    leave_pending_rollback(kube, kube.helm("rollback", "acme", "1").failed("receipt-stale"))
    kube.helm("rollback", "acme", "2").ok()
    upgrade(kube, charts.make("4.0.0")).failed("receipt-stale", "That move skips major 3")
    assert state(kube) == jumped
    assert "attempt" not in kube.receipt()


def argo_apply(
    kube, chart, selected=lambda manifest: not manifest["metadata"].get("annotations", {}).get("helm.sh/hook")
):
    """With no selection, this is a self-heal: every object and no hook."""
    manifests = [m for m in yaml.safe_load_all(kube.helm("template", "acme", chart).ok().out) if m and selected(m)]
    kube.kubectl("apply", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))


def test_argo_cd_syncs_that_skip_hooks_are_judged_by_the_next_full_sync(cluster, charts):
    assert argo_sync(cluster, charts.make("2.0.0")) == "Synced"
    argo_apply(cluster, charts.make("2.1.0"))
    assert state(cluster) == ("2.1.0", "2.1.0", "2.0.0")
    assert argo_sync(cluster, charts.make("3.0.0")) == "Synced"

    # After a refusal, a selective sync lets self-heal apply the rest.
    five = charts.make("5.0.0")
    assert argo_sync(cluster, five).startswith("REFUSED: acme 3.0.0 -> 5.0.0 skips major 4")
    argo_apply(cluster, five, lambda manifest: manifest["kind"] == "Deployment")
    argo_apply(cluster, five)
    assert "The receipt says 3.0.0, and 5.0.0 was applied last" in argo_sync(cluster, five)

    cluster.kubectl("delete", "job", "acme-upgrade-writer", "--cascade=foreground")
    argo_apply(cluster, five, lambda manifest: manifest["metadata"]["name"] == "acme-upgrade-writer")
    assert outcome(cluster, "acme-upgrade-writer") == "Complete"
    assert state(cluster) == ("5.0.0", "5.0.0", "3.0.0")


def test_chart_label_gates_the_very_first_release_that_has_the_library(kube, charts):
    web = labelled("web", {"helm.sh/chart": "{{ .Chart.Name }}-{{ .Chart.Version }}"})
    gated = {"legacyMarker": {"label": "helm.sh/chart"}, "policy": {"step": "minor"}}
    upgrade(kube, charts.make("1.3.2", web, include="")).ok()
    upgrade(kube, charts.make("1.5.0", web, **gated), "--atomic").failed("1.3.2 -> 1.5.0", "minor-skipped")
    assert state(kube) == ("1.3.2", None, None)
    assert "ALLOWED: acme 1.3.2 -> 1.4.0." in upgrade(kube, charts.make("1.4.0", web, **gated)).ok().text
    assert state(kube) == ("1.4.0", "1.4.0", "1.4.0")


def test_way_back_up_from_a_release_with_no_hooks_is_checked_and_needs_a_readable_label(kube, charts):
    fill = {"id": "fill", "introducedIn": "1.3.0", "requiredBefore": "1.4.0"}

    def release(version, label=None, **options):
        web = labelled("web", {"helm.sh/chart": label or f"acme-{version}"})
        return charts.make(version, web, legacyMarker={"label": "helm.sh/chart"}, migrations=[fill], **options)

    recorded = release("1.4.0")
    upgrade(kube, recorded).ok()
    upgrade(kube, release("1.2.0", include="")).ok()
    upgrade(kube, recorded).failed("REFUSED", "migration-skipped")

    upgrade(kube, release("1.2.1", label="1.2.x", include="")).ok()
    held = upgrade(kube, recorded).failed("UNDECIDED", "receipt-stale", "the legacy marker is unreadable")
    assert state(kube) == ("1.2.1", None, "1.4.0")
    kube.follow(held, "waiver.receipt-stale")
    upgrade(kube, recorded).ok()
    assert state(kube) == ("1.4.0", "1.4.0", "1.4.0")
