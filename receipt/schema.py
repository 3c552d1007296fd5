"""Checks a document against one of the shipped JSON Schemas, and words the first problem for a person."""

import json
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from receipt.document import Document, FieldPath
from receipt.fits import surely_fits
from receipt.text import suggest

if TYPE_CHECKING:
    from jsonschema import ValidationError

T = TypeVar("T")

_TYPES = {"string": "text", "boolean": "true or false", "array": "a list", "object": "a mapping", "number": "a number"}


@cache
def load_schema(name: str) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(pkgutil.get_data("receipt.schemas", f"{name}.schema.json") or "")
    return schema


@cache
def inlined(name: str, part: str | None) -> Any:
    """The named schema, or the named part of it, with no references."""
    root = load_schema(name)

    def inline(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        target = inline(root["$defs"][node["$ref"].removeprefix("#/$defs/")]) if "$ref" in node else {}
        return target | {key: inline(value) for key, value in node.items() if key not in ("$ref", "$defs")}

    return inline(root["$defs"][part] if part else root)


def validate(document: Document, name: str, part: str | None = None) -> None:
    """Raises BadInput unless the document fits the named schema, or the named part of it."""
    schema = inlined(name, part)
    if surely_fits(document.value, schema):
        return
    from jsonschema import Draft202012Validator

    error = next(Draft202012Validator(schema).iter_errors(document.value), None)
    if error:
        raise document.error(*_explain(error))


def parse_field(document: Document, path: FieldPath, parse: Callable[[str], T], text: str) -> T:
    """Applies a parser, and gives its complaint the field's place."""
    try:
        return parse(text)
    except ValueError as error:
        raise document.error(path, str(error)) from None


def tidied(document: Document, name: str) -> Document:
    """The validated document, without white space around text and without known keys that are left empty."""

    def tidy(value: Any, schema: Any) -> Any:
        if isinstance(value, dict):
            known = schema.get("properties", {})
            items = ((key, tidy(item, known.get(key, {}))) for key, item in value.items())
            return {key: item for key, item in items if key not in known or item not in (None, [], {})}
        if isinstance(value, list):
            return [tidy(item, schema.get("items", {})) for item in value]
        return value.strip() if isinstance(value, str) else value

    document = replace(document, value=tidy(document.value, inlined(name, None)))
    validate(document, name)
    return document


def _explain(error: "ValidationError") -> tuple[FieldPath, str]:
    path: FieldPath = tuple(error.absolute_path)
    schema: Any = error.schema
    found: Any = error.instance
    wanted: Any = error.validator_value
    known = schema.get("properties", {})
    # A misspelt key also shows as a missing one, and the spelling is the cause.
    closed = isinstance(found, dict) and schema.get("additionalProperties") is False
    if closed and (unknown := next((key for key in found if key not in known), None)) is not None:
        return (*path, unknown), f"is not a known key. {suggest(unknown, known)}"
    shown = {dict: "a mapping", list: "a list", type(None): "nothing"}.get(type(found)) or repr(found)[:80]
    match error.validator:
        case "required":
            key = next(key for key in wanted if key not in found)
            return (*path, key), f"is missing. Add it. {known[key].get('description', '')}".rstrip()
        case "type":
            names = [_TYPES[name] for name in ([wanted] if isinstance(wanted, str) else wanted) if name in _TYPES]
            fix = " Put it in quotes." if "text" in names and isinstance(found, bool | int | float) else ""
            return path, f"expected {' or '.join(names)}, found {shown}.{fix}"
        case "enum":
            choices = [choice if isinstance(choice, str) else json.dumps(choice) for choice in wanted]
            return path, f"{shown} is not one of {', '.join(choices)}."
        case "minLength":
            return path, "is empty. Fill it in."
        case "maxLength":
            return path, f"is longer than {wanted} characters. Shorten it."
        case "pattern":
            return path, f"{shown} is not allowed. {schema['patternErrorMessage']}"
    return path, f"{error.message[:200]}."
