"""A quick look at whether a value fits a JSON Schema. Importing the library would add a third to a hook's run."""

import re
from collections.abc import Callable
from typing import Any

Schema = dict[str, Any] | bool

_TYPES: dict[type, tuple[str, ...]] = {
    str: ("string",),
    bool: ("boolean",),
    int: ("integer", "number"),
    float: ("number",),
    list: ("array",),
    dict: ("object",),
    type(None): ("null",),
}
_NOTES = {"$schema", "title", "description", "default", "examples", "patternErrorMessage"}
_NOTES |= {"format", "contentMediaType", "contentSchema"}


def is_surely_valid(value: Any, schema: Schema) -> bool:
    """Whether a value fits a schema. False in any doubt, such as an unknown keyword: the library then decides."""
    if isinstance(schema, bool):
        return schema
    if type(value) not in _TYPES:
        return False
    for keyword, wanted in schema.items():
        if keyword in _NOTES:
            continue
        if keyword not in _KEYWORDS:
            return False
        applies_to, holds = _KEYWORDS[keyword]
        if isinstance(value, applies_to) and not holds(value, wanted, schema):
            return False
    return True


def _has_type(value: Any, wanted: str | list[str], _: Any) -> bool:
    names = [wanted] if isinstance(wanted, str) else wanted
    return any(name in names for name in _TYPES[type(value)])


def _is_among(value: Any, choices: list[Any], _: Any) -> bool:
    """Whether the value is one of the choices. Types must match too, since in Python True equals 1."""
    return any(type(value) is type(choice) and value == choice for choice in choices)


def _known_keys_fit(value: dict[str, Any], known: dict[str, Schema], _: Any) -> bool:
    return all(is_surely_valid(item, known[key]) for key, item in value.items() if key in known)


def _matching_keys_fit(value: dict[str, Any], patterns: dict[str, Schema], _: Any) -> bool:
    matches = ((key, pattern) for key in value for pattern in patterns if re.search(pattern, key))
    return all(is_surely_valid(value[key], patterns[pattern]) for key, pattern in matches)


def _other_keys_fit(value: dict[str, Any], wanted: Schema, schema: dict[str, Any]) -> bool:
    known = schema.get("properties", {})
    return all(is_surely_valid(item, wanted) for key, item in value.items() if key not in known)


def _each_fits(value: Any, wanted: Schema, _: Any) -> bool:
    return all(is_surely_valid(item, wanted) for item in value)


# Each keyword, with the values that it speaks of, and its test of a value, its own argument and the whole schema.
_KEYWORDS: dict[str, tuple[type | tuple[type, ...], Callable[[Any, Any, Any], Any]]] = {
    "type": (object, _has_type),
    "enum": (object, _is_among),
    "properties": (dict, _known_keys_fit),
    "patternProperties": (dict, _matching_keys_fit),
    "additionalProperties": (dict, _other_keys_fit),
    "propertyNames": (dict, _each_fits),
    "required": (dict, lambda value, keys, _: value.keys() >= set(keys)),
    "items": (list, _each_fits),
    "pattern": (str, lambda value, pattern, _: re.search(pattern, value)),
    "minLength": (str, lambda value, least, _: len(value) >= least),
    "maxLength": (str, lambda value, most, _: len(value) <= most),
    "minimum": ((int, float), lambda value, least, _: value >= least),
    "maximum": ((int, float), lambda value, most, _: value <= most),
}
