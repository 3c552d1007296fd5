"""Deals with a text that the YAML parser rejects."""

import json

import yaml

from receipt.errors import BadInput

_PASTED = {"\N{NO-BREAK SPACE}": "a no-break space", "```": "a Markdown fence"}


def invalid_yaml(error: yaml.YAMLError, text: str, source: str, too_deep: str) -> BadInput:
    mark = getattr(error, "problem_mark", None)
    where = f"{source}:{mark.line + 1}" if mark else source
    cause = getattr(error, "problem", None) or getattr(error, "reason", error)
    # The parser reads ahead, and can reach its own limit before ours.
    if "nesting depth" in str(cause):
        return BadInput(f"{where}: {too_deep}")
    fix = "Indent with spaces, and quote a value that holds ': ', '#' or '${'."
    for leftover, name in _PASTED.items():
        if leftover in text:
            line = text.partition(leftover)[0].count("\n") + 1
            fix = f"Line {line} has {name}, as text copied from a page can. {fix}"
    return BadInput(f"{where}: is not valid YAML: {cause}. {fix}")


def as_plain_json(text: str) -> str | None:
    """Rewrites JSON so that YAML parsers take it. They reject some, such as escaped surrogate pairs."""
    try:
        return json.dumps(json.loads(text, parse_float=str, parse_int=str), ensure_ascii=False)
    except (ValueError, RecursionError):
        return None
