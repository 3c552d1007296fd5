"""A rehearsal touches nothing that it did not make."""

import secrets

from tests.harness.kube import workload


def test_it_does_not_start_where_it_could_do_harm(api, charts, cli, monkeypatch, tmp_path):
    for name, value in api.environment().items():
        monkeypatch.setenv(name, value)
    name = f"r-{secrets.token_hex(4)}"
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}}
    api.create(role, workload())
    before = api.get("clusterrole", name), api.get("deployments")
    old, new = charts.make("1.1.0"), charts.make("2.0.0")
    stray = workload("stray")
    stray["metadata"]["namespace"] = api.namespace

    def stopped(*arguments):
        result = cli(f"stack-preflight rehearse -n {name}", *arguments)
        assert result.status == 2, result.text
        return result.err

    assert "--context NAME" in stopped(old, new)
    assert "--context NAME" in stopped(old, new, "--context=")
    assert f"The namespace {api.namespace} exists." in stopped(old, new, "--context=test", "-n", api.namespace)
    assert f"namespaces/{api.namespace}, which exists" in stopped(old, charts.make("2.0.0", stray), "--context=test")
    assert f"clusterroles/{name}, which exists" in stopped(old, charts.make("2.0.0", role), "--context=test")
    assert "is no chart" in stopped(old, new / "bundle.yaml", "--context=test")
    assert "no upgrade to rehearse" in stopped(old, "--context=test")
    assert "a file that can be written" in stopped(old, new, "--context=test", "--junit", tmp_path / "no/such.xml")
    cli(f"stack-preflight rehearse -n {name} --context=mistyped", old, new).failed("mistyped")

    assert (api.get("clusterrole", name), api.get("deployments")) == before
    assert "deletionTimestamp" not in api.get("namespace", api.namespace)["metadata"]
    assert api.get("namespace", name) is None
