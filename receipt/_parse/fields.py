"""Reads one mapping of a bundle as types, with its vars filled in."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from receipt._parse.document import Document, FieldPath
from receipt._parse.names import check_name, check_namespace
from receipt._parse.schema import parse_field
from receipt._text import one_line
from receipt.version import Version

# The bundles of a series name the same few versions, thousands of times.
_parse_version = lru_cache(maxsize=4096)(Version.parse)

VAR = re.compile(r"\$\{([^}]*)\}")


def filled(value: str | bool, variables: Mapping[str, str | bool]) -> str | bool:
    def spell(match: re.Match[str]) -> str:
        found = variables.get(match[1], match[0])
        return found if isinstance(found, str) else json.dumps(found)

    return VAR.sub(spell, value) if isinstance(value, str) else value


class Fields:
    """One mapping of the bundle. It reads its fields as types, and its errors give their place."""

    def __init__(self, document: Document, path: FieldPath, raw: Any, variables: Mapping[str, str | bool]) -> None:
        self.document, self.path, self.raw, self.variables = document, path, raw, variables

    def error(self, key: str, message: str) -> Exception:
        return self.document.error((*self.path, key), message)

    def child(self, key: str) -> "Fields":
        return Fields(self.document, (*self.path, key), self.raw.get(key, {}), self.variables)

    def entries(self, key: str, unique: str | None = None) -> Iterator["Fields"]:
        seen = set()
        for index, raw in enumerate(self.raw.get(key, [])):
            entry = Fields(self.document, (*self.path, key, index), raw, self.variables)
            if unique:
                if raw[unique] in seen:
                    raise entry.error(unique, f"{raw[unique]!r} is used twice. Give each entry its own.")
                seen.add(raw[unique])
            yield entry

    @property
    def applies(self) -> bool:
        if "when" not in self.raw:
            return True
        value = self.variables[self.raw["when"]]
        if (word := str(value).lower()) not in ("true", "false"):
            raise self.error("when", f"the var {self.raw['when']!r} is {value!r}. Set it to true or false.")
        return word == "true"

    def text(self, key: str) -> str:
        if not (text := str(filled(self.raw[key], self.variables)).strip()):
            raise self.error(key, f"{self.raw[key]!r} comes out empty. Give the var a value.")
        return text

    def prose(self, key: str) -> str:
        return one_line(self.raw.get(key, ""))

    def name(self, key: str) -> str:
        return parse_field(self.document, (*self.path, key), check_name, self.text(key))

    def namespace(self) -> str:
        given = filled(self.raw.get("namespace", ""), self.variables) or self.variables["namespace"]
        return parse_field(self.document, (*self.path, "namespace"), check_namespace, str(given))

    def scope(self) -> str | None:
        """The namespace, or None for a resource that has none."""
        if not self.raw.get("clusterScoped"):
            return self.namespace()
        if "namespace" in self.raw:
            raise self.error("namespace", "has no meaning beside clusterScoped. Keep one.")
        return None

    def has_just(self, required: list[str], *optional: str) -> None:
        """Raises unless the mapping has just these keys. The schema does not tell a mapping's forms apart."""
        for key in self.raw:
            if key not in (*required, *optional):
                raise self.error(key, f"has no meaning beside {required[0]}. Keep one.")
        for key in required:
            if key not in self.raw:
                raise self.error(key, f"is missing. Add it: this form needs {', '.join(required)}.")

    def version(self, key: str) -> Version:
        return parse_field(self.document, (*self.path, key), _parse_version, self.raw[key])
