"""What was written against an earlier release keeps working."""

import ast
import importlib
import inspect
import os
import re
import sys

import pytest

from tests.harness import released, tools

PACKAGES = ("receipt", "preflight")


def released_modules():
    for package in PACKAGES:
        for path in sorted((released.source() / package).rglob("*.py")):
            name = ".".join(path.relative_to(released.source()).with_suffix("").parts).removesuffix(".__init__")
            yield name, ast.parse(path.read_text()).body


def public_definitions(body):
    for node in body:
        targets = getattr(node, "targets", None) or [getattr(node, "target", None)]
        names = [getattr(node, "name", None), *(getattr(target, "id", None) for target in targets)]
        yield from ((name, node) for name in names if name and name != "T" and not name.startswith("_"))


def differences(owner, place, body):
    for name, node in public_definitions(body):
        if not hasattr(owner, name):
            if name not in getattr(owner, "__annotations__", {}):
                yield f"{place}.{name} is gone"
        elif isinstance(node, ast.ClassDef):
            yield from differences(getattr(owner, name), f"{place}.{name}", node.body)
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list:
            now = inspect.signature(getattr(owner, name)).parameters
            positional, keywords = [arg.arg for arg in node.args.args], [arg.arg for arg in node.args.kwonlyargs]
            added = [p for p in now.values() if p.name not in (*positional, *keywords)]
            needs_more = [p for p in added if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
            if list(now)[: len(positional)] != positional or not now.keys() >= set(keywords) or needs_more:
                yield f"{place}.{name} takes other arguments"


def test_every_public_name_still_imports_from_where_it_was_and_takes_the_same_arguments():
    modules = dict(released_modules())
    assert len(modules) > 50
    found = [line for name, body in modules.items() for line in differences(importlib.import_module(name), name, body)]
    assert found == []


def test_api_of_0_2_0_is_still_there():
    for name, file in {"receipt": "receipt/__init__.py", "preflight.api": "preflight/api.py"}.items():
        then = ast.literal_eval(re.search(r"__all__ = (.*)", (released.source("0.2.0") / file).read_text())[1])
        assert all(hasattr(importlib.import_module(name), one) for one in then)


def test_no_live_code_uses_what_stays_for_0_1_0():
    code = "import sys, pkgutil, importlib, receipt, preflight\n"
    code += "for package in receipt, preflight:\n"
    code += "  for found in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
    code += "    '0_1_0' in found.name or importlib.import_module(found.name)\n"
    assert tools.call(sys.executable, "-c", code + "print([name for name in sys.modules if '0_1_0' in name])") == "[]"


@pytest.mark.parametrize(
    "command",
    [f"preflight {verb}" for verb in ("check", "lint", "matrix", "upgrade", "init", "fleet", "rehearse")]
    + [
        f"receipt {verb}" for verb in ("write", "show", "adopt", "waive", "wait", "migration run", "migration progress")
    ],
)
def test_every_released_flag_is_still_there(cli, command):
    package, *words = command.split()
    program = [sys.executable, "-c", f"import {package}.cli as cli; cli.main()", *words, "--help"]
    then = tools.call(
        *program, cwd=released.source("0.2.0"), env=os.environ | {"PYTHONPATH": str(released.source("0.2.0"))}
    )
    before, now = (
        set(re.findall(r"(?m)^  (?:-\w[^,\n]*, )?(--[-a-z]+)", text))
        for text in (then, cli(f"stack-{command} --help").out)
    )
    assert "--instance" in before
    assert before <= now
