"""From `bundle.yaml` to a Bundle: checking, the digest, vars and `when`."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from receipt._parse.document import Document, FieldPath
from receipt._parse.fields import VAR, Fields, filled
from receipt._parse.policy import check_has_a_line, parse_policy
from receipt._parse.schema import tidied
from receipt._text import suggest
from receipt.bundle import CHART_LABEL, Bundle, Footprint, Migration, Policy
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
    "object",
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
    """Makes a Bundle from a document. Raises BadInput, naming the file, the field and the fix.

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
    root = Fields(document, (), raw, {**defaults, **(variables or {}), **built_in})

    version, policy = _own_version(root, stack_version), parse_policy(root.child("policy"))
    bundle = Bundle(
        stack=raw["stack"],
        version=version,
        digest=raw.get("digest") or _digest(raw | {"version": str(version)}),
        policy=policy,
        migrations=tuple(_migration(entry, policy) for entry in root.entries("migrations", unique="id")),
        footprint=tuple(_footprint(entry) for entry in root.entries("footprint") if entry.applies)
        if "footprint" in raw
        else None,
        version_label=raw.get("versionLabel", CHART_LABEL),
        switches=_switches(root.variables),
        former_stacks=tuple(raw.get("formerly", {}).get("stacks", ())),
        former_charts=tuple(raw.get("formerly", {}).get("charts", ())),
        handled=tuple((entry.text("object"), entry.version("version")) for entry in root.entries("handled")),
    )
    if "legacyMarker" in raw:
        from receipt._parse.legacy_markers import with_legacy_markers

        bundle = with_legacy_markers(bundle, root)
    if raw.keys() & {"components", "requires", "health", "releases"}:
        from receipt._parse.live_checks import with_live_checks

        return with_live_checks(bundle, root, defaults)
    return bundle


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


def _own_version(root: Fields, given: Version | None) -> Version:
    if "version" not in root.raw:
        if given is None:
            raise root.error("version", "is missing. Add it, or pass --stack-version.")
        return given
    own = root.version("version")
    if given and given != own:
        raise root.error("version", f"is {own}, but the chart or --stack-version says {given}. Remove or correct it.")
    return own


def _footprint(entry: Fields) -> Footprint:
    raw = entry.raw
    if raw.keys() & {"apiVersion", "resource", "clusterScoped"}:
        entry.has_just(["apiVersion", "resource", "selector"], "namespace", "clusterScoped", "when", "external")
    kind = raw.get("apiVersion"), raw.get("resource"), entry.scope() is None
    return Footprint(entry.namespace(), entry.text("selector"), *kind)


def _migration(entry: Fields, policy: Policy) -> Migration:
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
