"""`init` and `lint` read the migrations of members whose charts are in a repository."""

import pytest

from tests.harness import marks, tools, vendors
from tests.harness.helmfiles import Initialised
from tests.harness.repositories import PASSWORD, USERNAME, Repository

TASK = """{{ include "upgrade-gate.v1.migration" (dict "context" . "id" "fill" "instance" "acme"
  "receiptNamespace" "HOME" "container" (dict "image" "busybox:1.37")) }}"""
LINT = ("stack-preflight", "lint", "--helmfile=helmfile.yaml.gotmpl")


def published_stack(api, folder, repository):
    entry = f"name: vendor, url: '{repository.url.removeprefix('oci://')}', username: {USERNAME}, password: {PASSWORD}"
    if repository.kind == "oci":
        entry += f", oci: true, caFile: {repository.folder}/ca.crt"
    member = "{name: db, namespace: NAMESPACE, chart: vendor/db, version: 0.20.0}"
    return Initialised(api, folder, f"repositories: [{{{entry}}}]\nreleases: [{member}]\n")


def publish(stack, repository, version):
    about, releases = stack.folder / "db/Chart.yaml", stack.folder / "releases.yaml"
    old = about.read_text().partition("\nversion: ")[2].split()[0]
    for path in (about, releases):
        path.write_text(path.read_text().replace(old, version))
    repository.publish(stack.folder / "db")


@pytest.mark.parametrize("kind", ["http", marks.release("oci")])
def test_task_in_a_published_chart_gets_the_library_and_is_declared(api, tmp_path, kind):
    repository = Repository(api, tmp_path, kind)
    stack = published_stack(api, tmp_path, repository)
    with repository.serving():
        repository.publish(tmp_path / "db")
        stack.release("1.1.0")
        (tmp_path / "db/templates/fill.yaml").write_text(TASK.replace("HOME", api.namespace))
        publish(stack, repository, "0.21.0")
        stack.run(*LINT).failed("db runs fill, which the bundle lacks", "`stack-preflight init CHART`")

        assert "the library and no gate" in stack.run("stack-preflight", "init", "db").ok().out
        assert not (tmp_path / "db/bundle.yaml").exists()
        publish(stack, repository, "0.22.0")
        stack.release("1.2.0")
        assert "{id: fill, introducedIn: 1.2.0}" in stack.bundle.read_text()
        assert stack.run(*LINT).ok().out == "No findings.\n"


@pytest.mark.parametrize("kind", ["http", marks.release("oci")])
def test_password_of_a_helmfiles_repository_is_no_argument_of_helm(api, tmp_path, write, monkeypatch, kind):
    repository = Repository(api, tmp_path, kind)
    stack = published_stack(api, tmp_path, repository)
    spy = write("spy", f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments\nexec {tools.helm()} "$@"')
    spy.chmod(0o755)
    monkeypatch.setenv("HELM_BIN", str(spy))
    with repository.serving():
        repository.publish(tmp_path / "db")
        stack.release("1.1.0")
    arguments = (tmp_path / "arguments").read_text()
    assert ("pull" in arguments, PASSWORD in arguments) == (True, False)


@pytest.mark.release
def test_migration_that_no_chart_runs_is_found_and_a_chart_out_of_reach_is_undecided(api, tmp_path):
    repository = Repository(api, tmp_path, "http")
    stack = published_stack(api, tmp_path, repository)
    with repository.serving():
        repository.publish(tmp_path / "db")
        stack.release("1.1.0")
        stack.bundle.write_text(stack.bundle.read_text() + "migrations: [{id: fill, introducedIn: 1.1.0}]\n")
        assert "No member runs fill" in stack.release("1.1.0").out
        stack.run(*LINT).failed("migration-unreported: No member runs fill, so the gate would hold 2.0.0 for ever.")
        stack.bundle.write_text(stack.bundle.read_text().replace("id: fill,", "id: fill, external: true,"))
        stack.run(*LINT).ok()

    undecided = stack.run(*LINT).failed("Not checked", "--bundles-only")
    assert (undecided.status, PASSWORD in undecided.text) == (3, False)
    stack.run(*LINT, "--bundles-only").ok()
    before = vendors.files_of(tmp_path)
    result = stack.run("stack-preflight", "init", "--helmfile=.", "--stack-version=1.2.0", "--yes").failed("--no-pull")
    assert (result.status, vendors.files_of(tmp_path) == before) == (3, True)
    assert "Not checked: the migrations in the charts of db." in stack.release("1.2.0", "--no-pull").out


@pytest.mark.release
def test_chart_with_a_task_of_its_own_gets_a_gate(api, tmp_path):
    chart = vendors.plain(tmp_path, "shop", "1.4.0", vendors.part("web", vendors.INSTANCE, vendors.CHART))
    (chart / "templates/fill.yaml").write_text(
        TASK.replace('"instance" "acme"', "").replace('"receiptNamespace" "HOME"', "")
    )
    api.run("stack-preflight", "init", chart).ok()
    assert "shop-upgrade-gate" in api.helm("template", "shop", chart).ok().out
