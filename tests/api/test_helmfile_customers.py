"""What the customer of a helmfile sees and can do, under real helmfile."""

import json
import os
import re

import pytest
import yaml

from tests.harness import marks, tools
from tests.harness.charts import BUNDLE
from tests.harness.helmfiles import Initialised
from tests.harness.kube import workload


@pytest.fixture
def stack(api, tmp_path):
    return Initialised(api, tmp_path)


def add_to_bundle(stack, old, new):
    stack.bundle.write_text(stack.bundle.read_text().replace(old, new + old, 1))


@pytest.mark.release
def test_refusal_of_a_large_old_stack_leads_with_the_first_line_and_fits_on_a_screen(stack, api):
    stack.run("helmfile", "sync").ok()
    stack.release("1.1.0")
    more = [{"selector": f"app.kubernetes.io/instance in (service-{number})"} for number in range(28)]
    stack.bundle.write_text(
        stack.bundle.read_text().replace("footprint:\n", "footprint:\n" + "".join(f"  - {one}\n" for one in more))
    )
    stack.release("2.0.0", db="2.0.0")
    refusal = stack.helmfile("sync").failed()
    lines = refusal.hooks[0].text.splitlines()
    assert lines[0].startswith("REFUSED: acme (no receipt) -> 2.0.0 finds no receipt. Install the latest 1.x first")
    assert (len(lines) <= 16, max(map(len, lines)) <= 200) == (True, True), refusal.hooks[0].text

    stack.release("1.1.0", db="0.20.0")
    stack.helmfile("sync").ok()
    stack.release("2.0.0", db="2.0.0")
    stack.helmfile("sync").ok()
    assert api.receipt()["version"] == "2.0.0"


@pytest.mark.parametrize("written", ["", marks.release(", version: 1.1.0")], ids=["new", "as an earlier init wrote it"])
def test_wrong_adoption_is_refused_by_a_member_that_init_has_seen_in_step_with_the_stack(stack, written):
    stack.run("helmfile", "sync").ok()
    stack.release("1.1.0", web="1.1.0")
    assert "name: web," in stack.bundle.read_text()
    stack.bundle.write_text(stack.bundle.read_text().replace("name: web", f"name: web{written}"))
    stack.release("3.0.0", web="3.0.0", db="3.0.0")
    stack.set_in_environment("upgradeGate: {adopt: {version: 2.0.0, to: 3.0.0, reason: a guess}}")
    refusal = stack.helmfile("sync").failed("web is at 0.20.0, not at 2.0.0")
    assert "db is at" not in refusal.text, "db has the stack's version only by chance"


@pytest.mark.release
def test_printed_adoption_and_waiver_work_in_the_values_of_the_environment(stack, api):
    stack.run("helmfile", "sync").ok()
    stack.release("1.1.0")
    stack.release("2.0.0", db="2.0.0")
    stack.set_in_environment(stack.helmfile("sync").failed().setting("adopt", INSTALLED_VERSION="1.1.0"))
    stack.helmfile("sync").ok()
    assert api.receipt()["version"] == "2.0.0"

    add_to_bundle(stack, "  receiptsSince", "  barriers: [{version: 2.1.0}]\n")
    stack.release("2.1.0", db="2.1.0")
    by_precheck = stack.helmfile("sync").failed("barrier-crossed", "your environment")
    assert (by_precheck.hooks, "--reset-then-reuse-values" in by_precheck.text) == ([], False)
    stack.set_in_environment(by_precheck.setting("waivers"))
    stack.helmfile("sync").ok()
    assert api.receipt()["version"] == "2.1.0"


@pytest.mark.parametrize("has_print_env", [True, pytest.param(False, marks=pytest.mark.release)])
def test_mirror_in_the_environment_or_on_the_command_line_reaches_only_the_hooks(stack, tmp_path, has_print_env):
    stack.release("1.1.0")
    if not has_print_env:
        # That command came with helmfile 1.2.2.
        (older := tmp_path / "bin/helmfile").parent.mkdir()
        older.write_text(f'#!/bin/sh\ncase "$*" in *print-env*) exit 1;; esac\nexec {tools.helmfile()} "$@"\n')
        older.chmod(0o755)
        stack.env["PATH"] = os.pathsep.join([str(older.parent), stack.env["PATH"]])
    stack.set_in_environment("upgradeGate: {image: {registry: mirror.example, tag: old}}")
    text = stack.run("helmfile", "template", "--skip-deps", "--state-values-set=upgradeGate.image.tag=new").ok().out
    jobs = [one for one in yaml.safe_load_all(text) if one and one["kind"] == "Job"]
    images = [job["spec"]["template"]["spec"]["containers"][0]["image"] for job in jobs]
    assert images == ["mirror.example/upgrade-gate:new"] * 2


@pytest.mark.release
def test_member_synced_from_a_release_that_only_writes_resets_nothing(stack, api):
    def only_writes(is_so):
        gate = stack.folder / "upgrade-gate/gate.yaml.gotmpl"
        gate.write_text(re.sub("- (precheck|check): .*", f"- check: {json.dumps(not is_so)}", gate.read_text()))

    stack.release("1.1.0")
    first_bundle = stack.bundle.read_text()
    stack.helmfile("sync").ok()
    add_to_bundle(stack, "policy:", "migrations: [{id: fill, introducedIn: 2.0.0}]\n")
    stack.release("2.0.0", db="2.0.0", web="2.0.0")
    second_bundle = stack.bundle.read_text()
    stack.helmfile("sync").ok()
    api.program("stack-receipt", "migration", "complete", "fill", "--instance=acme").ok()

    stack.bundle.write_text(first_bundle)
    stack.release("1.1.0", db="0.20.0", web="0.20.0")
    only_writes(True)
    stack.helmfile("sync", "-l", "name=db").ok()
    assert api.state("fill") == "complete"
    shown = api.program("stack-receipt", "show", "--expect=2.0.0").failed("Apply 2.0.0 again")
    assert "1.1.0 again" not in shown.text

    only_writes(False)
    stack.bundle.write_text(second_bundle)
    stack.release("3.0.0", db="3.0.0", web="3.0.0")
    refusal = stack.helmfile("sync").failed("Apply 2.0.0 again, at least for db")
    assert "1.1.0 again" not in refusal.text
    stack.release("2.0.0", db="2.0.0", web="2.0.0")
    stack.helmfile("sync", "-l", "name=db").ok()
    stack.release("3.0.0", db="3.0.0", web="3.0.0")
    stack.helmfile("sync").ok()
    api.program("stack-receipt", "show", "--expect=3.0.0").ok()


def test_writer_keeps_the_record_when_one_member_goes_back_too_far_with_no_gate(api, write):
    def apply(version, *names, **more):
        for name in names:
            api.kubectl("label", "deployment", name, f"helm.sh/chart={name}-{version}", "--overwrite")
        fields = BUNDLE | {"version": version, "releases": [{"name": "db"}, {"name": "web"}]} | more
        return api.program("stack-receipt", "write", write("bundle.yaml", fields), "--marker=")

    api.create(*(workload(name, labels={"app.kubernetes.io/instance": name}) for name in ("db", "web")))
    apply("2.0.0", "db", "web", migrations=[{"id": "fill", "introducedIn": "2.0.0"}]).ok()
    api.program("stack-receipt", "migration", "complete", "fill", "--instance=acme").ok()
    before = api.receipt()
    apply("1.1.0", "db").failed("Apply 2.0.0 again")
    assert api.receipt() == before
    # Once the whole stack has gone back, its old code writes old data again.
    apply("1.1.0", "web").ok()
    assert (api.receipt()["version"], api.state("fill")) == ("1.1.0", "pending")


@pytest.mark.release
def test_show_speaks_of_no_failure_after_a_stage_and_of_no_pending_work_that_is_retired(stack, api):
    stack.release("1.1.0")
    add_to_bundle(stack, "policy:", "migrations: [{id: fill, introducedIn: 2.0.0}]\n")
    stack.release("3.0.0", db="3.0.0", web="3.0.0")
    stack.helmfile("sync", "--skip-deps").ok()
    shown = api.program("stack-receipt", "show").ok().out
    assert ("fill  retired" in shown, "pending" in shown) == (True, False), shown

    stack.release("3.1.0", db="3.1.0", web="3.1.0")
    stack.helmfile("sync", "-l", "name=db").ok()
    shown = api.program("stack-receipt", "show").ok().out
    assert ("Apply the rest of 3.1.0" in shown, "fail" in shown) == (True, False), shown
    stack.helmfile("sync").ok()
    api.program("stack-receipt", "show", "--expect=3.1.0").ok()


@pytest.mark.release
def test_vendors_own_receipt_is_a_legacy_marker_and_keeps_its_keys(stack, api):
    theirs = {"installed_stack_version": "1.4.0", "installed_at": "2026-01-05"}
    stack.run("helmfile", "sync").ok()
    api.put_receipt(**theirs)
    stack.release("2.0.0")
    (marker,) = re.findall("(?m)^legacyMarker: .*\n", (tools.ROOT / "docs/vendor/helmfile.md").read_text())
    add_to_bundle(stack, "policy:", marker)
    stack.release("3.0.0", db="3.0.0")
    stack.helmfile("sync").failed("1.4.0 -> 3.0.0 skips major 2")
    for version in ("2.0.0", "3.0.0"):
        stack.release(version, db=version)
        stack.helmfile("sync").ok()
        assert api.receipt().items() >= (theirs | {"version": version}).items()


@pytest.mark.release
def test_folder_keeps_its_name_and_every_way_in_meets_the_gate(stack, api):
    (stack.folder / "helmfile.d").mkdir()
    releases = (stack.folder / "helmfile.yaml").read_text().replace("./", "../")
    (stack.folder / "helmfile.yaml").unlink()
    (stack.folder / "helmfile.d/01.yaml").write_text(releases)
    stack.release("1.1.0")
    stack.helmfile("-f", "helmfile.d", "sync").ok()
    assert api.receipt()["version"] == "1.1.0"
    stack.release("3.0.0", db="3.0.0")
    stack.run("stack-preflight", "lint", "--helmfile=helmfile.d").ok()
    for way_in in ([], ["-f", "helmfile.d"], ["-f", f"{stack.folder}/helmfile.d/"]):
        stack.helmfile(*way_in, "sync").failed("1.1.0 -> 3.0.0 skips major 2")
