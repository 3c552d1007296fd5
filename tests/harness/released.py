"""The last release of this project, from its commit."""

import importlib
import shutil
import sys
from functools import cache
from types import SimpleNamespace

from tests.harness import tools

COMMIT = "bffdc41"
_PACKAGES = ("receipt", "preflight")


def source():
    folder = tools.CACHE / f"release-{COMMIT}"
    with tools.locked(tools.CACHE / "release.lock"):
        if not (folder / "ready").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                tools.call("git", "archive", "--output", folder / "source.tar", COMMIT, cwd=tools.ROOT)
            except (OSError, RuntimeError):
                raise tools.Unavailable(
                    f"the last release comes from git, and this is no clone with {COMMIT}"
                ) from None
            tools.call("tar", "-xf", "source.tar", cwd=folder)
            (folder / "receipt/schemas").symlink_to("../schemas")
            (folder / "ready").touch()
    return folder


def library():
    return source() / "chart-snippets/upgrade-gate"


@cache
def modules():
    """Its pure core, loaded beside today's. Each attribute is a module, by the last part of its name."""

    def unload():
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in _PACKAGES}

    folder, ours = source(), unload()
    sys.path.insert(0, str(folder))
    try:
        for name in ("preflight.record", "receipt.bundle_file"):
            importlib.import_module(name)
        for name in ("bundle", "receipt"):
            sys.modules["receipt.schema"].load_schema(name)
    finally:
        sys.path.pop(0)
        theirs = unload()
        sys.modules.update(ours)
    assert theirs["preflight.decide"].__file__.startswith(str(folder))
    return SimpleNamespace(**{name.rpartition(".")[2]: module for name, module in theirs.items()})
