"""Between a Receipt and the `data` of its ConfigMap."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from typing import Any, TypeVar

from receipt.document import Document
from receipt.errors import BadInput, Damaged, Unreadable
from receipt.model import (
    Applied,
    Attempt,
    Declared,
    Event,
    Failure,
    Guard,
    Installed,
    Lock,
    Pinned,
    Receipt,
    Record,
    Refusal,
    Span,
    Task,
    Waiver,
)
from receipt.schema import parse_field, validate
from receipt.text import format_time, parse_time
from receipt.version import Version

# Raised only by a change that older programs would misread. Added keys and fields leave it as it is.
FORMAT = "1"

R = TypeVar("R", bound=Record)

# The keys of the ConfigMap, and the families of keys by their prefix, each with its attribute of Receipt.
_KEYS = {
    "stack": "stack",
    "version": "version",
    "digest": "digest",
    "installed": "installed",
    "declared": "declared",
    "attempt": "attempt",
    "refusal": "refusal",
    "lock": "lock",
    "writerFailure": "writer_failure",
    "refusedRevisions": "refused_revisions",
    "spentWaivers": "spent_waivers",
    "history": "history",
}
_FAMILIES = {"migration": "migrations", "waiver": "waivers", "component": "components"}
# People and applications write these, and each concerns one migration or one finding.
_WRITTEN_BY_HAND = ("migration", "waiver")
_RECORDS: dict[str, type[Record]] = {
    "migration": Task,
    "waiver": Waiver,
    "component": Applied,
    "installed": Installed,
    "attempt": Attempt,
    "refusal": Refusal,
    "lock": Lock,
    "writerFailure": Failure,
}
# The fields that hold a mapping of records, and those that hold a list of them.
_RECORDS_BY_NAME: dict[str, type[Record]] = {"components": Span, "members": Pinned}
_RECORDS_IN_ORDER: dict[str, type[Record]] = {"waivers": Waiver, "guards": Guard}
_PARSERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["version", "stack_version", "introduced_in", "lowest", "highest", "to"], Version.parse),
    **dict.fromkeys(["previous", "marked"], Version.parse),
    **dict.fromkeys(["at", "started_at", "updated_at", "deadline"], parse_time),
}


def decode(data: Mapping[str, str], source: str, *, keep_damaged: bool = False) -> Receipt:
    """Raises Unreadable if any key that this release knows makes no sense.

    With `keep_damaged`, such a report or waiver goes into `Receipt.damaged`, so that it holds only what needs it.
    """
    if (stored := data.get("format", FORMAT).strip()) != FORMAT:
        raise Unreadable(
            f"{source} has format {stored[:20]!r}, and this program reads format {FORMAT}.",
            "Use the release of upgrade-gate that wrote it, or a later one. In a chart, set upgradeGate.image.",
        )
    own: dict[str, Any] = {family: {} for family in (*_FAMILIES.values(), "extra", "damaged")}
    for key, text in data.items():
        prefix, _, name = key.partition(".")
        try:
            if name and prefix in _FAMILIES:
                own[_FAMILIES[prefix]][name] = _read(prefix, key, text.strip())
            elif key in _KEYS:
                own[_KEYS[key]] = _read(key, key, text.strip())
            elif key != "format":
                own["extra"][key] = text
        except BadInput as error:
            if not (keep_damaged and prefix in _WRITTEN_BY_HAND):
                remedy = f"Do not delete the receipt. Correct its key {key!r}."
                raise Damaged(f"{source} cannot be understood: {error}", remedy) from None
            own["extra"][key], own["damaged"][key] = text, str(error)
    return Receipt(**own)


def encode(receipt: Receipt) -> dict[str, str]:
    values = {key: getattr(receipt, name) for key, name in _KEYS.items()}
    for prefix, family in _FAMILIES.items():
        values |= {f"{prefix}.{name}": value for name, value in getattr(receipt, family).items()}
    return {**receipt.extra, "format": FORMAT, **{key: _write(value) for key, value in values.items() if value}}


def changes(old: Receipt, new: Receipt) -> dict[str, str | None]:
    """A merge patch from one to the other. Keys that keep their meaning keep their spelling."""
    before, after = encode(old), encode(new)
    changed = {key: after.get(key) for key in before | after if before.get(key) != after.get(key)}
    return changed and changed | {"format": FORMAT}


def plain(value: Any) -> Any:
    """Any part of a receipt as JSON data."""
    if isinstance(value, Record):
        own = {key: getattr(value, name) for key, name in _FIELDS[type(value)].items()}
        return {**value.extra, **{key: plain(item) for key, item in own.items() if _says_something(item)}}
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return [plain(item) for item in value]
    if isinstance(value, datetime):
        return format_time(value)
    return str(value) if isinstance(value, Version) else value


def _says_something(value: Any) -> bool:
    return value is not None and value is not False and value != {} and value != ()


def _write(value: Any) -> str:
    data = plain(value)
    return data if isinstance(data, str) else json.dumps(data, separators=(",", ":"))


# A write that meets a conflict reads the receipt again, and nearly every key is as it was.
@lru_cache(maxsize=4096)
def _read(kind: str, key: str, text: str) -> Any:
    if kind in ("stack", "digest"):
        return text or None
    if kind == "version":
        return parse_field(Document(key, text), (), Version.parse, text)
    value = _report(key, text) if kind == "migration" else _json(key, text)
    document = Document(key, value)
    validate(document, "receipt", kind)
    match kind:
        case "declared":
            return {name: _record(Declared, item, document) for name, item in value.items()}
        case "refusedRevisions":
            return {name: parse_field(document, (name,), Version.parse, item) for name, item in value.items()}
        case "spentWaivers":
            return tuple(value)
        case "history":
            return tuple(_record(Event, item, document) for item in value)
    return _record(_RECORDS[kind], value, document)


def _report(key: str, text: str) -> Any:
    """A whole record or a bare state, with the state in any letter case."""
    report = _json(key, text) if text.startswith("{") else {"state": text}
    if isinstance(report.get("state"), str):
        report["state"] = report["state"].lower()
    return report


def _json(key: str, text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_once)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{key}: is not valid JSON: {error}.") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a field is repeated")
    return found


def _tag(text: str) -> Version:
    if not (version := Version.from_tag(text)):
        raise ValueError(f"{text[:80]!r} does not start with a number.")
    return version


def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


# Each kind of record's JSON fields, with their attributes.
_FIELDS = {
    kind: {_camel_case(field.name): field.name for field in fields(kind) if field.name != "extra"}
    for kind in Record.__subclasses__()
}


def _record(kind: type[R], value: dict[str, Any], document: Document) -> R:
    known = _FIELDS[kind]
    own = {name: value[key] for key, name in known.items() if value.get(key) is not None}
    for key, name in known.items():
        if name in own and name in _PARSERS:
            of_component = kind in (Applied, Span) and name != "stack_version"
            own[name] = parse_field(document, (key,), _tag if of_component else _PARSERS[name], own[name])
    for name in own.keys() & _RECORDS_BY_NAME:
        own[name] = {key: _record(_RECORDS_BY_NAME[name], item, document) for key, item in own[name].items()}
    for name in own.keys() & _RECORDS_IN_ORDER:
        own[name] = [_record(_RECORDS_IN_ORDER[name], item, document) for item in own[name]]
    if "brings" in own:
        own["brings"] = _record(Installed, own["brings"], document)
    own = {name: tuple(item) if isinstance(item, list) else item for name, item in own.items()}
    return kind(extra={key: item for key, item in value.items() if key not in known}, **own)
