"""The gate judges the version that runs, and says which version it means. Helm and the hooks are real."""

import shlex

import pytest
import yaml

from tests.api.test_whose_installation import upgrade
from tests.harness import marks, tools, vendors
from tests.harness.charts import SILENCE, marked, render
from tests.harness.jobs import running_hooks
from tests.harness.kube import workload
from tests.harness.lock import ON
from tests.harness.repositories import Repository

EITHER_KIND = pytest.mark.parametrize("flags", [marks.release([]), ["--no-hooks"]], ids=["guard", "precheck"])


@pytest.fixture
def gated(api, tmp_path):
    """Runs `init` on a chart with a tag, and gives a function that packages it."""

    def init(*flags, **policy):
        chart = vendors.with_tag(tmp_path)
        assert "the app version" in api.run("stack-preflight", "init", chart, *flags).ok().out
        fields = yaml.safe_load((chart / "bundle.yaml").read_text())
        (chart / "bundle.yaml").write_text(yaml.safe_dump(fields | {"policy": fields["policy"] | policy}))
        return lambda version, app: vendors.packaged(chart, version, f"--app-version={app}")

    return init


@pytest.mark.parametrize("flags", [[], ["--no-hooks"]], ids=["guard", "precheck"])
def test_tag_in_values_is_judged_and_recorded(api, gated, tmp_path, flags):
    old = vendors.packaged(vendors.with_tag(tmp_path / "old", "0.9.0", "3.0.0"), "0.9.0")
    release = gated(*flags)
    upgrade(api, old, "--set=image.tag=4.0.0-alpine").ok()
    upgrade(api, release("1.1.0", "6.0.0"), "--reset-values").failed("4.0.0 -> 6.0.0 skips major 5")
    upgrade(api, five := release("1.0.0", "5.0.0"), "--reset-values").ok()
    refusal = upgrade(api, five, "--set=image.tag=7.0.0").failed("acme app version 5.0.0 -> 7.0.0", "major-skipped")
    assert "Install the newest chart with app version 6.x first" in refusal.text
    assert "If your values set the image's tag, change that too." in refusal.text

    upgrade(api, five, "--set=image.tag=5.1.0@sha256:" + "0" * 64).ok()
    later = upgrade(api, release("1.2.0", "7.0.0"), "--reuse-values").ok()
    assert (marked(api), api.receipt().get("version", "5.1.0")) == ("5.1.0", "5.1.0")
    assert "digest-changed" not in later.out


@EITHER_KIND
def test_tag_that_is_no_version_must_be_stated_and_the_statement_holds_for_that_tag_only(api, gated, flags):
    chart = gated(*flags)("1.0.0", "5.0.0")
    upgrade(api, chart).ok()
    for setting in ("tag=0a1b2c3", "tag=1234567", "tag=5-rc1", "digest=sha256:" + "0" * 64, "tag=latest"):
        refusal = upgrade(api, chart, f"--set=image.{setting}").failed("[version-unknown]")

    def stated(version):
        return "--set=image.tag=latest", *shlex.split(refusal.advised("upgradeGate.version", APP_VERSION=version))

    upgrade(api, chart, *stated("7.0.0")).failed("5.0.0 -> 7.0.0 skips major 6")
    upgrade(api, chart, *stated("6.0.0")).ok()
    assert marked(api) == "6.0.0"
    upgrade(api, chart, "--reuse-values", "--set=image.tag=edge").failed("[version-unknown]")
    upgrade(api, chart, "--reuse-values", "--set=image.tag=8.0.0").failed("6.0.0 -> 8.0.0 skips major 7")
    upgrade(api, chart, "--set=image.tag=edge,upgradeGate.mode=warn").ok()
    upgrade(api, chart, "--set=image.tag=6.1.0").failed("holds no version" if flags else "is not a version")


@EITHER_KIND
def test_adoption_of_a_tag_that_is_no_version_names_that_cause(api, gated, tmp_path, flags):
    upgrade(api, vendors.packaged(vendors.with_tag(tmp_path / "old", "0.9.0", "latest"), "0.9.0")).ok()
    chart = gated(*flags)("1.0.0", "5.0.0")
    refusal = upgrade(api, chart).failed("receipt-missing")

    def adopting(version):
        return upgrade(api, chart, *shlex.split(refusal.advised("upgradeGate.adopt", INSTALLED_VERSION=version)))

    adopting("latest").failed("adopt needs a reason, and a version such as 1.4.0")
    adopting("4.0.0").ok()


def test_tag_beyond_the_listed_lines_must_be_stated(api, gated):
    chart = gated(step="minor", lines=["4.8", "5.0"])("1.0.0", "5.0.0")
    upgrade(api, chart, "--set=image.tag=5.0.9").ok()
    refusal = upgrade(api, chart, "--set=image.tag=5.4.0").failed("[version-unknown]", "newer than")
    upgrade(api, chart, "--set=image.tag=5.4.0", *shlex.split(refusal.advised("upgradeGate.version"))).ok()


@EITHER_KIND
def test_app_version_with_four_numbers(api, gated, flags):
    release = gated(*flags, downgrade="never")
    upgrade(api, nine := release("1.0.0", "3.4.3.9")).ok()
    upgrade(api, release("1.0.1", "3.4.3.10")).ok()
    upgrade(api, nine).failed("acme app version 3.4.3.10 -> 3.4.3.9 goes back too far")


@pytest.mark.release
def test_lock_admits_app_versions_with_four_numbers_and_denies_a_tag_that_no_gate_has_seen(api, gated):
    release = gated()
    upgrade(api, release("1.0.0", "3.4.3.9"), ON).ok()
    upgrade(api, ten := release("1.0.1", "3.4.3.10"), ON).ok()
    upgrade(api, ten, ON, "--no-hooks", "--set=image.tag=3.4.3.11").failed("admits only 3.4.3.9, 3.4.3.10.")


def test_gate_says_app_version_and_how_to_find_the_chart_and_the_installed_version(api, charts, tmp_path):
    def release(version, app, include):
        chart = charts.make(version, include=include, policy={})
        (chart / "Chart.yaml").write_text(f"{{apiVersion: v2, name: acme, version: {version}, appVersion: {app}}}")
        return chart

    by_app = SILENCE + '{{ include "upgrade-gate.v1.guard" (dict "context" . "version" .Chart.AppVersion) }}'
    upgrade(api, release("1.0.0", "2.0.0", " ")).ok()
    four = release("1.2.0", "4.0.0", by_app)
    unknown = upgrade(api, four).failed("APP VERSION of the revision")
    assert "2.0.0" in api.follow(unknown, "helm history").out
    adoption = shlex.split(unknown.printed("adopt", INSTALLED_VERSION="2.0.0"))
    refusal = upgrade(api, four, *adoption).failed(
        "Install the newest chart with app version 3.x first", "not chart versions"
    )
    assert "If your values set the image's tag, change that too." in refusal.text
    assert refusal.printed("helm search") == "helm search repo acme --versions"


def test_fleet_check_and_matrix_judge_the_app_version_with_and_without_helm(api, gated, cli, monkeypatch):
    release = gated()
    five, six, seven = (release(f"1.{n}.0", f"{n + 5}.0.0") for n in range(3))
    cli("stack-receipt adopt 5.0.0 --reason=seen --receipt=r.yaml").ok()
    for path in (str(tools.helm().parent), "/nowhere"):
        monkeypatch.setenv("PATH", path)
        cli("stack-preflight fleet", seven, "r.yaml").failed("acme app version 7.0.0: 1 refused", "route 6.x")
        cli("stack-preflight check --receipt=r.yaml", seven).failed("acme app version 5.0.0 -> 7.0.0 skips major 6")
        matrix = cli("stack-preflight matrix", five, six, seven, *["--bundles-only"] * (path == "/nowhere")).ok()
        assert "5.0.0 (chart 1.0.0) -> 6.0.0 (chart 1.1.0) -> 7.0.0 (chart 1.2.0)" in matrix.out
        assert "app versions" in matrix.err


def test_two_charts_may_carry_one_app_version(api, gated, tmp_path):
    release = gated()
    first = release("1.0.0", "5.0.0")
    with (tmp_path / "acme/bundle.yaml").open("a") as file:
        file.write("vars: {new: true}\n")
    second = release("1.0.1", "5.0.0")
    matrix = api.run("stack-preflight", "matrix", "-o=json", second, first, release("1.1.0", "6.0.0")).ok()
    assert matrix.json["releases"]["5.0.0"] == str(second)
    api.run("stack-preflight", "lint", first, second).ok()


@pytest.mark.parametrize("kind", ["http", "oci"])
@pytest.mark.release
def test_upgrade_goes_by_app_versions_and_leaves_a_pinned_tag_alone(api, gated, tmp_path, kind):
    release = gated(blocked=[{"version": "6.1", "through": "6.2"}])
    apps = ["5.0.0", "6.0.0", "6.1.0", "6.2.3", "7.0.0"]
    with Repository(api, tmp_path, kind).serving() as repository:
        packages = [release(f"1.{minor}.0", app) for minor, app in enumerate(apps)]
        upgrade(api, packages[0], "--set=image.tag=5.0.0").ok()
        for package in packages:
            tools.call("tar", "-xf", package, "--one-top-level=" + package.stem, cwd=tmp_path)
        repository.publish(*(tmp_path / package.stem / "acme" for package in packages))
        command = ["stack-preflight", "upgrade", "acme", "acme", "-o=json", "--dry-run", "--repo", repository.url]
        command += ["--credentials", repository.credentials]
        assert api.program(*command).failed("image tag").json["result"] == "left-alone"
        upgrade(api, packages[0], "--reset-values").ok()
        assert api.program(*command).ok().json["hops"] == ["6.0.0", "7.0.0"]


@pytest.mark.release
def test_upgrade_takes_each_app_version_and_then_a_newer_chart_of_the_same_one(api, gated, tmp_path):
    release = gated()
    # No controller is here to roll out the Deployment.
    for template in set((tmp_path / "acme/templates").iterdir()) - {tmp_path / "acme/templates/upgrade-gate.yaml"}:
        template.unlink()

    def publish(version, app):
        package = release(version, app)
        tools.call("tar", "-xf", package, "--one-top-level=" + package.stem, cwd=tmp_path)
        repository.publish(tmp_path / package.stem / "acme")

    def run():
        flags = ["-o=json", "--helm-timeout=2m", "--repo", repository.url, "--credentials", repository.credentials]
        with running_hooks(api):
            outcome = api.program("stack-preflight", "upgrade", "acme", "acme", *flags).ok().json
        return outcome["result"], api.helm("get", "metadata", "acme", "-o=json").json["version"]

    upgrade(api, release("1.0.0", "5.0.0")).ok()
    with Repository(api, tmp_path, "http").serving() as repository:
        publish("1.1.0", "6.0.0")
        publish("1.2.0", "7.0.0")
        assert run() == ("upgraded", "1.2.0")
        publish("1.2.1", "7.0.0")
        assert run() == ("upgraded", "1.2.1")
        assert run() == ("current", "1.2.1")


@pytest.mark.release
def test_route_leads_through_an_ungated_release_that_shows_its_version(api, tmp_path):
    series = []
    for minor in range(4, 12):
        chart = vendors.like_harbor(tmp_path / str(minor), f"1.{minor}.0", f"2.{minor}.0", has_label=minor > 8)
        series.append(chart)
    api.run("stack-preflight", "init", series[-1]).ok()
    api.run("stack-preflight", "lint", *series).ok()
    route = "2.4.0 (chart 1.4.0) -> 2.10.0 (chart 1.10.0) -> 2.11.0 (chart 1.11.0)"
    assert route in api.run("stack-preflight", "matrix", *series).out
    with (series[-1] / "bundle.yaml").open("a") as file:
        file.write("policy: {step: minor, maxSteps: 2}\n")
    api.run("stack-preflight", "lint", *series).ok()
    route = " -> ".join(f"2.{minor}.0 (chart 1.{minor}.0)" for minor in (4, 6, 8, 10, 11))
    assert route in api.run("stack-preflight", "matrix", *series).out


def test_vendor_can_choose_the_charts_version(api, tmp_path):
    chart = vendors.with_tag(tmp_path)
    assert "the chart's version" in api.run("stack-preflight", "init", chart, "--judge=chart").ok().out
    upgrade(api, chart).ok()
    assert marked(api) == "1.0.0"


DIGEST = "sha256:" + "a" * 64


@pytest.fixture
def tagged(charts):
    """Makes a chart whose image has a tag and a digest in values."""

    def make(app, template="precheck", start="", **bundle):
        arguments = '"version" (.Values.tag | default .Chart.AppVersion) "digest" .Values.digest "devVersion" "dev"'
        include = f'{start}{{{{ include "upgrade-gate.v1.{template}" (dict "context" . {arguments}) }}}}'
        image = "web:{{ .Values.tag | default .Chart.AppVersion }}{{ with .Values.digest }}@{{ . }}{{ end }}"
        web = workload("web", image=image, labels={"app.kubernetes.io/instance": "acme"})
        chart = charts.make("0.1.0", web, include=include, **{"policy": {}} | bundle)
        (chart / "Chart.yaml").write_text(f"{{apiVersion: v2, name: acme, version: 0.1.0, appVersion: '{app}'}}")
        return chart

    return make


def stating(tag, version):
    return f"--set-string=tag={tag},upgradeGate.version.tag={tag},upgradeGate.version.is={version}"


@pytest.mark.parametrize("kind", [("precheck", ""), ("guard", SILENCE)], ids=["precheck", "gate"])
def test_new_tag_beside_the_digest_that_runs_is_refused(api, tagged, kind):
    one, two = tagged("1.0.0", *kind), tagged("2.0.0", *kind)
    upgrade(api, one, f"--set=digest={DIGEST}").ok()
    for same in (f"digest={DIGEST}", f"tag=2.0.0@{DIGEST}"):
        upgrade(api, two, f"--set={same}").failed("version-unknown", "changes the tag and keeps the digest")
    upgrade(api, two, f"--set=digest={DIGEST}", stating("2.0.0", "1.0.1")).ok()
    assert marked(api) == "1.0.1"
    upgrade(api, two, "--set=digest=" + "b" * 64).ok()
    upgrade(api, tagged("3.0.0", *kind), "--reset-values").ok()


def test_statement_expires_with_the_app_version_for_which_it_was_made(api, tagged):
    two, four = tagged("2.0.0"), tagged("4.0.0")
    for _ in range(2):
        upgrade(api, two, stating("latest", "1.0.0")).ok()
    refusal = upgrade(api, four, "--reuse-values").failed("[version-unknown]", "was not made for this chart")

    def stated(version):
        return upgrade(api, four, *shlex.split(refusal.advised("upgradeGate.version", APP_VERSION=version)))

    stated("4.0.0").failed("1.0.0 -> 4.0.0 skips major 2")
    stated("1.0.0").ok()
    upgrade(api, tagged("5.0.0"), "--reuse-values").failed("[version-unknown]", "version.for=5.0.0")


def test_statement_that_an_earlier_library_applied_is_not_taken_for_a_new_one(api, tagged):
    upgrade(api, tagged("1.0.0"), stating("latest", "1.0.0")).ok()
    api.kubectl("patch", "configmap", "acme-upgrade-marker", "-p", '{"data": {"statement": null, "statedFor": null}}')
    upgrade(api, tagged("4.0.0"), "--reuse-values").failed("[version-unknown]")
    upgrade(api, tagged("1.0.0"), "--reuse-values").ok()


def test_with_no_cluster_a_statement_for_another_app_version_needs_its_for(tagged):
    assert render(tagged("1.0.0"), stating("latest", "1.0.0"))
    with pytest.raises(RuntimeError, match=r"version\.for=4\.0\.0"):
        render(tagged("4.0.0"), stating("latest", "1.0.0"))
    assert render(tagged("4.0.0"), stating("latest", "1.0.0"), "--set=upgradeGate.version.for=4.0.0")


def test_statement_that_contradicts_an_exact_tag_is_refused(api, tagged):
    chart = tagged("3.0.0")
    refusal = upgrade(api, chart, stating("3.0.0", "1.0.0")).failed("[version-unknown]", "contradicts")
    upgrade(api, chart, "--set=tag=3.0.0", *shlex.split(refusal.advised("upgradeGate.version"))).ok()
    assert marked(api) == "3.0.0"


@EITHER_KIND
def test_tag_of_a_whole_major_is_any_release_of_it(api, tagged, flags):
    chart = tagged("34.0.2", "precheck" if flags else "guard")
    upgrade(api, chart, "--set=tag=32.0.5").ok()
    upgrade(api, chart, "--set=tag=34-apache").failed("32.0.5 -> 34.0.0 skips major 33")
    for tag in ("33-apache", "34.0.2", "34-apache", "35.0.1"):
        upgrade(api, chart, f"--set=tag={tag}").ok()


@pytest.mark.parametrize(
    ("tag", "policy", "version"),
    [
        ("34-apache", {"stops": [{"version": "33.5"}], "barriers": [{"version": "34"}]}, "34.0.0"),
        ("34.1-apache", {"step": "minor", "stops": [{"version": "34.1"}]}, "34.1.0"),
        ("34-apache", {"step": "minor"}, None),
        ("34-apache", {"downgrade": "within-minor"}, None),
        ("34-apache", {"stops": [{"version": "34.0"}]}, None),
        ("34-apache", {"blocked": [{"version": "34.0.0"}]}, None),
    ],
)
def test_tag_of_a_line_is_unknown_if_a_rule_tells_its_releases_apart(tagged, tag, policy, version):
    chart = tagged("34.0.2", policy=policy)
    if version:
        assert version in [one.get("data", {}).get("version") for one in render(chart, f"--set=tag={tag}")]
    else:
        with pytest.raises(RuntimeError, match="version-unknown"):
            render(chart, f"--set=tag={tag}")


@pytest.mark.parametrize("app", ["", "dev"])
def test_lines_need_no_app_version(tagged, app):
    chart = tagged(app, "guard", policy={"lines": ["3", "4"]})
    assert render(chart, "--set=tag=4.1.0")
    with pytest.raises(RuntimeError, match="newer than every release"):
        render(chart, "--set=tag=5.0.0")


@EITHER_KIND
def test_chart_of_the_main_branch_installs_and_does_not_replace_a_release(api, tagged, flags):
    main, release = (tagged(app, "precheck" if flags else "guard") for app in ("dev", "2.0.0"))
    assert render(main)
    for _ in range(2):
        upgrade(api, main).ok()
    api.helm("uninstall", "acme").ok()

    upgrade(api, release, "--set=tag=dev").failed("[version-unknown]")
    upgrade(api, release).ok()
    upgrade(api, main).failed("[version-unknown]")
    upgrade(api, main, "--set=tag=4.0.0").failed("2.0.0 -> 4.0.0 skips major 3")
