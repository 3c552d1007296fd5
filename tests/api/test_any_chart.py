"""`check`, the plugin and `upgrade`, for a chart that has no gate."""

import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from functools import partial
from itertools import pairwise

import jsonschema
import pytest

from receipt.about import VERSION
from tests.harness import manual, marks, tools, ungated
from tests.harness.charts import PRECHECK
from tests.harness.control_plane import free_port, until
from tests.harness.kube import Kube, claim, workload
from tests.harness.repositories import PASSWORD, USERNAME, Repository

LOGIN = shlex.join(["--username", USERNAME, "--password", PASSWORD])
HELMS = [tools.HELM_3, marks.release(tools.HELM_OLD), marks.release(tools.HELM_4)]
TIMEOUT = "--helm-timeout=1m"
ROUTE = "Route: chart 1.0.0 (app 5.1.0) -> 1.1.1 (app 5.2.3) -> 1.2.0 (app 5.3.0) -> 2.0.0 (app 5.4.1)"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    with ungated.served(Kube.api_server(), tmp_path_factory.mktemp("vendor")) as served:
        yield served


@pytest.fixture
def operator(api, tmp_path, repository, request):
    return ungated.operator_of(replace(api, helm_version=getattr(request, "param", tools.HELM_3)), tmp_path, repository)


def printed_flag(result, name="--waive"):
    return re.findall(rf"(?m)^ +({name} .*)", result.out)[0]


def walk(operator, question):
    while (result := operator.check(question)).status == 1:
        operator.follow(result)
    return result.ok()


@pytest.mark.parametrize("operator", HELMS, indirect=True)
def test_jump_is_refused_and_each_printed_step_leads_on_to_the_target(operator):
    operator.install("1.0.0", "--set password=kept")
    log = operator.repository.folder / "log"
    before = log.read_text()
    refusal = operator.check("vendor/wiki --version 2.0.0 --wait --atomic")
    refusal.failed("REFUSED: wiki 5.1.0 -> 5.4.1 skips minors 5.2 to 5.3.", ROUTE, "upgrading, read on 2026-01-31")
    assert re.findall(r"GET (\S+)", log.read_text().removeprefix(before)) == ["/wiki-2.0.0.tgz"]

    assert walk(operator, "vendor/wiki").out.startswith("ALLOWED: wiki 5.3.0 -> 5.4.1.")
    assert operator.charts == ["wiki-1.0.0", "wiki-1.1.1", "wiki-1.2.0"]
    assert operator.helm("get values wiki -o json").json == {"password": "kept"}


def test_printed_step_is_checked_with_the_values_that_it_would_get(api, tmp_path):
    with Repository(api, tmp_path, "http").serving() as repository:
        later = [ungated.make(tmp_path, version) for version in ("1.1.0", "1.2.0")]
        for values in (chart / "values.yaml" for chart in later):
            values.write_text(values.read_text().replace("15.4", "17.5"))
        repository.publish(*later)
        operator = ungated.operator_of(api, tmp_path, repository)
        operator.install("1.0.0")
        refusal = operator.check("vendor/wiki --set-string database=15.4").failed("skips minor 5.2", "your -f or --set")
        operator.run("sh", "-c", refusal.printed("helm upgrade")).failed("takes postgresql from 15.4 to 17.5")
    assert operator.charts == ["wiki-1.0.0"]


@pytest.mark.release
@pytest.mark.parametrize("kind", ["oci", "oci-token"])
def test_route_comes_from_the_metadata_of_a_registrys_tags(api, tmp_path, kind):
    with Repository(api, tmp_path, kind).serving() as registry:
        # The token is for a chart of this name.
        registry.publish(*(ungated.make(tmp_path, version, name="acme") for version in ungated.EDITIONS))
        operator, trust = ungated.operator_of(api, tmp_path, registry), f"--ca-file={registry.credentials}/ca.crt"
        operator.helm(f"install wiki {ungated.make(tmp_path, '1.0.0', name='acme')}").ok()
        operator.check(f"{registry.url}/acme:2.0.0 {trust} {LOGIN}").failed(ROUTE)
        operator.helm(f"registry login {registry.host} {trust} {LOGIN}").ok()
        assert operator.check(f"{registry.url}/acme --version 9.0.0 {trust}").failed("has no").status == 2
        walk(operator, f"{registry.url}/acme {trust}")
        operator.pretend_to_roll_out()
        upgraded = operator.run(
            *("stack-preflight", "upgrade", "wiki", f"{registry.url}/acme", "-n", api.namespace),
            *("--rules", operator.rules, "--credentials", registry.credentials, TIMEOUT),
        )
        upgraded.ok()
        matrix = ["stack-preflight", "matrix", f"{registry.url}/acme", trust, "-o=renovate"]
        operator.run(*matrix).failed("No rules are known")
        preset = operator.run(*matrix, "--rules", operator.rules).ok().json
    assert preset["packageRules"][0]["matchPackageNames"] == [f"{registry.host}/charts/acme"]
    assert offers(preset)["1.0.0"] == "1.1.1"
    assert operator.charts == ["acme-1.0.0", "acme-1.1.1", "acme-1.2.0", "acme-2.0.0"]


def test_report_holds_no_value_and_no_login(operator):
    operator.install("1.0.0")
    question = f"wiki --repo {operator.repository.url} {LOGIN} --set password=hunter2"
    text, data = operator.check(question), operator.check(f"{question} -o json")
    assert data.codes == {"minor-skipped": "refusal", "comparison-failed": "undecided"}
    assert "too weak: hunter2" in data.err
    assert not re.search("hunter2|word", text.out + data.out)
    assert ROUTE in text.out
    assert [one["version"] for one in data.json["chart"]["route"]] == ["1.1.1", "1.2.0"]
    jsonschema.validate(data.json, json.loads((tools.ROOT / "schemas/report.schema.json").read_text()))


def test_tag_in_values_is_the_version(operator):
    operator.install("1.0.0", "--set image.tag=5.3.1-alpine")
    assert operator.check("vendor/wiki").ok().out.startswith("ALLOWED: wiki 5.3.1 -> 5.3.1.")
    assert operator.check("vendor/wiki --reset-values").ok().out.startswith("ALLOWED: wiki 5.3.1 -> 5.4.1.")
    operator.check("vendor/wiki --version 1.0.0 --set image.tag=5.5.0").failed("5.3.1 -> 5.5.0 skips minor 5.4")
    assert operator.check("vendor/wiki --set image.tag=latest -o json").codes == {"version-unknown": "undecided"}


def test_lost_data_is_refused_until_it_is_waived_or_kept_by_hand(operator):
    operator.install("1.0.0")
    for values, cause in [("persistence=false", "drops PersistentVolumeClaim/files"), ("database=16.1", "barrier")]:
        question = f"vendor/wiki --version 1.0.1 --set {values}"
        refusal = operator.check(question).failed(cause)
        assert "Waived" in operator.check(f"{question} {printed_flag(refusal)}").ok().out
    operator.kube.kubectl("annotate", "pvc", "files", "helm.sh/resource-policy=keep")
    report = operator.check(
        "vendor/wiki --version 1.0.1 --set persistence=false,database=15.8 --waive downgrade -o json"
    )
    assert (report.codes, report.json["notes"]) == ({}, ["--waive downgrade lifts nothing. No finding matches."])


def test_newest_patch_comes_first_and_advice_only_warns(operator):
    operator.install("1.0.0")
    operator.set_policy(latestPatch=True, advisory=True)
    advice = operator.check("vendor/wiki -o json").ok()
    assert advice.codes == {"minor-skipped": "warning", "patch-skipped": "warning"}
    assert [one["version"] for one in advice.json["chart"]["route"]] == ["1.0.1", "1.1.1", "1.2.0"]
    operator.set_policy(latestPatch=True)
    operator.check("vendor/wiki --version 1.1.0 --waive patch-skipped").ok()
    walk(operator, "vendor/wiki --version 1.1.0")
    assert operator.charts == ["wiki-1.0.0", "wiki-1.0.1"]


@pytest.mark.release
def test_failed_revision_counts_unless_it_failed_in_its_pre_hooks(operator, tmp_path):
    operator.install("1.0.0")
    invalid = claim("NOT A NAME")
    hook = invalid | {"metadata": invalid["metadata"] | {"annotations": {"helm.sh/hook": "pre-upgrade"}}}
    operator.helm(f"upgrade wiki {ungated.make(tmp_path, '2.0.0', bad=json.dumps(hook))}").failed()
    report = operator.check("vendor/wiki --version 1.1.1 -o json").ok()
    assert (report.codes, report.json["origin"]) == ({"hook-failed": "warning"}, "helm")
    operator.helm(f"upgrade wiki {ungated.make(tmp_path, '1.1.0', bad=json.dumps(invalid))}").failed()
    refusal = operator.check("vendor/wiki --version 1.2.0").failed("attempt-unfinished", "minor-skipped")
    operator.follow(refusal)
    operator.check("vendor/wiki --version 1.2.0").ok()


def test_finding_nothing_is_undecided_and_names_the_charts_releases(operator, charts):
    operator.install("1.0.0")
    result = operator.check("vendor/wiki --release wikki").failed(f"--release wiki -n {operator.kube.namespace}")
    assert result.status == 3
    operator.check("vendor/wiki --release wikki --install").ok()
    assert operator.check(f"{charts.make('3.0.0')} --release shop -o json").codes == {"nothing-found": "undecided"}


def test_install_over_a_claim_that_an_uninstall_has_left_is_checked_from_the_release_that_used_it(operator):
    operator.kube.create(claim("data-db-0", {"app.kubernetes.io/instance": "wiki"}))
    assert operator.check("vendor/wiki --install").failed("data-db-0", "Install that release again").status == 3
    assert "Not run: the comparison of objects and images." in operator.check("vendor/wiki --from 5.3.0").ok().out
    operator.install("1.2.0")
    operator.check("vendor/wiki --set-string database=17.5").failed("barrier-crossed")


def test_install_of_a_chart_with_no_rules_is_not_called_fresh_over_a_claim_that_was_left(operator):
    question = ["stack-preflight", "check", "vendor/wiki", "--install", "-n", operator.kube.namespace]
    assert operator.run(*question).ok().out.startswith("ALLOWED: wiki (fresh install) -> 2.0.0.")
    operator.kube.create(claim("data-db-0", {"release": "wiki"}))
    assert operator.run(*question).ok().out.startswith("ALLOWED: wiki (version unknown) -> 2.0.0.")
    assert operator.run(*question, "-o=json").codes == {"version-unknown": "warning", "rules-unknown": "warning"}


def test_install_over_workloads_that_have_no_record_of_helms_is_undecided(operator):
    running = workload("wiki")
    marks = {"meta.helm.sh/release-name": "wiki", "meta.helm.sh/release-namespace": operator.kube.namespace}
    running["metadata"]["annotations"] = marks
    operator.kube.create(running)
    assert operator.check("vendor/wiki --install").failed("Deployment", "Install that release again").status == 3


def test_major_is_left_only_from_the_last_minor_that_the_index_lists(api, tmp_path):
    editions = {"1.0.0": "5.1.0", "1.1.0": "5.2.0", "1.2.0": "5.3.0", "2.0.0": "6.0.0", "2.1.0": "6.1.0"}
    with Repository(api, tmp_path, "http").serving() as repository:
        repository.publish(*(ungated.make(tmp_path, *edition) for edition in editions.items()))
        operator = ungated.operator_of(api, tmp_path, repository)
        operator.install("1.0.0")
        question = "vendor/wiki --version 2.0.0"
        route = "1.1.0 (app 5.2.0) -> 1.2.0 (app 5.3.0) -> 2.0.0"
        operator.check(question).failed("5.1.0 -> 6.0.0 skips minors 5.2 to 5.3.", route)
        operator.check(f"{question} --waive minor-skipped").ok()
        operator.check("vendor/wiki --version 1.0.0 --set image.tag=6.0.0").failed("skips minors 5.2 to 5.3.")
        operator.check(f"{question} --from 5.2.0").failed("skips minor 5.3.")
        assert operator.check(f"{question} --from 5.3.0 -o json").codes == {}
        with_no_index = operator.check(f"{tmp_path}/wiki-2.0.0/wiki -o json")
        assert with_no_index.codes == {"minor-skipped": "warning"}

        plan = operator.run(*upgrade(operator, "--rules", operator.rules, "--dry-run"))
        assert plan.ok().json["hops"] == ["1.1.0", "1.2.0", "2.0.0", "2.1.0"]
        matrix = ["stack-preflight", "matrix", "vendor/wiki", "--rules", operator.rules, "-o=renovate"]
        assert offers(operator.run(*matrix).ok().json) == dict(pairwise(editions))
        operator.set_policy(maxSteps=2)
        assert offers(operator.run(*matrix).ok().json)["1.1.0"] == "2.0.0"


def test_lone_set_is_warned_of_by_the_keys_that_it_drops_and_the_printed_flag_keeps_them(operator):
    operator.install("1.0.0", "--set password=kept")
    question = "vendor/wiki --version 1.0.1 --set replicas=0"
    warned = operator.check(question).ok()
    assert "has under password." in warned.out
    assert "kept" not in warned.out
    (flag,) = re.findall("(?m)^ +(--.*)", warned.out)
    assert operator.check(f"{question} {flag} -o json").codes == {}


def test_way_back_from_a_revision_that_failed_after_it_was_applied_is_a_downgrade(operator, tmp_path):
    operator.set_policy(downgrade="never")
    operator.install("1.0.0")
    operator.helm(f"upgrade wiki {ungated.make(tmp_path, '1.1.0', bad=json.dumps(claim('NOT A NAME')))}").failed()
    refusal = operator.check("vendor/wiki --version 1.0.0").failed("5.2.0 -> 5.1.0 goes back too far")
    operator.check(f"vendor/wiki --version 1.0.0 {printed_flag(refusal)}").ok()


def test_chart_with_no_rules_is_still_compared_and_another_chart_is_not_taken_for_it(operator, tmp_path):
    operator.install("1.2.0")
    question = ["stack-preflight", "check", "--release=wiki", "-n", operator.kube.namespace, "-o=json"]
    report = operator.run(*question, "vendor/wiki", "--set", "persistence=false")
    assert report.codes == {"rules-unknown": "warning", "data-object-dropped": "refusal"}
    other = ungated.make(tmp_path, "1.2.0", name="blog")
    operator.check(f"{other} {printed_flag(operator.check(str(other)).failed('other-chart'))}").ok()


def test_database_is_judged_in_a_chart_of_its_name_and_across_two_builds_of_its_image(operator, tmp_path):
    chart = ungated.make(tmp_path, "1.0.0", name="postgresql")
    operator.helm(f"install postgresql {chart}").ok()
    operator.kube.kubectl("set", "image", "statefulset/db", "main=bitnami/postgresql:15.4.0-debian-12-r1")
    report = operator.kube.program("stack-preflight", "check", chart, "--set=database=99.1", "-o=json")
    assert report.codes == {"rules-unknown": "warning", "barrier-crossed": "refusal"}
    assert "and 99.1 is later" in report.json["notes"][0]


@pytest.mark.release
def test_gated_chart_in_a_repository_gets_its_route_and_the_comparison(api, charts, tmp_path):
    with Repository(api, tmp_path, "http").serving() as repository:
        repository.publish(*(charts.make(version, include=PRECHECK) for version in ("2.0.0", "2.1.0", "3.0.0")))
        operator = ungated.operator_of(api, tmp_path, repository)
        api.helm("install", "wiki", charts.make("1.1.0", claim(), include=PRECHECK)).ok()
        refusal = operator.check("vendor/acme").failed(
            "chart 1.1.0 -> 2.1.0 -> 3.0.0", "data-object-dropped", "--rules"
        )
        assert operator.check("vendor/acme --waive major-skipped").failed("own gate").status == 2
        command = refusal.printed("helm upgrade")
        step = operator.run("sh", "-c", command).failed("1.1.0 -> 2.1.0 loses")
        operator.run("sh", "-c", command.replace(" && ", f" {printed_flag(step)} && ")).ok()
        operator.check("vendor/acme").ok()


def test_bad_input_names_its_cause_and_its_fix(operator, tmp_path):
    (tmp_path / "broken.yaml").write_text("{stack: wiki, policy: {step: minr}}")
    for words, status, cause in [
        ("vendor/wiki --rules broken.yaml", 2, "broken.yaml:1: policy.step: 'minr' is not one of"),
        ("vendor/wikki", 2, "The repository has no vendor/wikki."),
        ("vendor/wiki --version 9.9.9", 2, "run `helm repo update`"),
        ("vendr/wiki", 2, "helm repo add"),
        (f"wiki --repo http://127.0.0.1:{free_port()}", 3, "could not be pulled"),
        ("vendor/wiki --rules harbour", 2, "Did you mean 'harbor'?"),
        ("vendor/wiki --waive minor-skiped", 2, "Did you mean 'minor-skipped'?"),
    ]:
        assert operator.check(words).failed(cause).status == status
    operator.kube = operator.kube.with_rules(tmp_path, {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]})
    assert operator.check("vendor/wiki").failed('"resources": ["secrets"]').status == 3


@pytest.mark.parametrize("operator", HELMS, indirect=True)
def test_plugin_judges_the_cluster_and_the_namespace_that_helm_was_given(operator, tmp_path):
    operator.install("1.0.0")
    plugin = tmp_path / "data/plugins/preflight"
    shutil.copytree(tools.ROOT / "helm-plugin", plugin / "helm-plugin", ignore=shutil.ignore_patterns(".venv"))
    shutil.copy(tools.ROOT / "plugin.yaml", plugin)
    operator.kube, (_, kubeconfig, _, context) = operator.kube.only_by_flags(tmp_path)
    words = (
        f"preflight --no-hooks wiki vendor/wiki --rules rules.yaml --kubeconfig '{kubeconfig}' --kube-context {context}"
    )
    refusal = operator.helm(f"{words} --timeout 10m0s").failed(ROUTE, "--timeout=600s")
    assert refusal.status == 1
    operator.follow(refusal)
    mistyped = words.replace(" wiki ", " wikki ")
    operator.helm(f"{mistyped} {printed_flag(operator.helm(mistyped), '--release')}").failed("5.2.3 -> 5.4.1")
    operator.helm(f"{words} --kube-as-user nobody").failed("--kube-as-user", "kubeconfig")


@pytest.mark.release
@pytest.mark.parametrize("source", ["clone", "dist"])
@pytest.mark.parametrize("operator", [tools.HELM_OLD, tools.HELM_3, tools.HELM_4], indirect=True)
def test_newcomer_gets_a_verdict_in_two_commands(operator, source, tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(
        tools.ROOT, clone, ignore=shutil.ignore_patterns(".*", "build", "dist", "*.egg-info", "__pycache__")
    )
    script = manual.script("check.md", "helm preflight", operator.kube.namespace)
    if source == "dist":
        (clone / ".venv").symlink_to(tools.ROOT / ".venv")
        operator.run("make", "-C", clone, "--old-file=.venv/dev", "dist").ok()
        unpack = manual.script("check.md", "tar -xzf").replace("VERSION", VERSION)
        script = f"{unpack}\n{script.partition('install .')[2]}"
    script = script.replace("registry harbor/harbor --version 1.19.1", "wiki vendor/wiki").replace("-f values.yaml", "")
    operator.install("1.0.0")
    assert "ALLOWED: wiki 1.0.0 -> 2.0.0" in operator.run("sh", "-c", f"cd {clone}\n{script}").ok().out


HELMFILE = """\
repositories: [{name: theirs, url: URL, username: USERNAME, password: PASSWORD}]
releases:
  - {name: wiki, namespace: NAMESPACE, chart: theirs/wiki, version: 1.0.0}
"""


def with_helmfile(operator, *command, also=()):
    path = os.pathsep.join(map(str, [operator.kube.environment()["PATH"], tools.helmfile().parent, *also]))
    return operator.run(*command, PATH=path, HELMFILE_UPGRADE_NOTICE_DISABLED="1")


def test_helmfile_is_judged_release_by_release_before_it_is_applied(operator, write):
    def check(*changes, flags=""):
        text = HELMFILE.replace("URL", operator.repository.url).replace("NAMESPACE", operator.kube.namespace)
        text = text.replace("USERNAME", USERNAME).replace("PASSWORD", PASSWORD).replace("version: 1.0.0", changes[0])
        write(
            "helmfile.yaml",
            "environments: {prod: {values: [{shop: {enabled: false}}]}}\n---\n" + text + "".join(changes[1:]),
        )
        return with_helmfile(operator, *shlex.split(f"{manual.command('check.md', '--helmfile')} {flags}"))

    operator.install("1.0.0")
    turned_off = "  - {name: shop, chart: theirs/wiki, condition: shop.enabled}"
    assert re.fullmatch(r"RELEASE.*\n\S+/wiki +unchanged\s*", check("version: 1.0.0", turned_off).ok().out)
    write("wiki.yaml.gotmpl", 'persistence: {{ ne .Environment.Name "prod" }}')
    change = "version: ~1.1.0, values: [wiki.yaml.gotmpl]"
    refusal = check(change, "  - {name: blog, chart: theirs/wiki, version: 7.x}")
    assert (refusal.status, "[2/2] blog" in refusal.err) == (1, True)
    assert re.search(r"/wiki +1.0.0 \(app 5.1.0\) +1.1.1 \(app 5.2.3\) +refused .*\nblog +undecided", refusal.out)
    assert check(change, flags=f"{printed_flag(refusal)} -o json").ok().json["verdict"] == "allowed"
    check("installed: false").failed("would uninstall it", "PersistentVolumeClaim/files")
    jump = check("version: 2.0.0, set: [{name: password, value: 'a,b'}]", flags="--release wiki --rules rules.yaml")
    jump.failed(ROUTE, "`version: 1.1.1`")
    assert "comparison-failed" not in jump.out


@pytest.mark.release
def test_release_that_helmfile_patches_is_judged_from_the_cluster_and_with_its_patches(operator, charts, write):
    def helmfile(version, size="2Mi"):
        patch = claim() | {"spec": {"resources": {"requests": {"storage": size}}}}
        chart = str(charts.make(version, claim(), include=PRECHECK))
        release = {"name": "acme", "namespace": operator.kube.namespace, "chart": chart}
        write("helmfile.yaml", {"releases": [release | {"strategicMergePatches": [patch]}]})

    run = partial(with_helmfile, operator, also=[tools.kustomize().parent])
    check = ["stack-preflight", "check", "--helmfile=helmfile.yaml"]
    helmfile("1.1.0")
    run("helmfile", "sync", "--validate").ok()
    helmfile("2.0.0")
    assert "allowed" in run(*check).ok().out
    helmfile("2.0.0", size="1Mi")
    run(*check).failed("immutable-field-changed")
    helmfile("3.0.0")
    assert run(*check).failed("acme 1.1.0 -> 3.0.0 skips major 2").status == 1
    # With --validate, helmfile renders it with no cluster, so the precheck lets the jump through.
    run("helmfile", "sync", "--validate").ok()


def offers(preset):
    """Each chart that Renovate would move, with the chart that it would propose."""

    def versions(pattern):
        return re.search(r"\((.*?)\)", pattern)[1].replace("[.]", ".").split("|")

    _, *exact = preset["packageRules"]
    pairs = ((versions(rule["matchCurrentValue"]), versions(rule["allowedVersions"])[0]) for rule in exact)
    return {installed: offer for charts, offer in pairs for installed in charts}


def test_matrix_and_its_preset_come_from_the_index_alone(operator):
    log = operator.repository.folder / "log"
    before = log.read_text()
    command = manual.command("check.md", "-o renovate").replace("harbor/harbor", "vendor/wiki").partition(">")[0]
    operator.run(*shlex.split(command)).failed("No rules are known", "--rules")
    preset = operator.run(*shlex.split(command), "--rules", operator.rules).ok().json
    later = {"1.1.1": "1.2.0", "1.2.0": "2.0.0"}
    assert offers(preset) == {"1.0.0": "1.1.1", "1.0.1": "1.1.1", "1.1.0": "1.2.0"} | later

    operator.set_policy(latestPatch=True)
    by_address = ["stack-preflight", "matrix", "wiki", "--repo", operator.repository.url, "--rules", operator.rules]
    preset = operator.run(*by_address, *shlex.split(LOGIN), "-o=renovate").ok().json
    assert offers(preset) == {"1.0.0": "1.0.1", "1.0.1": "1.1.1", "1.1.0": "1.1.1"} | later
    assert preset["packageRules"][0]["matchPackageNames"] == ["wiki"]
    assert (
        "5.1.0 (chart 1.0.0) -> 5.1.2 (chart 1.0.1) -> 5.2.3" in operator.run(*by_address, *shlex.split(LOGIN)).ok().out
    )
    assert ".tgz" not in log.read_text().removeprefix(before)


@pytest.mark.release
def test_catalogue_knows_a_chart_by_its_name_and_its_home(api, tmp_path):
    def make(version, app):
        chart = ungated.make(tmp_path, version, app, name="gitlab")
        about = json.loads((chart / "Chart.yaml").read_text())
        (chart / "Chart.yaml").write_text(json.dumps(about | {"home": "https://gitlab.com/gitlab-org/charts/gitlab"}))
        return chart

    editions = {"1.0.0": "15.0.0", "1.1.0": "15.1.0", "1.4.0": "15.4.0", "9.0.0": "99.0.0"}
    with Repository(api, tmp_path, "http").serving() as repository:
        repository.publish(*(make(*edition) for edition in editions.items()))
        operator = ungated.operator_of(api, tmp_path, repository)
        operator.helm(f"install gitlab {make('1.0.0', '15.0.0')}").ok()
        check, var = ["stack-preflight", "check", "vendor/gitlab", "-n", api.namespace], "--var=severalWebNodes=true"
        operator.run(*check, "--version=1.4.0").ok()
        operator.run(*check, "--version=1.4.0", var).failed("-> 1.1.0 (app 15.1.0) -> 1.4.0")
        operator.run(*check).failed("There is no route", "known to hold up to")
        plan = operator.run("stack-preflight", "upgrade", "gitlab", *check[2:], var, "--to=1.4.0", "--dry-run")
        assert "1.0.0 -> 1.1.0 -> 1.4.0" in plan.ok().out
        preset = operator.run("stack-preflight", "matrix", "vendor/gitlab", "-o=renovate", var).ok().json
        assert offers(preset) == {"1.0.0": "1.1.0", "1.1.0": "1.4.0"}


def upgrade(operator, *flags):
    words = manual.command("check.md", "stack-preflight upgrade", operator.kube.namespace)
    return [*shlex.split(words.replace("registry harbor/harbor", "wiki vendor/wiki")), "-o=json", *flags, TIMEOUT]


def test_upgrade_walks_the_route_and_stops_before_a_step_that_would_lose_data(operator):
    operator.install("1.0.0")
    operator.pretend_to_roll_out()
    assert operator.run(*upgrade(operator)).failed("No rules are known", "--rules").status == 3
    command = upgrade(operator, "--rules", operator.rules)
    assert operator.run(*command, "--dry-run").ok().json["hops"] == ["1.1.1", "1.2.0", "2.0.0"]
    assert operator.run(*command, "--max=minor").ok().json["hops"] == ["1.1.1", "1.2.0"]
    operator.helm(f"upgrade wiki {ungated.make(operator.folder, '1.2.0', more=json.dumps(claim('more')))}").ok()
    refusal = operator.run(*command).failed("PersistentVolumeClaim/more")
    assert refusal.json["result"] == "refused"
    operator.follow(refusal)
    assert operator.run(*command).ok().json["result"] == "current"


def test_upgrade_stops_at_a_barrier_that_is_only_advice(operator):
    operator.install("1.1.1")
    operator.set_policy(advisory=True, barriers=[{"version": "5.3"}])
    refusal = operator.run(*upgrade(operator, "--rules", operator.rules, "--dry-run")).failed("barrier-crossed")
    assert (refusal.json["result"], refusal.json["hops"]) == ("refused", [])


def test_dry_run_stops_at_a_later_hop_that_the_rules_refuse(operator):
    operator.install("1.1.1")
    operator.set_policy(barriers=[{"version": "5.4"}])
    command = upgrade(operator, "--rules", operator.rules, "--dry-run")
    refusal = operator.run(*command).failed("barrier-crossed", "No workload was changed.")
    assert (refusal.json["result"], refusal.json["hops"]) == ("refused", ["1.2.0"])


@pytest.mark.release
def test_upgrade_waits_out_a_rollout_that_has_not_finished(operator, api, tmp_path):
    operator.install("1.1.1")
    operator.pretend_to_roll_out()
    api.kubectl("scale", "deployment/wiki", "--replicas=1")
    command = upgrade(operator, "--rules", operator.rules, "--to=1.2.0")
    assert operator.run(*command).failed("rollout-unfinished").json["result"] == "refused"
    with (tmp_path / "err").open("w") as err, api.start(*command, "--wait=1m", env=operator.env, stderr=err) as run:
        until(lambda: "Waiting." in (tmp_path / "err").read_text(), "the run to wait")
        api.kubectl("scale", "deployment/wiki", "--replicas=0")
        assert json.loads(run.communicate()[0])["result"] == "upgraded"
