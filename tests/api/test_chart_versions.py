"""The chart's own version, in a chart that is judged by its app's. Helm and the hooks are real."""

import os

import pytest
import yaml

from receipt.safety.route import Hop
from stack_tools.rehearse.script import RenderedRelease, write_script
from stack_tools.series.releases import SeriesOptions, read_releases
from stack_tools.series.traces import series_of
from tests.api.test_whose_installation import OWN_LABEL, UNGATED, upgrade
from tests.harness import marks, tools
from tests.harness.charts import SILENCE, labelled, render, running
from tests.harness.repositories import Repository
from tests.world import V

BY_APP = '{{ include "upgrade-gate.v1.guard" (dict "context" . "version" .Chart.AppVersion) }}'
ALONE = BY_APP.replace("guard", "precheck")
BARRIER = {"chartBarriers": [{"version": "2.0.0", "reason": "renames its claims"}]}
CROSSED = "The chart goes from 1.0.0 to 2.0.0, and needs manual work before 2.0.0: it renames its claims."


@pytest.fixture
def release(charts, monkeypatch):
    """Makes a chart of a version and an app version."""
    monkeypatch.setenv("PATH", f"{tools.helm().parent}{os.pathsep}{os.environ['PATH']}")

    def make(version, app, *templates, include=BY_APP, **bundle):
        chart = charts.make(version, *templates, include=include, **{"policy": {"receiptsSince": "5.0.0"}} | bundle)
        about = {"apiVersion": "v2", "name": "acme", "version": version, "appVersion": app}
        (chart / "Chart.yaml").write_text(yaml.safe_dump(about))
        return chart

    return make


def test_barrier_holds_between_two_charts_of_one_app_version_until_it_is_waived(api, release):
    upgrade(api, release("1.0.0", "5.0.0")).ok()
    two = release("2.0.0", "5.0.0", **BARRIER)
    api.program("stack-preflight", "check", two, "--release=acme").failed("barrier-crossed", CROSSED)
    refusal = upgrade(api, two).failed("needs manual work to take its chart to 2.0.0", CROSSED)
    assert running(api) == "1.0.0"
    api.follow(refusal, "waiver")
    upgrade(api, two).ok()
    assert running(api) == "2.0.0"


@pytest.mark.release
def test_barrier_that_was_announced_early_holds_though_the_bundle_is_the_same(api, release):
    upgrade(api, release("1.0.0", "5.0.0", **BARRIER)).ok()
    two = release("2.0.0", "5.0.0", **BARRIER)
    api.follow(upgrade(api, two).failed(CROSSED), "waiver")
    upgrade(api, two).ok()
    later = release("2.1.0", "6.0.0", **BARRIER)
    assert "barrier-crossed" not in upgrade(api, later).ok().text
    # An uninstall takes the marker and the labels away, and the receipt still knows the chart.
    api.helm("uninstall", "acme", "--no-hooks").ok()
    assert "barrier-crossed" not in upgrade(api, later).ok().text


@pytest.mark.release
@pytest.mark.parametrize("templates", [[labelled("web", OWN_LABEL)], []], ids=["label", "record"])
def test_chart_from_before_the_gate_shows_its_version_in_a_label_or_in_helms_record(api, release, templates):
    upgrade(api, release("1.0.0", "5.0.0", *templates, include=UNGATED)).ok()
    if templates:
        api.kubectl("delete", "secret", "--selector=owner=helm")
    upgrade(api, release("2.0.0", "5.0.0", *templates, **BARRIER)).failed(CROSSED)


@pytest.mark.release
def test_chart_of_unknown_version_is_taken_to_be_below_the_barrier(api, release):
    upgrade(api, release("2.0.0", "5.0.0", include=UNGATED)).ok()
    api.kubectl("delete", "secret", "--selector=owner=helm")
    later = release("2.1.0", "5.0.0", **BARRIER)
    api.follow(upgrade(api, later).failed("Nothing shows which chart is installed"), "waiver")
    upgrade(api, later).ok()


@pytest.mark.release
def test_barrier_with_a_var_holds_only_where_that_is_on(api, release):
    fields = {"vars": {"db": False}, "chartBarriers": [{"version": "2.0.0", "when": "db"}]}
    upgrade(api, release("1.0.0", "5.0.0", vars={"db": False})).ok()
    upgrade(api, release("2.0.0", "5.0.0", **fields)).ok()
    fields = {"vars": {"other": True}, "chartBarriers": [{"version": "3.0.0", "when": "other"}]}
    upgrade(api, release("3.0.0", "5.0.0", **fields)).failed("barrier-crossed")


@pytest.mark.parametrize(
    ("include", "said"),
    [
        (ALONE, "only the hooks can honour the bundle's chartBarriers"),
        ('{{ include "upgrade-gate.v1.gate" (dict "context" . "ofStack" true) }}', "a stack has no chart of its own"),
    ],
    ids=["precheck", "stack"],
)
def test_include_that_cannot_honour_the_barrier_fails_by_its_name(release, include, said):
    with pytest.raises(RuntimeError, match=said):
        render(release("2.0.0", "5.0.0", include=include, **BARRIER))


def test_matrix_names_the_charts_and_knows_the_barrier(release, cli):
    series = [release("1.0.0", "5.0.0"), release("2.0.0", "6.0.0", **BARRIER), release("2.1.0", "7.0.0", **BARRIER)]
    assert cli("stack-preflight matrix", *series).ok().out.splitlines()[-2:] == [
        "5.0.0 (chart 1.0.0) has no route: a barrier is in the way",
        "6.0.0 (chart 2.0.0) -> 7.0.0 (chart 2.1.0)",
    ]
    assert "Not run: footprint, chartBarriers." in cli("stack-preflight check --from=5.0.0", series[1]).ok().out


@pytest.mark.release
def test_lint_advises_the_barrier_and_wants_it_in_every_later_chart(release, cli):
    old, new = labelled("web", {}), labelled("web", {})
    new["spec"]["selector"]["matchLabels"]["tier"] = "web"
    one = release("1.0.0", "5.0.0", old)
    advice = cli("stack-preflight lint", one, release("2.0.0", "5.0.0", new)).failed("immutable-field-changed")
    fields = yaml.safe_load(next(part for part in advice.out.split("`") if part.startswith("chartBarriers")))
    two = release("2.0.0", "5.0.0", new, **fields)
    cli("stack-preflight lint", one, two).ok()
    assert '"2.0.0"' not in cli("stack-preflight matrix -o renovate", one, two).ok().out.replace("2[.]0[.]0", '"2.0.0"')
    without = cli("stack-preflight lint", one, two, release("2.1.0", "5.1.0", new))
    without.failed("barrier-dropped", "5.1.0 (chart 2.1.0) lacks the chart's barrier 2.0.0")


@pytest.mark.release
def test_upgrade_names_the_charts_and_stops_at_the_barrier(api, release, tmp_path):
    series = [release("1.0.0", "5.0.0"), release("1.1.0", "6.0.0"), release("2.0.0", "7.0.0", **BARRIER)]
    upgrade(api, series[0]).ok()
    with Repository(api, tmp_path, "http").serving() as repository:
        repository.publish(*series)
        flags = ["acme", "acme", "--repo", repository.url, "--credentials", repository.credentials, "--dry-run"]
        result = api.program("stack-preflight", "upgrade", *flags, "--to=7.0.0")
    result.failed(
        "acme would go 5.0.0 (chart 1.0.0) -> 6.0.0 (chart 1.1.0).",
        "The move from 6.0.0 (chart 1.1.0) to 7.0.0 (chart 2.0.0) is refused: barrier-crossed.",
    )


@pytest.mark.parametrize("installed", [0, marks.release(1)], ids=["later hop", "first hop"])
def test_upgrade_stops_at_a_barrier_that_only_a_later_chart_declares(api, release, tmp_path, installed):
    series = [release("1.0.0", "5.0.0"), release("1.1.0", "6.0.0"), release("2.0.0", "7.0.0")]
    upgrade(api, series[installed]).ok()
    with Repository(api, tmp_path, "http").serving() as repository:
        repository.publish(*series, release("2.1.0", "8.0.0", **BARRIER))
        flags = ["acme", "acme", "--repo", repository.url, "--credentials", repository.credentials, "--dry-run"]
        result = api.program("stack-preflight", "upgrade", *flags)
    result.failed("The move from 6.0.0 (chart 1.1.0) to 7.0.0 (chart 2.0.0) is refused: barrier-crossed.")


@pytest.mark.release
@pytest.mark.parametrize(
    ("include", "said"),
    [
        (BY_APP, "Install the newest chart with app version 2.9.x to 2.10.x first"),
        (SILENCE + BY_APP, "Route: 2.8.0 -> 2.10.x -> 2.11.x to 2.12.x -> 2.13.0"),
    ],
    ids=["precheck", "gate"],
)
def test_refusal_names_the_lines_that_the_next_chart_may_have(api, release, include, said):
    policy = {"receiptsSince": "2.8.0", "step": "minor", "maxSteps": 2}
    upgrade(api, release("1.0.0", "2.8.0", policy=policy)).ok()
    refusal = upgrade(api, release("1.5.0", "2.13.0", include=include, policy=policy))
    refusal.failed("Install the newest chart with app version", said)
    assert "below" not in refusal.text


def test_gate_and_precheck_name_a_range_of_app_versions_alike(charts):
    names = {
        ("2.9.0", "2.11.0"): "2.9.x to 2.10.x",
        ("2.9.3", "2.11.0"): "2.9.3 to 2.10.x",
        ("3.0.0", "5.0.0"): "3.x to 4.x",
        ("2.3.0", "4.0.0"): "2.3.x to 3.x",
        ("3.0.0", "3.2.0"): "3.0.x to 3.1.x",
        ("2.3.0", "2.3.5"): "2.3.0 to 2.3.4",
        ("2.0.0", "3.0.0"): "2.x",
        ("2.3.4", "2.4.0"): "2.3.x (2.3.4 or later)",
        ("2.3.0", "4.0.0-rc.1"): "below 4.0.0-rc.1 (2.3.0 or later)",
    }
    move, lines = '(dict "config" (dict "isAppVersion" true))', ["said:"]
    for ends in names:
        keys = " ".join(f'(include "upgrade-gate.v2._version-key" "{version}")' for version in ends)
        lines.append(f'- {{{{ include "upgrade-gate.v2._hop" (list {move} {keys}) }}}}')
    [said] = [one["said"] for one in render(charts.make("1.0.0", include="\n".join(lines))) if "said" in one]
    assert said == [f"the newest chart with app version {words}" for words in names.values()]
    assert {ends: Hop(*map(V, ends)).as_app_versions for ends in names} == names


@pytest.mark.release
def test_rehearsal_plans_the_refusal_between_two_charts_of_one_app_version(release):
    series = [release("1.0.0", "5.0.0"), release("2.0.0", "5.0.0", **BARRIER)]
    releases = read_releases(SeriesOptions(paths=list(map(str, series))))
    rendered = [RenderedRelease(one.bundle, None, True, "acme", chart_version=one.chart_version) for one in releases]
    tours = write_script(rendered, series_of(releases), series_of(releases))
    assert [list(map(str, tour)) for tour in tours] == [
        ["install 5.0.0 (chart 2.0.0)"],
        [
            "install 5.0.0 (chart 1.0.0)",
            "upgrade 5.0.0 (chart 1.0.0) -> 5.0.0 (chart 2.0.0) is refused (barrier-crossed)",
        ],
    ]
