"""Finds the shortest route through the checkpoints that a move skips."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from receipt._policy.checkpoints import Checkpoint, Hop, has_unknown_minors, skipped_lines
from receipt.bundle import Blocked, Policy
from receipt.version import Version


def route(
    policy: Policy, installed: Version, skipped: Sequence[Checkpoint], blocked: Iterable[Blocked] = ()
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
    bad = sorted({entry.version for entry in blocked})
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
        yield Hop(at, reached, tuple(excepted), "; ".join(point.reason for point in sorted(met, key=order.__getitem__)))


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
