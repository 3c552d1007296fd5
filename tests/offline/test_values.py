"""Every value and argument of the library is understood, or refused by name. By real Helm."""

import json
import shutil

import pytest
import yaml

from receipt._text import parse_duration
from tests.harness import tools
from tests.harness.charts import HOOKS, LIBRARY, render

AUTO = '{{ include "upgrade-gate.v1.auto-upgrade" (dict "context" . "repo" "oci://charts.example") }}'
TASK = '"id" "m" "container" (dict "image" "i")'
RELEASED = tools.ROOT / "tests/fixtures/library-0.1.0"
each_helm = pytest.mark.parametrize("helm", [tools.HELM_OLD, tools.HELM_3, tools.HELM_4])


@pytest.fixture
def rendered(charts, write):
    chart = charts.make("2.0.0", AUTO)

    def run(values, *flags, **options):
        return render(chart, "--values", write("values.yaml", f"upgradeGate: {values}"), *flags, **options)

    return run


def including(template, arguments):
    return f'{{{{ include "upgrade-gate.v1.{template}" (dict "context" . {arguments}) }}}}'


def refusal(run, *arguments, **options):
    with pytest.raises(RuntimeError) as error:
        run(*arguments, **options)
    return str(error.value).partition("failed:\n")[2]


def first(manifests, kind):
    return next(manifest for manifest in manifests if manifest["kind"] == kind)


@each_helm
def test_other_spellings_render_the_same_as_the_plain_ones(rendered, helm):
    spelled = """{timeoutSeconds: 90s, activeDeadlineSeconds: 4m, rbac: {create: "false"}, imagePullSecrets: [a],
      podLabels: {build: 20241225}, nodeSelector: {gpu: true}, env: [{name: PORT, value: 9}],
      tolerations: [{key: k, value: 1, tolerationSeconds: "0"}],
      autoUpgrade: {suspend: "True", plainHttp: "false", waitSeconds: 1d1h30m, helmTimeoutSeconds: "090",
        activeDeadlineSeconds: 30d, proxy: {noProxy: [a, b]}}}"""
    plain = """{timeoutSeconds: 90, activeDeadlineSeconds: 240, rbac: {create: false}, imagePullSecrets: [{name: a}],
      podLabels: {build: "20241225"}, nodeSelector: {gpu: "true"}, env: [{name: PORT, value: "9"}],
      tolerations: [{key: k, value: "1", tolerationSeconds: 0}],
      autoUpgrade: {suspend: true, plainHttp: false, waitSeconds: 91800, helmTimeoutSeconds: 90,
        activeDeadlineSeconds: 2592000, proxy: {noProxy: "a,b"}}}"""
    manifests = rendered(spelled, "--set=upgradeGate.image.tag=20241225", helm=helm)
    assert manifests == rendered(plain, "--set-string=upgradeGate.image.tag=20241225", helm=helm)
    text = json.dumps(manifests)
    for part in ("--timeout=90", 'Seconds": 240', 'Seconds": 2592000', "--wait=91800", "gate:20241225", "HOST),a,b"):
        assert part in text
    assert '"Role"' not in text
    assert "--plain-http" not in text


@each_helm
def test_nil_and_empty_values_are_not_set(rendered, helm):
    empty = """{timeoutSeconds: "", rbac: {create: null}, image: {tag: null}, tolerations: {}, resources: [],
      reporters: [null], window: null, autoUpgrade: {enabled: null, proxy: null, max: ""}, global: {a: b}}"""
    assert rendered(empty, helm=helm) == rendered("null", helm=helm)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("false", "upgradeGate is false. Set it to a mapping with any of the keys activeDeadlineSeconds, adopt,"),
        ("{window: []}", "upgradeGate.window is not a known key. Remove it, or use one of: activeDeadlineSeconds,"),
        ("{image: {registy: r}}", "upgradeGate.image.registy is not a known key"),
        ("{reporters: [{serviceAccount: a, ns: b}]}", "upgradeGate.reporters[0].ns is not a known key"),
        ("{autoUpgrade: {proxy: {http: p}}}", "upgradeGate.autoUpgrade.proxy.http is not a known key"),
        ("{resources: {cpu: 1}}", "upgradeGate.resources.cpu is not a known key"),
        ("{imagePullSecrets: [{secret: a}]}", "upgradeGate.imagePullSecrets[0].secret is not a known key"),
        ("{image: {tag: 20241225}}", "put quotes around 'tag: 20241225' under upgradeGate.image"),
        ("{image: {tag: 2.0}}", "put quotes around 'tag: 2' under upgradeGate.image"),
        ("{podLabels: {v: 1.10}}", "put quotes around 'v: 1.1' under upgradeGate.podLabels"),
        ("{image: 'gate:1'}", 'upgradeGate.image is "gate:1". Set it to a mapping with any of the keys digest,'),
        ("{image: {pullPolicy: always}}", "Set it to Always, IfNotPresent or Never."),
        ("{autoUpgrade: false}", "is false. Set it to a mapping, as in upgradeGate.autoUpgrade.enabled=false."),
        ("{autoUpgrade: {enabled: 'no'}}", 'upgradeGate.autoUpgrade.enabled is "no". Set it to true or false.'),
        ("{rbac: {create: 0}}", "upgradeGate.rbac.create is 0. Set it to true or false."),
        ("{timeoutSeconds: 500ms}", 'upgradeGate.timeoutSeconds is "500ms". Set it to whole seconds, or a duration'),
        ("{timeoutSeconds: -1}", "upgradeGate.timeoutSeconds is -1."),
        ("{activeDeadlineSeconds: 0}", "upgradeGate.activeDeadlineSeconds is 0. Set it to one second or more."),
        ("{windows: {start: x}}", "upgradeGate.windows is a mapping. Set it to a list."),
        ("{serviceAccountName: [a]}", "upgradeGate.serviceAccountName is a list. Set it to text."),
        ("{securityContext: false}", "upgradeGate.securityContext is false. Set it to a mapping."),
        ("{}\nupgrade-gate: {timeoutSeconds: 5}", "Move it to upgradeGate.timeoutSeconds."),
    ],
)
def test_value_that_cannot_be_understood_is_refused_by_name(rendered, values, message):
    assert message in refusal(rendered, values)


@pytest.mark.parametrize(
    ("template", "arguments", "message"),
    [
        ("hooks", '"var" (dict "a" "b")', "the hooks template's arguments.var is not a known key"),
        ("writer", '"serviceAccountName" "a"', "arguments.serviceAccountName is not a known key"),
        ("gate", '"version" 1.10', "put quotes around 'version: 1.1'"),
        ("hooks", '"vars" (dict "search" (dict "enabled" true))', "vars.search is a mapping. Set it to text."),
        ("auto-upgrade", '"repository" "r"', "the auto-upgrade template's arguments.repository is not a known key"),
        ("migration", TASK + ' "hook" "pre-install,pre-upgrde"', '"pre-upgrde", which is no event'),
        ("migration", TASK + ' "hookWeight" "first"', 'hookWeight is "first". Set it to a whole number.'),
        ("migration", TASK + ' "deadline" "1 week"', 'deadline is "1 week". Set it to whole seconds, or a'),
        ("migration", TASK + ' "pod" (dict "containers" (list "c"))', "the library writes pod.containers"),
    ],
)
def test_argument_that_cannot_be_understood_is_refused_by_name(charts, template, arguments, message):
    assert message in refusal(render, charts.make("2.0.0", include=including(template, arguments)))


def test_arguments_have_other_spellings_too(charts):
    def text(template, arguments):
        return json.dumps(render(charts.make("2.0.0", include=including(template, arguments))))

    assert "pre-rollback" not in text("hooks", '"rollback" "false"')
    assert "pre-rollback" in text("hooks", '"rollback" .Values.unset')
    task = text("migration", TASK + ' "hook" (list "pre-install" "pre-upgrade") "deadline" 2592000')
    assert '"pre-install,pre-upgrade"' in task
    assert "--deadline=2592000" in task


@each_helm
@pytest.mark.parametrize("name", ["stack-gate", "stack-receipt"])
def test_ready_made_charts_check_their_own_values(charts, write, name, helm):
    chart = charts.ready_made(name)
    flags = [f"--set-file=bundle={write('bundle.yaml', 'stack: acme')}", "--set=version=2.0.0,global.a=b"]
    assert first(render(chart, *flags, helm=helm), "Job")
    assert "upgrade-gate: waivers is not a known key" in refusal(render, chart, *flags, "--set=waivers=a", helm=helm)
    assert "quotes around 'db: 1.1' under vars" in refusal(render, chart, *flags, "--set-json=vars.db=1.10", helm=helm)


def umbrella(charts, other_library, other_wins):
    """Has a chart with today's library, and one with another. Helm prefers the templates of the first by name."""
    other = charts.make("2.0.0", AUTO, name="a" if other_wins else "z", include=HOOKS)
    shutil.rmtree(other / "charts/upgrade-gate")
    shutil.copytree(other_library, other / "charts/upgrade-gate")
    chart = charts.make("1.0.0", name="umbrella", include="", subcharts=[other, charts.make("2.0.0", name="today")])
    shutil.rmtree(chart / "charts/upgrade-gate")
    return chart, other.name


@each_helm
@pytest.mark.parametrize("newer_wins", [True, False])
def test_keys_of_a_newer_library_in_the_umbrella_are_accepted(charts, tmp_path, helm, newer_wins):
    newer = shutil.copytree(LIBRARY, tmp_path / "newer")
    keys = newer / "templates/_keys.tpl"
    tables = keys.read_text().count('define "upgrade-gate.v1._keys.')
    added = [{"fence": {"enabled": "boolean"}}, {"waivers": {"[]": {"until": "new-kind"}}}, None]
    definitions = [
        f'{{{{- define "upgrade-gate.v1._keys.{number}" -}}}}{yaml.safe_dump({"values": new}) if new else ""}'
        for number, new in enumerate(added, tables)
    ]
    text = keys.read_text().replace(f'{{{{- define "upgrade-gate.v1._keys.{tables}" -}}}}', "{{end}}".join(definitions))
    keys.write_text(text)
    pod = newer / "templates/_pod.tpl"
    pod.write_text(pod.read_text().replace('"50m"', '"51m"'))

    chart, name = umbrella(charts, newer, newer_wins)
    given = {"fence": {"enabled": True}, "waivers": [{"code": "downgrade", "until": 5}]}
    manifests = render(chart, f"--set-json={name}.upgradeGate={json.dumps(given)}", helm=helm)
    assert ("51m" in json.dumps(manifests)) == newer_wins
    typo = f"{name}.upgradeGate.fence.enable"
    assert f"{typo} is not a known key" in refusal(render, chart, f"--set={typo}=true", helm=helm)


@each_helm
@pytest.mark.parametrize("released_wins", [True, False])
def test_released_library_works_in_the_same_umbrella(charts, helm, released_wins):
    chart, name = umbrella(charts, RELEASED, released_wins)
    manifests = render(
        chart, f"--set={name}.upgradeGate.timeoutSeconds=7,today.upgradeGate.timeoutSeconds=8", helm=helm
    )
    jobs = {manifest["metadata"]["name"]: json.dumps(manifest) for manifest in manifests if manifest["kind"] == "Job"}
    for hook in ("upgrade-gate", "rollback-gate", "upgrade-writer"):
        assert "--timeout=7" in jobs[f"acme-{name}-{hook}"]
        assert "--timeout=8" in jobs[f"acme-today-{hook}"]
    # Only today's library reads a duration, which shows whose templates ran.
    with_unit = json.dumps(render(chart, "--set=today.upgradeGate.timeoutSeconds=2m", helm=helm))
    assert ("--timeout=120" in with_unit) != released_wins


@pytest.mark.parametrize("text", ["90", "90s", "1h30m", "30m1h", "1.5h", "2d", "1m30", "1w", "h", "-1", "1 h"])
def test_chart_and_programs_read_a_duration_alike(charts, text):
    chart, flag = charts.make("2.0.0"), f"--set-string=upgradeGate.timeoutSeconds={text}"
    try:
        seconds = parse_duration(text).total_seconds()
    except ValueError:
        assert "or a duration such as" in refusal(render, chart, flag)
    else:
        assert f'"--timeout={seconds:.0f}"' in json.dumps(render(chart, flag))
