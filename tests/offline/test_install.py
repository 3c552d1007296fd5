"""The distribution, as a user gets it."""

import shutil
import subprocess
import sys

import pytest

from tests.harness import manual, vendors
from tests.harness.tools import ROOT, call, helm
from tests.world import FULL


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.release
def test_both_commands_run_when_installed_outside_the_checkout(source, tmp_path, write, monkeypatch):
    if source == "git" and not shutil.which("git"):
        pytest.skip("git is not installed")
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    pip = [sys.executable, "-m", "pip"]
    if source == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, clone)
        package = next(tmp_path.glob("*.whl"))
    else:
        call(
            "sh", "-c", "git init && git add . && git -c user.name=t -c user.email=t@example.com commit -m t", cwd=clone
        )
        package = f"git+{clone.as_uri()}"
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    call(
        *pip, "--python", tmp_path / "env", "install", "--no-compile", "-c", ROOT / "requirements/runtime.txt", package
    )
    shutil.rmtree(clone)

    def run(line):
        name, *arguments = line.split()
        return subprocess.run([tmp_path / "env/bin" / name, *arguments], cwd=tmp_path, capture_output=True, text=True)

    write("bundle.yaml", FULL)
    assert run("stack-receipt write bundle.yaml --receipt r.yaml").stdout == "Recorded acme 3.0.0 in r.yaml.\n"
    assert run("stack-preflight check bundle.yaml --receipt r.yaml").stdout.startswith("ALLOWED")
    from_the_catalogue = run("stack-preflight check --rules harbor --from 2.8.6 --to 2.11.0")
    assert from_the_catalogue.stdout.startswith("REFUSED: harbor 2.8.6 -> 2.11.0 skips minors 2.9 to 2.10.")

    write("bundle.yaml", FULL + "health: [{name: db, apiVersion: v1, resource: pods, expression: 'true'}]")
    without_extra = run("stack-preflight check bundle.yaml --receipt r.yaml")
    assert (without_extra.returncode, without_extra.stdout) == (3, "")
    assert "Install upgrade-gate[cel]" in without_extra.stderr

    vendors.created(tmp_path)
    monkeypatch.setenv("PATH", str(helm().parent))
    assert "The changes are written." in run("stack-preflight init shop").stdout


@pytest.mark.release
def test_readme_installs_the_programs(tmp_path):
    shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    call(sys.executable, "-m", "venv", tmp_path / "env")
    script = f". ../env/bin/activate && {manual.command('README.md', 'pip install')} && stack-preflight --version"
    assert "stack-preflight 0." in call("sh", "-c", script, cwd=tmp_path / "clone")


def test_demo_runs_to_its_end():
    assert call("make", "--silent", "demo", cwd=ROOT).count("REFUSED") == 2
