"""Words a JSON Schema's complaint for a person."""

import json
from typing import Any

from jsonschema import ValidationError

from receipt._parse.document import FieldPath
from receipt._text import suggest

_TYPES = {"string": "text", "boolean": "true or false", "array": "a list", "object": "a mapping", "number": "a number"}


def explain_error(error: ValidationError) -> tuple[FieldPath, str]:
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
