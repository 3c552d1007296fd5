"""Checks a document against one of the shipped JSON Schemas, and words the first problem for a person."""

import json
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from receipt._parse.document import Document, FieldPath
from receipt._parse.quick_validation import is_surely_valid

T = TypeVar("T")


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
    if is_surely_valid(document.value, schema):
        return
    from jsonschema import Draft202012Validator

    from receipt._parse.schema_errors import explain_error

    error = next(Draft202012Validator(schema).iter_errors(document.value), None)
    if error:
        raise document.error(*explain_error(error))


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
