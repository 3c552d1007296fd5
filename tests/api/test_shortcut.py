"""A change of values starts no pod, under real Helm on a real API server."""

import yaml

from tests.harness.jobs import running_hooks


def events(kube):
    hooks = yaml.safe_load_all(kube.helm("get", "hooks", "acme").ok().out)
    return {e for hook in hooks if hook for e in hook["metadata"]["annotations"]["helm.sh/hook"].split(",")}


def test_change_of_values_needs_no_hook_and_keeps_those_of_a_rollback(api, charts):
    chart, labelled = charts.make("2.0.0"), "--set=upgradeGate.labels.team=shop,upgradeGate.networkPolicy.enabled=true"
    with running_hooks(api):
        api.helm("install", "acme", chart, labelled).ok()
    assert api.get("configmap", "acme-upgrade-receipt")["metadata"]["labels"]["team"] == "shop"
    api.helm("upgrade", "acme", chart, labelled, "--set=replicas=2", "--timeout=20s").ok()
    assert events(api) == {"pre-install", "post-install", "pre-rollback", "post-rollback"}
