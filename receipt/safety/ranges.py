"""The ranges of releases that a cluster must run on its way up, under the policy of the stack or of a component."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from receipt.policy import Barrier, Line, Policy, Stop
from receipt.text import because
from receipt.version import Version

# A jump to a date-like version can skip millions of lines. The first of them make the point.
MAX_LINES = 1000


class Range(NamedTuple):
    at_least: Version
    below: Version
    reason: str

    def is_left(self, start: Version, target: Version) -> bool:
        """True for a move from within this range, or from below it, to past its end."""
        return target.reaches(self.below) and not start.reaches(self.below)

    def is_jumped(self, start: Version, target: Version) -> bool:
        return start < self.at_least and target.reaches(self.below)


def range_of(stop: Stop) -> Range:
    return Range(stop.version, stop.below, f"{stop.name} is a required stop{because(stop.reason)}")


def line_of(policy: Policy, version: Version, reason: str) -> Range:
    """From a version to the end of its line."""
    for line in policy.lines:
        if line.start <= version.core < line.end:
            return Range(version, line.end, reason)
    return Range(version, version.next_minor if policy.step == "minor" else version.next_major, reason)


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


def skipped_lines(policy: Policy, installed: Version, target: Version) -> Iterator[Range]:
    """Of any `maxSteps` lines in a row, a cluster must run one. These are the rows that the move skips."""
    passed = passed_lines(policy, installed, target)
    for index, first in enumerate(passed):
        if has_unknown_minors(policy) and first.start.major < target.major:
            end = Version.of(first.start.major, policy.max_steps)
            yield Range(first.start, end, name_lines(policy, first, first))
        elif index + policy.max_steps <= len(passed):
            last = passed[index + policy.max_steps - 1]
            yield Range(first.start, last.end, name_lines(policy, first, last))


def has_unknown_minors(policy: Policy) -> bool:
    return policy.step == "minor" and not policy.lines


def skipped_stops(policy: Policy, installed: Version, target: Version) -> list[Stop]:
    return [stop for stop in policy.stops if range_of(stop).is_jumped(policy.rank(installed), target)]


def crossed_barriers(policy: Policy, installed: Version, target: Version) -> list[Barrier]:
    start = installed.core
    barriers = {barrier.version: barrier for barrier in policy.barriers}
    if policy.step == "none":
        # A cluster with no receipt may stand just below a major.
        own = Version.of(start.major)
        first = own if start < own else start.next_major
        reason = "cannot change its major in place"
        barriers.setdefault(first, Barrier(name=str(first), version=first, reason=reason, url=policy.url))
    return [barriers[point] for point in sorted(barriers) if target.reaches(point) and not installed.reaches(point)]


def skipped_ranges(policy: Policy, installed: Version, target: Version) -> list[Range]:
    return [*skipped_lines(policy, installed, target), *map(range_of, skipped_stops(policy, installed, target))]


def goes_too_far_back(policy: Policy, installed: Version, target: Version) -> bool:
    if policy.rank(target) >= policy.rank(installed):
        return False
    leaves_major = target.major != installed.major
    match policy.downgrade:
        case "one-major":
            return not _is_one_line_back(policy, "major", installed, target)
        case "within-major":
            return leaves_major
        case "one-minor":
            return not _is_one_line_back(policy, "minor", installed, target)
        case "one-minor-within-major":
            return leaves_major or not _is_one_line_back(policy, "minor", installed, target)
        case "within-minor":
            return target.line != installed.line
        case "never":
            return True


def _is_one_line_back(policy: Policy, step: str, installed: Version, target: Version) -> bool:
    """True if no major, or no minor, lies between the two.

    The bundle is the older release's, so its `lines` may end below what is installed. Then every number counts.
    """
    high, low = installed.core, target.core
    lines = policy.lines if policy.step == step else ()
    if lines and lines[0].start <= low and high < lines[-1].end:
        return not any(low < line.start and line.end <= high for line in lines)
    if step == "major":
        return high.major - low.major <= 1
    # Nothing says which minor was the last of an earlier major.
    return high.major == low.major and high.minor - low.minor <= 1
