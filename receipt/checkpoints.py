"""Ranges of versions that a cluster must run on its way up, and the shortest route through them.

The stack and each of its components are a version line with a policy, and all are judged here.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from receipt.bundle import Blocked, Policy
from receipt.version import Version

# A jump to a date-like version can skip millions of lines. The first of them make the point.
MAX_LINES = 1000


class Checkpoint(NamedTuple):
    at_least: Version
    below: Version
    reason: str

    def skipped_by(self, installed: Version, target: Version) -> bool:
        return installed < self.at_least and target.core >= self.below


class Hop(NamedTuple):
    at_least: Version
    below: Version
    excepted: tuple[Version, ...] = ()
    reason: str = ""

    @classmethod
    def exactly(cls, version: Version, reason: str) -> "Hop":
        return cls(version, version.next_patch, (), reason)

    @property
    def is_exact(self) -> bool:
        return self.below == self.at_least.next_patch

    def admits(self, version: Version) -> bool:
        return self.at_least <= version and version.core < self.below and version not in self.excepted

    @property
    def name(self) -> str:
        """What follows "the latest"."""
        if self.below == self.at_least.next_minor:
            return f"{self.at_least.major}.{self.at_least.minor}.x"
        if self.below == self.at_least.next_major:
            return f"{self.at_least.major}.x"
        return f"release below {self.below}"

    def __str__(self) -> str:
        if self.is_exact:
            return str(self.at_least)
        whole = Version.of(self.at_least.major, self.at_least.minor if self.name.count(".") == 2 else 0)
        terms = [f"{self.at_least} or later"] if self.at_least != whole or not self.name.endswith("x") else []
        terms += [f"not {version}" for version in self.excepted]
        return f"{self.name} ({', '.join(terms)})" if terms else self.name


def line_of(policy: Policy, version: Version, reason: str) -> Checkpoint:
    """From a version to the end of its line."""
    return Checkpoint(version, version.next_minor if policy.step == "minor" else version.next_major, reason)


def skipped_lines(policy: Policy, installed: Version, target: Version) -> Iterator[Checkpoint]:
    """The lines that `step` demands and the move skips, lowest first."""
    if policy.step == "any" or target <= installed:
        return
    starts: Iterable[tuple[int, int]] = ((major, 0) for major in range(installed.major, target.major))
    if policy.step == "minor":
        first = installed.minor if installed.major == target.major else 0
        starts = chain(starts, ((target.major, minor) for minor in range(first, target.minor)))
    for major, minor in islice(starts, MAX_LINES):
        if installed < (start := Version.of(major, minor)):
            yield line_of(policy, start, f"minor {major}.{minor}" if policy.step == "minor" else f"major {major}")


def skipped_stops(policy: Policy, installed: Version, target: Version) -> Iterator[tuple[str, Checkpoint]]:
    """Each skipped stop's name and range."""
    for stop in policy.stops:
        if installed < stop.version and stop.version.line < target.line:
            reason = f"{stop.name} is a required stop" + (f": it {stop.reason.rstrip('.')}" if stop.reason else "")
            yield stop.name, Checkpoint(stop.version, stop.version.next_minor, reason)


def skipped_checkpoints(policy: Policy, installed: Version, target: Version) -> list[Checkpoint]:
    return [
        *skipped_lines(policy, installed, target),
        *(point for _, point in skipped_stops(policy, installed, target)),
    ]


def goes_too_far_back(policy: Policy, installed: Version, target: Version) -> bool:
    if target >= installed:
        return False
    if policy.downgrade == "within-major":
        return target.major != installed.major
    return policy.downgrade == "never" or target.line != installed.line


def route(
    policy: Policy, installed: Version, skipped: Sequence[Checkpoint], blocked: Iterable[Blocked] = ()
) -> Iterator[Hop]:
    """The fewest hops that meet every checkpoint, each of them an allowed move from the one before."""
    ahead = list(skipped)
    if policy.step == "minor":
        # Leaving a major needs none of its later minors, but reaching a checkpoint inside it does.
        inside = [point for point in skipped if point.below <= point.at_least.next_major]
        for top in {point.at_least.major: point.at_least for point in sorted(inside)}.values():
            ahead += skipped_lines(policy, installed, top)
    ahead = sorted(dict.fromkeys(ahead), key=lambda point: point.below)
    bad = sorted({entry.version for entry in blocked})
    at = installed
    while ahead:
        below = ahead[0].below
        if policy.step == "minor" and ahead[0].at_least.major == at.major and below <= at.next_major:
            # One hop can go no further than the end of the next minor that has yet to be run.
            unreached = at if at < Version.of(*at.line) else at.next_minor
            below = min(below, unreached.next_minor)
        # The first is always met, so that a route cut short at MAX_LINES still ends.
        below = below if ahead[0].at_least.core < below else ahead[0].below
        met = [point for point in ahead if point.at_least.core < below]
        at = max(point.at_least for point in met)
        excepted = tuple(version for version in bad if at <= version and version.core < below)
        yield Hop(at, below, excepted, "; ".join(point.reason for point in met))
        ahead = [point for point in ahead if point.at_least.core >= below]
