"""Lets the modules of 0.1.0 import under their old names. Each package lists its own in `_names_of_0_1_0`."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _OldModules:
    """A finder and loader. Python asks it last, so only for a name that has no file."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in ("receipt", "preflight") or "._" in name:
            return None
        modules = import_module(f"{package}._names_of_0_1_0").MODULES.get(name)
        return None if modules is None else ModuleSpec(name, self, loader_state=modules, is_package=not modules)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        spec: Any = module.__spec__
        for name in spec.loader_state:
            vars(module).update({key: value for key, value in vars(import_module(name)).items() if key[0] != "_"})


sys.meta_path.append(_OldModules())
