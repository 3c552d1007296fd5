"""Ranges of versions that a cluster must run on its way up.

The stack and each of its components are a version line with a policy, and all are judged here.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from receipt.bundle import Barrier, Line, Policy, Stop
from receipt.version import Version

# A jump to a date-like version can skip millions of lines. The first of them make the point.
MAX_LINES = 1000


class Checkpoint(NamedTuple):
    at_least: Version
    below: Version
    reason: str

    def skipped_by(self, installed: Version, target: Version) -> bool:
        return installed < self.at_least and target.core >= self.below


def line_of(policy: Policy, version: Version, reason: str) -> Checkpoint:
    """From a version to the end of its line."""
    for line in policy.lines:
        if line.start <= version.core < line.end:
            return Checkpoint(version, line.end, reason)
    return Checkpoint(version, version.next_minor if policy.step == "minor" else version.next_major, reason)


def passed_lines(policy: Policy, installed: Version, target: Version) -> list[Line]:
    """The lines that `step` counts and that lie wholly between the two, lowest first."""
    installed = policy.rank(installed)
    if policy.step in ("any", "none") or target <= installed:
        return []
    lines = policy.lines or islice(_numbered_lines(policy, installed, target), MAX_LINES)
    return [line for line in lines if installed < line.start and line.end <= target.core]


def _numbered_lines(policy: Policy, installed: Version, target: Version) -> Iterator[Line]:
    majors = range(installed.major, target.major)
    if policy.step == "major":
        return (Line(Version.of(major), Version.of(major + 1), str(major)) for major in majors)
    # Nothing says how many minors an earlier major has, so only its first counts.
    first = installed.minor if installed.major == target.major else 0
    numbers = chain(((major, 0) for major in majors), ((target.major, n) for n in range(first, target.minor)))
    return (Line(Version.of(x, y), Version.of(x, y + 1), f"{x}.{y}") for x, y in numbers)


def name_lines(policy: Policy, first: Line, last: Line) -> str:
    return f"{policy.step} {first.name}" if first == last else f"{policy.step}s {first.name} to {last.name}"


def skipped_lines(policy: Policy, installed: Version, target: Version) -> Iterator[Checkpoint]:
    """Of any `maxSteps` lines in a row, a cluster must run one. These are the rows that the move skips."""
    passed = passed_lines(policy, installed, target)
    for index, first in enumerate(passed):
        if has_unknown_minors(policy) and first.start.major < target.major:
            end = Version.of(first.start.major, policy.max_steps)
            yield Checkpoint(first.start, end, name_lines(policy, first, first))
        elif index + policy.max_steps <= len(passed):
            last = passed[index + policy.max_steps - 1]
            yield Checkpoint(first.start, last.end, name_lines(policy, first, last))


def has_unknown_minors(policy: Policy) -> bool:
    return policy.step == "minor" and not policy.lines


def stops_between(policy: Policy, installed: Version, target: Version) -> Iterator[tuple[Stop, Checkpoint]]:
    """Each stop that the move skips, with its range."""
    installed = policy.rank(installed)
    for stop in policy.stops:
        if installed < stop.version and stop.below <= target.core:
            reason = f"{stop.name} is a required stop" + (f": it {stop.reason.rstrip('.')}" if stop.reason else "")
            yield stop, Checkpoint(stop.version, stop.below, reason)


def crossed_barriers(policy: Policy, installed: Version, target: Version) -> list[Barrier]:
    start = installed.core
    barriers = {barrier.version: barrier for barrier in policy.barriers}
    if policy.step == "none":
        # A cluster with no receipt may stand just below a major.
        own = Version.of(start.major)
        first = own if start < own else start.next_major
        barriers.setdefault(first, Barrier(str(first), first, "cannot change its major in place", policy.url))
    return [barriers[version] for version in sorted(barriers) if start < version <= target.core]


def skipped_checkpoints(policy: Policy, installed: Version, target: Version) -> list[Checkpoint]:
    return [
        *skipped_lines(policy, installed, target),
        *(point for _, point in stops_between(policy, installed, target)),
    ]


def goes_too_far_back(policy: Policy, installed: Version, target: Version) -> bool:
    if policy.rank(target) >= policy.rank(installed):
        return False
    if policy.downgrade == "within-major":
        return target.major != installed.major
    return policy.downgrade == "never" or target.line != installed.line
