"""From `bundle.yaml` to a Bundle: checking, the digest, vars and `when`."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from receipt.bundle import (
    Blocked,
    Bundle,
    Component,
    Footprint,
    Health,
    LegacyField,
    LegacyLabel,
    LegacyMarker,
    Member,
    Migration,
    Policy,
    Requirement,
    Stop,
    Workload,
)
from receipt.document import Document, FieldPath
from receipt.labels import CHART_LABEL
from receipt.names import check_name, check_namespace
from receipt.schema import parse_field, tidied
from receipt.text import one_line, suggest
from receipt.version import Version

_VAR = re.compile(r"\$\{([^}]*)\}")
_BUILT_IN = ("release", "namespace")
_VERSION_KEYS = {"version", "receiptsSince", "introducedIn", "requiredBefore", "atLeast"}
_KEYS_WITH_VARS = {
    "namespace",
    "selector",
    "configMap",
    "key",
    "version",
    "name",
    "container",
    "instance",
    "objectName",
    "chart",
}


def parse_bundle(
    document: Document,
    *,
    stack_version: Version | None = None,
    variables: Mapping[str, str | bool] | None = None,
    release: str | None = None,
    namespace: str = "default",
    any_customer: bool = False,
) -> Bundle:
    """Raises BadInput, naming the file, the field and the mend.

    With `any_customer`, every entry applies, and a var that has no value gets a stand-in.
    """
    document = checked(document)
    raw = document.value
    defaults = raw.get("vars", {})
    for name in variables or {}:
        if name not in defaults:
            raise document.error(("vars",), f"does not declare {name!r}, which was given. {suggest(name, defaults)}")
    built_in = {"release": release or raw["stack"], "namespace": namespace}
    defaults = {name: _filled("" if value is None else value, built_in) for name, value in defaults.items()}
    if any_customer:
        for path, name in _used_vars((), raw):
            if defaults.get(name) in (None, "", False, "false"):
                defaults[name] = _stand_in(path)
    else:
        for path, name, mend in undeclared_vars(document):
            raise document.error(path, f"uses the var {name!r}. {mend}")
    root = _Entry(document, (), raw, {**defaults, **(variables or {}), **built_in})

    version = _own_version(root, stack_version)
    return Bundle(
        stack=raw["stack"],
        version=version,
        digest=raw.get("digest") or _digest(raw | {"version": str(version)}),
        policy=_policy(root.child("policy")),
        migrations=tuple(_migration(entry) for entry in root.entries("migrations", unique="id")),
        footprint=tuple(Footprint(e.namespace(), e.text("selector")) for e in root.entries("footprint") if e.applies)
        if "footprint" in raw
        else None,
        legacy_marker=_legacy_marker(root.child("legacyMarker")),
        components=tuple(
            _component(entry, version, defaults) for entry in root.entries("components", unique="name") if entry.applies
        ),
        requires=tuple(
            Requirement(entry.name("instance"), entry.namespace(), entry.version("atLeast"))
            for entry in root.entries("requires")
            if entry.applies
        ),
        health=tuple(_health(entry) for entry in root.entries("health", unique="name") if entry.applies),
        members=_members(root, version),
        version_label=raw.get("versionLabel", CHART_LABEL),
        switches=_switches(root.variables),
    )


def _stand_in(path: FieldPath) -> str | bool:
    if path[-1] == "when":
        return True
    return "0.0.0" if (path[0], path[-1]) == ("releases", "version") else "unset"


def _switches(variables: Mapping[str, str | bool]) -> tuple[tuple[str, bool], ...]:
    words = {name: str(value).lower() for name, value in variables.items() if name not in _BUILT_IN}
    return tuple((name, word == "true") for name, word in words.items() if word in ("true", "false"))


def checked(document: Document) -> Document:
    """The document, tidied, once it fits the schema."""
    if document.value is None:
        raise document.error((), "is empty. A bundle needs at least 'stack: NAME'.")
    return tidied(document, "bundle")


def undeclared_vars(document: Document) -> Iterator[tuple[FieldPath, str, str]]:
    """Each use, in a checked document, of a var that it does not declare, with the var and the mend."""
    known = {*document.value.get("vars", {}), *_BUILT_IN}
    for path, name in _used_vars((), document.value):
        if name not in known:
            yield path, name, f"Declare it under 'vars'. {suggest(name, known)}"


def _used_vars(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, str]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list) and key != "vars":
            yield from _used_vars((*path, key), item)
        elif key == "when" or key in _KEYS_WITH_VARS:
            yield from (((*path, key), name) for name in ([item] if key == "when" else _VAR.findall(item)))


def _filled(value: str | bool, variables: Mapping[str, str | bool]) -> str | bool:
    def spell(match: re.Match[str]) -> str:
        found = variables.get(match[1], match[0])
        return found if isinstance(found, str) else json.dumps(found)

    return _VAR.sub(spell, value) if isinstance(value, str) else value


def _digest(raw: dict[str, Any]) -> str:
    def canonical(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: canonical(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [canonical(item) for item in value]
        return value.removeprefix("v") if key in _VERSION_KEYS and isinstance(value, str) else value

    text = json.dumps(canonical(raw), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


class _Entry:
    """One mapping of the bundle. It reads its fields as types, and its errors give their place."""

    def __init__(self, document: Document, path: FieldPath, raw: Any, variables: Mapping[str, str | bool]) -> None:
        self.document, self.path, self.raw, self.variables = document, path, raw, variables

    def error(self, key: str, message: str) -> Exception:
        return self.document.error((*self.path, key), message)

    def child(self, key: str) -> "_Entry":
        return _Entry(self.document, (*self.path, key), self.raw.get(key, {}), self.variables)

    def entries(self, key: str, unique: str | None = None) -> Iterator["_Entry"]:
        seen = set()
        for index, raw in enumerate(self.raw.get(key, [])):
            entry = _Entry(self.document, (*self.path, key, index), raw, self.variables)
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
        if not (text := str(_filled(self.raw[key], self.variables)).strip()):
            raise self.error(key, f"{self.raw[key]!r} comes out empty. Give the var a value.")
        return text

    def prose(self, key: str) -> str:
        return one_line(self.raw.get(key, ""))

    def name(self, key: str) -> str:
        return parse_field(self.document, (*self.path, key), check_name, self.text(key))

    def namespace(self) -> str:
        given = _filled(self.raw.get("namespace", ""), self.variables) or self.variables["namespace"]
        return parse_field(self.document, (*self.path, "namespace"), check_namespace, str(given))

    def scope(self) -> str | None:
        """The namespace, or None for a resource that has none."""
        if not self.raw.get("clusterScoped"):
            return self.namespace()
        if "namespace" in self.raw:
            raise self.error("namespace", "has no meaning beside clusterScoped. Keep one.")
        return None

    def has_just(self, required: list[str], *optional: str) -> None:
        """For a mapping that has several forms, which the schema does not tell apart."""
        for key in self.raw:
            if key not in (*required, *optional):
                raise self.error(key, f"has no meaning beside {required[0]}. Keep one.")
        for key in required:
            if key not in self.raw:
                raise self.error(key, f"is missing. Add it: this form needs {', '.join(required)}.")

    def version(self, key: str) -> Version:
        return parse_field(self.document, (*self.path, key), Version.parse, self.raw[key])


def _own_version(root: _Entry, given: Version | None) -> Version:
    if "version" not in root.raw:
        if given is None:
            raise root.error("version", "is missing. Add it, or pass --stack-version.")
        return given
    own = root.version("version")
    if given and given != own:
        raise root.error("version", f"is {own}, but the chart or --stack-version says {given}. Remove or correct it.")
    return own


def _policy(entry: _Entry) -> Policy:
    return Policy(
        step=entry.raw.get("step", "major"),
        downgrade=entry.raw.get("downgrade", "within-major"),
        stops=tuple(
            Stop(stop.raw["version"].removeprefix("v"), stop.version("version"), stop.prose("reason"))
            for stop in entry.entries("stops", unique="version")
        ),
        blocked=tuple(Blocked(bad.version("version"), bad.prose("reason")) for bad in entry.entries("blocked")),
        receipts_since=entry.version("receiptsSince") if "receiptsSince" in entry.raw else None,
    )


def _legacy_marker(entry: _Entry) -> LegacyMarker | LegacyLabel | LegacyField | None:
    raw = entry.raw
    if not raw:
        return None
    if "label" in raw:
        entry.has_just(["label"])
        return LegacyLabel(raw["label"])
    if raw.keys() & {"configMap", "key"} or raw.keys() == {"namespace"}:
        entry.has_just(["configMap", "key"], "namespace")
        return LegacyMarker(entry.namespace(), entry.name("configMap"), entry.text("key"))
    entry.has_just(["apiVersion", "resource", "objectName", "field"], "namespace", "clusterScoped")
    return LegacyField(raw["apiVersion"], raw["resource"], entry.scope(), entry.name("objectName"), raw["field"])


def _migration(entry: _Entry) -> Migration:
    introduced = entry.version("introducedIn")
    required = entry.version("requiredBefore") if "requiredBefore" in entry.raw else introduced.next_major
    if required.patch or required.is_prerelease or required <= introduced.core:
        raise entry.error(
            "requiredBefore",
            f"{required} is not an x.y.0 above introducedIn. "
            f"Write {introduced.next_minor}, or leave it out for {introduced.next_major}.",
        )
    return Migration(
        entry.raw["id"],
        introduced,
        required,
        irreversible=entry.raw.get("irreversible", False),
        description=entry.prose("description"),
        enabled=entry.applies,
        when=entry.raw.get("when"),
        blocking=entry.raw.get("blocking", False),
    )


def _members(root: _Entry, stack_version: Version) -> tuple[Member, ...]:
    members: dict[str, Member] = {}
    for entry in root.entries("releases"):
        if entry.applies:
            member = _member(entry, stack_version)
            if member.key in members:
                raise entry.error("name", f"the release {member.key} is listed twice. Keep one.")
            members[member.key] = member
    return tuple(members.values())


def _member(entry: _Entry, stack_version: Version) -> Member:
    raw = entry.raw
    verify = raw.get("verify", "label") or None
    if "label" in raw and verify != "label":
        raise entry.error("label", "has a meaning only with 'verify: label'. Keep one.")
    name = entry.name("name")
    version = stack_version
    if "version" in raw:
        version = parse_field(entry.document, (*entry.path, "version"), Version.parse, entry.text("version"))
    chart = entry.text("chart") if "chart" in raw else name
    if "/" in chart:
        raise entry.error("chart", f"{chart!r} is a path. Write the name in its Chart.yaml.")
    usual_label = entry.document.value.get("versionLabel", CHART_LABEL) if verify == "label" else CHART_LABEL
    return Member(name, entry.namespace(), chart, version, verify, raw.get("label", usual_label))


def _component(entry: _Entry, stack_version: Version, defaults: Mapping[str, str | bool]) -> Component:
    label = entry.child("versionFrom").raw.get("label")
    if not (label or "version" in entry.raw):
        raise entry.error("version", "is missing. Add the version that this release brings, such as 5.0.2.")
    default = str(_filled(entry.raw.get("version", str(stack_version)), defaults))
    if not (Version.from_tag(default) or _VAR.search(entry.raw["version"])):
        raise entry.error("version", f"{default!r} does not start with a number. Write one such as 5.0.2.")
    # Charts take an empty tag to mean their own.
    tag = str(_filled(entry.raw.get("version", ""), entry.variables)).strip() or default
    place = entry.child("workload")
    container = place.text("container") if "container" in place.raw else None
    workload = Workload(place.raw["kind"], place.namespace(), place.name("name"), container)
    pinned = Version.from_tag(tag) != Version.from_tag(default)
    return Component(entry.raw["name"], tag, _policy(entry), workload, label, pinned)


def _health(entry: _Entry) -> Health:
    raw = entry.raw
    if "objectName" in raw and "selector" in raw:
        raise entry.error("selector", "and objectName both choose the objects. Keep one.")
    selector = entry.text("selector") if "selector" in raw else ""
    return Health(
        raw["name"],
        raw["apiVersion"],
        raw["resource"],
        entry.scope(),
        "" if selector else entry.name("objectName" if "objectName" in raw else "name"),
        selector,
        raw.get("expression"),
        entry.document.place((*entry.path, "expression")),
    )
