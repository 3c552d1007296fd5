"""Reads charts and versions from the labels that Helm charts put on their objects."""

import re
from collections.abc import Mapping

from receipt.bundle import CHART_LABEL
from receipt.version import Version

# A chart's name may hold digits and dashes too, so a version begins at the first dotted number.
_NAME_AND_VERSION = re.compile(r"(?:(.*?)-)??([vV]?[0-9]+\.[0-9].*)")


def split_label(value: str) -> tuple[str | None, str | None]:
    """The chart's name and the version, of which either may be missing. A label spells the `+` of a version as `_`."""
    if match := _NAME_AND_VERSION.fullmatch(value):
        return match[1], match[2].partition("_")[0]
    return value, None


def names_another_chart(labels: Mapping[str, str], *charts: str) -> bool:
    """True for a subchart's object, whichever label is read for its version."""
    value = labels.get(CHART_LABEL) or labels.get("chart")
    return bool(value) and split_label(value or "")[0] not in (None, *charts)


def version_in_label(value: str, *charts: str) -> Version | None:
    """The version in a label, alone or after one of these charts' names. None for any other text."""
    name, version = split_label(value)
    try:
        return Version.parse(version) if version and name in (None, *charts) else None
    except ValueError:
        return None
