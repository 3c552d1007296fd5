"""Reads the `lines`, `barriers`, `stops` and `blocked` of a policy."""

from dataclasses import replace
from itertools import pairwise

from receipt._parse.fields import Fields
from receipt._parse.policy import check_has_a_line
from receipt._parse.schema import parse_field
from receipt.bundle import Barrier, Blocked, Line, Policy, Stop
from receipt.version import Version


def with_lists(policy: Policy, entry: Fields) -> Policy:
    blocked = tuple(map(_blocked, entry.entries("blocked")))
    policy = replace(policy, lines=_lines(entry, policy.step), barriers=_barriers(entry), blocked=blocked)
    stops = [(stop.applies, _stop(stop, policy)) for stop in entry.entries("stops", unique="version")]
    return replace(policy, stops=tuple(stop for applies, stop in stops if applies))


def _lines(entry: Fields, step: str) -> tuple[Line, ...]:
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


def _barriers(policy: Fields) -> tuple[Barrier, ...]:
    barriers: dict[Version, Barrier | None] = {}
    for entry in policy.entries("barriers"):
        version, name = entry.version("version"), entry.raw["version"].removeprefix("v")
        if version.is_prerelease:
            raise entry.error("version", f"is a prerelease. Write {version.core}, which holds its prereleases too.")
        if version in barriers:
            raise entry.error("version", f"{version} has a barrier already. Keep one.")
        barrier = Barrier(name, version, entry.prose("reason"), entry.raw.get("url"), entry.raw.get("when"))
        barriers[version] = barrier if entry.applies else None
    return tuple(filter(None, barriers.values()))


def _blocked(entry: Fields) -> Blocked:
    start, raw = entry.version("version"), entry.raw
    return Blocked(start, entry.prose("reason"), raw.get("url"), _end(entry, "first"), raw.get("through", ""))


def _stop(entry: Fields, policy: Policy) -> Stop:
    raw, start = entry.raw, entry.version("version")
    if policy.ignores_suffixes and start.is_prerelease:
        raise entry.error("version", f"has a suffix, which 'suffixes: ignore' does not count. Write {start.core}.")
    end = _end(entry, "stop's")
    stop = Stop(raw["version"].removeprefix("v"), start, entry.prose("reason"), end, raw.get("when"), raw.get("url"))
    check_has_a_line(entry, "version", policy, start, stop.below)
    return stop


def _end(entry: Fields, whose: str) -> Version | None:
    """The first version past `through`: "3" ends with that major, "3.1" with that minor, and "3.1.4" with itself."""
    if "through" not in entry.raw:
        return None
    text = entry.raw["through"]
    count = text.replace("+", "-").partition("-")[0].count(".") + 1
    *start, last = str(entry.version("through").core).split(".")[:count]
    end = Version.parse(".".join([*start, str(int(last) + 1)]))
    if end <= entry.version("version"):
        raise entry.error("through", f"{text} is below the {whose} version, {entry.raw['version']}. Swap them.")
    return end
