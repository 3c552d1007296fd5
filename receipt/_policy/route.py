"""Finds the shortest route through the checkpoints that a move skips."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from receipt._policy.checkpoints import Checkpoint, has_unknown_minors, skipped_lines
from receipt.bundle import Blocked, Policy
from receipt.version import Version


class Hop(NamedTuple):
    at_least: Version
    below: Version
    excepted: tuple[Version, ...] = ()
    reason: str = ""
    blocked_ranges: tuple[Blocked, ...] = ()

    @classmethod
    def exactly(cls, version: Version, reason: str) -> "Hop":
        return cls(version, version.next_patch, (), reason)

    @property
    def is_exact(self) -> bool:
        return self.below == self.at_least.next_patch

    def admits(self, version: Version) -> bool:
        is_blocked = version in self.excepted or any(entry.holds(version) for entry in self.blocked_ranges)
        return self.at_least <= version and version.core < self.below and not is_blocked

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
        terms += [f"not {entry.version} to {entry.through}" for entry in self.blocked_ranges]
        return f"{self.name} ({', '.join(terms)})" if terms else self.name


def route(
    policy: Policy, installed: Version, skipped: Sequence[Checkpoint], blocked: Sequence[Blocked] = ()
) -> Iterator[Hop]:
    """The fewest hops that meet every checkpoint, each of them an allowed move from the one before."""
    ahead = list(skipped)
    if has_unknown_minors(policy):
        # Leaving a major needs none of its later minors, but reaching a checkpoint inside it does.
        inside = [point for point in skipped if point.below <= point.at_least.next_major]
        for top in {point.at_least.major: point.at_least for point in sorted(inside)}.values():
            ahead += skipped_lines(policy, installed, top)
    by_end = sorted(dict.fromkeys(ahead), key=lambda point: point.below)
    order = {point: index for index, point in enumerate(by_end)}
    unmet = sorted(by_end, key=lambda point: point.at_least.core, reverse=True)
    bad = sorted({entry.version for entry in blocked if not entry.end})
    at, reached = policy.rank(installed), None
    for first in by_end:
        if reached and first.at_least.core < reached:
            continue
        # Each hop meets the checkpoint that ends first, as late as it can, and so meets the most others too.
        start, reached = _latest_reach(policy, at, first)
        met = []
        while unmet and unmet[-1].at_least.core < reached:
            met.append(unmet.pop())
        at = max(start, *(point.at_least for point in met))
        excepted = bad[bisect_left(bad, at, key=policy.rank) : bisect_left(bad, reached, key=lambda bad: bad.core)]
        ranges = tuple(dict.fromkeys(one for one in blocked if one.end and at < one.end and one.version < reached))
        reason = "; ".join(point.reason for point in sorted(met, key=order.__getitem__))
        yield Hop(at, reached, tuple(excepted), reason, ranges)


def _latest_reach(policy: Policy, at: Version, point: Checkpoint) -> tuple[Version, Version]:
    """The part of a checkpoint for a hop from `at` to aim at: one that exists, and that one move can reach."""
    for line in reversed(policy.lines):
        if line.start < point.below and point.at_least < line.end:
            return max(line.start, point.at_least), min(line.end, point.below)
    if has_unknown_minors(policy) and point.at_least.major == at.major:
        first_unreached = at.minor if at < Version.of(*at.line) else at.minor + 1
        limit = Version.of(at.major, first_unreached + policy.max_steps)
        if point.at_least.core < limit and point.below <= at.next_major:
            return point.at_least, min(point.below, limit)
    return point.at_least, point.below
