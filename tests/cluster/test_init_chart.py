"""The README's way to add the gate."""

from tests.harness import vendors


def test_chart_from_helm_create_refuses_a_jump_right_after_init(cluster, tmp_path):
    chart = vendors.created(tmp_path)
    cluster.helm("install", "prod", chart, "--set=replicaCount=0").ok()
    cluster.run("stack-preflight", "init", chart).ok()
    cluster.helm("lint", "--strict", chart).ok()
    cluster.run("stack-preflight", "lint", chart).ok()

    jump = cluster.helm("upgrade", "prod", vendors.packaged(chart, "0.2.0", "--app-version=3.0.0"))
    jump.failed("REFUSED: shop app version 1.16.0 -> 3.0.0 skips major 2 [major-skipped].")
    assert cluster.get("deployment", "prod-shop")["metadata"]["labels"]["helm.sh/chart"] == "shop-0.1.0"
