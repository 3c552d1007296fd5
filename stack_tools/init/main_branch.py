"""A chart on a vendor's main branch, whose appVersion is a word such as `dev` until a release replaces it."""

from pathlib import Path
from typing import Any

from receipt.document import FieldPath
from receipt.version import Version
from stack_tools.helm.rendering import load_values
from stack_tools.init.plan import text_of
from stack_tools.init.yaml_edits import edited
from stack_tools.manifests import dig, tag_paths

# A version that no chart holds, so that it can be told in what is rendered.
STAND_IN = Version.parse("66.77.88")


def make_a_release_of(copy: Path, dev_version: str) -> None:
    """Does to a copy of the chart what a release does: a version replaces the word, as the appVersion and as a tag."""
    about, values = copy / "Chart.yaml", copy / "values.yaml"
    about.write_bytes(edited(about.read_bytes(), {("appVersion",): str(STAND_IN)}))
    if values.exists():
        defaults = load_values(text_of(values))
        tags: dict[FieldPath, Any] = {
            path: str(STAND_IN) for path in tag_paths(defaults) if dig(defaults, *path) == dev_version
        }
        values.write_bytes(edited(values.read_bytes(), tags))
