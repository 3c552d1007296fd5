"""From `bundle.yaml` to a Bundle: checking, the digest, vars and `when`."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from receipt.bundle import (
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
    Workload,
)
from receipt.document import Document, FieldPath
from receipt.entry import VAR, Entry, filled
from receipt.labels import CHART_LABEL
from receipt.policy_file import check_has_a_line, parse_policy
from receipt.schema import parse_field, tidied
from receipt.text import suggest
from receipt.version import Version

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
    """Raises BadInput, naming the file, the field and the fix.

    With `any_customer`, every entry applies, and a var that has no value gets a stand-in.
    """
    document = checked(document)
    raw = document.value
    defaults = raw.get("vars", {})
    for name in variables or {}:
        if name not in defaults:
            raise document.error(("vars",), f"does not declare {name!r}, which was given. {suggest(name, defaults)}")
    built_in = {"release": release or raw["stack"], "namespace": namespace}
    defaults = {name: filled("" if value is None else value, built_in) for name, value in defaults.items()}
    if any_customer:
        for path, name in _used_vars((), raw):
            if defaults.get(name) in (None, "", False, "false"):
                defaults[name] = _stand_in(path)
    else:
        for path, name, fix in undeclared_vars(document):
            raise document.error(path, f"uses the var {name!r}. {fix}")
    root = Entry(document, (), raw, {**defaults, **(variables or {}), **built_in})

    version, policy = _own_version(root, stack_version), parse_policy(root.child("policy"))
    return Bundle(
        stack=raw["stack"],
        version=version,
        digest=raw.get("digest") or _digest(raw | {"version": str(version)}),
        policy=policy,
        migrations=tuple(_migration(entry, policy) for entry in root.entries("migrations", unique="id")),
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
    """Each use, in a checked document, of a var that it does not declare, with the var and the fix."""
    known = {*document.value.get("vars", {}), *_BUILT_IN}
    for path, name in _used_vars((), document.value):
        if name not in known:
            yield path, name, f"Declare it under 'vars'. {suggest(name, known)}"


def _used_vars(path: FieldPath, value: Any) -> Iterator[tuple[FieldPath, str]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict | list) and key != "vars":
            yield from _used_vars((*path, key), item)
        elif key == "when" or key in _KEYS_WITH_VARS:
            yield from (((*path, key), name) for name in ([item] if key == "when" else VAR.findall(item)))


def _digest(raw: dict[str, Any]) -> str:
    def canonical(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: canonical(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [canonical(item) for item in value]
        return value.removeprefix("v") if key in _VERSION_KEYS and isinstance(value, str) else value

    text = json.dumps(canonical(raw), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def _own_version(root: Entry, given: Version | None) -> Version:
    if "version" not in root.raw:
        if given is None:
            raise root.error("version", "is missing. Add it, or pass --stack-version.")
        return given
    own = root.version("version")
    if given and given != own:
        raise root.error("version", f"is {own}, but the chart or --stack-version says {given}. Remove or correct it.")
    return own


def _legacy_marker(entry: Entry) -> LegacyMarker | LegacyLabel | LegacyField | None:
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


def _migration(entry: Entry, policy: Policy) -> Migration:
    introduced = entry.version("introducedIn")
    required = entry.version("requiredBefore") if "requiredBefore" in entry.raw else introduced.next_major
    if required.is_prerelease or required <= introduced.core:
        raise entry.error(
            "requiredBefore",
            f"{required} is not a release above introducedIn. "
            f"Write one such as {introduced.next_minor}, or leave it out for {introduced.next_major}.",
        )
    check_has_a_line(entry, "introducedIn", policy, introduced, required)
    return Migration(
        entry.raw["id"],
        introduced,
        required,
        irreversible=entry.raw.get("irreversible", False),
        description=entry.prose("description"),
        enabled=entry.applies,
        when=entry.raw.get("when"),
        blocking=entry.raw.get("blocking", False),
        url=entry.raw.get("url"),
    )


def _members(root: Entry, stack_version: Version) -> tuple[Member, ...]:
    members: dict[str, Member] = {}
    for entry in root.entries("releases"):
        if entry.applies:
            member = _member(entry, stack_version)
            if member.key in members:
                raise entry.error("name", f"the release {member.key} is listed twice. Keep one.")
            members[member.key] = member
    return tuple(members.values())


def _member(entry: Entry, stack_version: Version) -> Member:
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


def _component(entry: Entry, stack_version: Version, defaults: Mapping[str, str | bool]) -> Component:
    source = entry.child("versionFrom")
    label, pattern = source.raw.get("label"), _image_pattern(source)
    if not (label or "version" in entry.raw):
        raise entry.error("version", "is missing. Add the version that this release brings, such as 5.0.2.")
    default = str(filled(entry.raw.get("version", str(stack_version)), defaults))
    if not (Version.from_tag(default) or VAR.search(entry.raw["version"])):
        raise entry.error("version", f"{default!r} does not start with a number. Write one such as 5.0.2.")
    # Charts take an empty tag to mean their own.
    tag = str(filled(entry.raw.get("version", ""), entry.variables)).strip() or default
    place = entry.child("workload")
    container = place.text("container") if "container" in place.raw else None
    workload = Workload(place.raw["kind"], place.namespace(), place.name("name"), container)
    pinned = Version.from_tag(tag) != Version.from_tag(default)
    return Component(entry.raw["name"], tag, parse_policy(entry), workload, label, pinned, pattern)


def _image_pattern(source: Entry) -> str | None:
    if "image" not in source.raw:
        return None
    source.has_just(["image"])
    try:
        pattern = re.compile(source.raw["image"])
    except re.error as error:
        raise source.error("image", f"is not a regular expression: {error}.") from None
    if not pattern.groups:
        raise source.error("image", r"has no group. Put the version in brackets, as in 'spilo-(\d+)'.")
    return str(pattern.pattern)


def _health(entry: Entry) -> Health:
    raw = entry.raw
    if "objectName" in raw and "selector" in raw:
        raise entry.error("selector", "and objectName both choose the objects. Keep one.")
    selector = entry.text("selector") if "selector" in raw else ""
    absent = raw.get("absent", False)
    object_name = entry.name("objectName") if "objectName" in raw else ""
    if not (object_name or selector or absent):
        object_name = entry.name("name")
    return Health(
        raw["name"],
        raw["apiVersion"],
        raw["resource"],
        entry.scope(),
        object_name,
        selector,
        raw.get("expression"),
        entry.document.place((*entry.path, "expression")),
        absent,
    )
