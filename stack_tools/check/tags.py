"""Finds the app's version where an operator has set the tag of its image."""

from typing import Any

from receipt.version import Version
from stack_tools.helm.package import Package
from stack_tools.manifests import ValuePath, dig, tag_paths

_USUAL: ValuePath = ("image", "tag")


def app_tag_paths(chart: Package) -> list[ValuePath]:
    """Where values hold the app's tag: each tag whose default is the app version, and an `image.tag` with none."""
    app = Version.from_tag(chart.edition.app)
    defaults = {path: dig(chart.defaults, *path) for path in tag_paths(chart.defaults)}
    paths = [path for path, tag in defaults.items() if app and isinstance(tag, str) and Version.from_tag(tag) == app]
    return paths if defaults.get(_USUAL) else [_USUAL, *paths]


def tag_at(values: Any, path: ValuePath) -> str:
    """The tag that some values set. Empty if they leave it to the chart."""
    return str(dig(values, *path) or "")
