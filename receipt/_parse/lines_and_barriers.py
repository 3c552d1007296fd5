"""Reads the `lines` and the `barriers` of a policy, which few bundles have."""

from itertools import pairwise

from receipt._parse.fields import Fields
from receipt._parse.schema import parse_field
from receipt.bundle import Barrier, Line
from receipt.version import Version


def parse_lines(entry: Fields, step: str) -> tuple[Line, ...]:
    lines = []
    for index, text in enumerate(entry.raw.get("lines", [])):
        start = parse_field(entry.document, (*entry.path, "lines", index), Version.parse, text)
        is_minor = "." in text and step == "minor"
        lines.append(Line(start, start.next_minor if is_minor else start.next_major, text.removeprefix("v")))
    lines.sort()
    for lower, higher in pairwise(lines):
        if higher.start < lower.end:
            fix = "List each major once, or set 'step: minor'." if step == "major" else "Keep one."
            raise entry.error("lines", f"{lower.name} and {higher.name} are the same line. {fix}")
    return tuple(lines)


def parse_barriers(policy: Fields) -> tuple[Barrier, ...]:
    barriers: dict[Version, Barrier] = {}
    for entry in policy.entries("barriers"):
        version, name = entry.version("version"), entry.raw["version"].removeprefix("v")
        if version.is_prerelease:
            raise entry.error("version", f"is a prerelease. Write {version.core}, which holds its prereleases too.")
        if version in barriers:
            raise entry.error("version", f"{version} has a barrier already. Keep one.")
        barriers[version] = Barrier(name, version, entry.prose("reason"), entry.raw.get("url"))
    return tuple(barriers.values())
