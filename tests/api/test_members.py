"""What the writer reads of a stack's members and components, from a real API server."""

import base64
import gzip

import pytest

from tests.harness.kube import workload

PASSWORD = "only-in-the-release-record"


@pytest.fixture
def writer(api, cli, write):
    def run(*flags, **fields):
        path = write("bundle.yaml", {"stack": "acme", "version": "2.0.0"} | fields)
        return cli("stack-receipt write -o json", path, "--kubeconfig", api.kubeconfig, "-n", api.namespace, *flags)

    return run


def of_release(release, labels, name=None, **options):
    manifest = workload(name or release, **options)
    manifest["metadata"] |= {"labels": labels, "annotations": {"meta.helm.sh/release-name": release}}
    return manifest


def test_only_a_label_that_shows_the_version_of_the_member_s_own_chart_counts(api, writer):
    long, suffix = "c" * 62, "-" + "a" * 60
    api.create(
        of_release("flux", {"helm.sh/chart": "flux-2.0.0_0123456789ab"}),
        of_release("flux", {"helm.sh/chart": "redis-7.0.0"}, "redis"),
        of_release("harbor", {"app.kubernetes.io/version": "2.0.0"}),
        of_release("cut", {"helm.sh/chart": f"cut-2.0.0{suffix}"[:63]}),
        of_release("mixed", {"helm.sh/chart": "mixed-2.0.0"}),
        of_release("mixed", {"helm.sh/chart": "mixed-1.0.0"}, "worker"),
        of_release("umbrella", {"helm.sh/chart": "redis-2.0.0"}),
        of_release("bare", {}),
        of_release("long", {"helm.sh/chart": long}),
    )
    releases = [{"name": name} for name in ("flux", "mixed", "umbrella", "bare")]
    releases += [{"name": "harbor", "label": "app.kubernetes.io/version"}, {"name": "absent", "verify": False}]
    releases += [{"name": "cut", "version": f"2.0.0{suffix}"}, {"name": "long", "chart": long}]
    lagging = writer(releases=releases).ok().json["attempt"]["lagging"]
    assert {key.partition("/")[2] for key in lagging} == {"mixed", "umbrella", "bare", "long"}


def test_component_is_recorded_as_its_workload_shows_it(api, writer):
    api.create(of_release("db", {"helm.sh/chart": "db-2.0.0"}, kind="StatefulSet", image="cassandra:4.1.3"))
    component = {"name": "db", "version": "5.0.2", "workload": {"kind": "StatefulSet", "name": "db"}}
    result = writer(releases=[{"name": "db"}], components=[component]).ok()
    assert (result.json["version"], result.json["components"]["db"]["version"]) == ("2.0.0", "4.1.3")
    assert "has db 4.1.3, and the bundle says 5.0.2" in result.err


def test_record_that_makes_no_sense_holds_the_version_and_is_never_quoted(api, writer, write):
    contents = {
        "text": PASSWORD,
        "version": f'{{"chart": {{"metadata": {{"name": "a", "version": "{PASSWORD}"}}}}, "info": {{"status": "a"}}}}',
    }
    for name, content in contents.items():
        record = base64.b64encode(gzip.compress(content.encode())).decode()
        api.kubectl("create", "secret", "generic", f"sh.helm.release.v1.{name}.v1", f"--from-literal=release={record}")
    settings = write("settings.yaml", {"helmRecords": {f"{api.namespace}/{name}": "1" for name in contents}})
    result = writer("--settings", settings, releases=[{"name": name, "verify": "helm"} for name in contents]).ok()
    assert [why.endswith("that Helm 3 or 4 wrote.") for why in result.json["attempt"]["lagging"].values()] == [True] * 2
    assert PASSWORD not in result.text + str(api.receipt())
