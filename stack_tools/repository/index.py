"""Turns a route of ranges into the charts to install, from a repository's index."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from preflight.decide import Decision, decide
from preflight.request import Request
from preflight.supposed import suppose
from receipt.policy import Policy
from receipt.safety.move import Finding, Move
from receipt.safety.ranges import Range, has_unknown_minors, line_of, passed_lines
from receipt.safety.route import Hop
from receipt.version import Version
from stack_tools.barriers import without_barriers
from stack_tools.catalogue import Rules
from stack_tools.helm.package import Edition


class Route(NamedTuple):
    # The target is not one of them.
    charts: tuple[Edition, ...] = ()
    # The hop after those, if the repository has no chart for it.
    missing: Hop | None = None


@dataclass(frozen=True)
class Index:
    """The charts that a route may take, by the version that the rules judge."""

    editions: Sequence[Edition]
    by_app_version: bool
    # A line may be left only from its newest patch.
    latest_patch: bool = False

    @classmethod
    def under(cls, rules: Rules, editions: Sequence[Edition]) -> "Index":
        return cls(editions, rules.judge == "app", rules.policy.latest_patch)

    def judged(self, edition: Edition) -> Version | None:
        return edition.app_version if self.by_app_version else edition.version

    @cached_property
    def newest_charts(self) -> dict[Version, Edition]:
        judged = ((self.judged(edition), edition) for edition in sorted(self.editions))
        return {version: edition for version, edition in judged if version}

    @cached_property
    def _versions(self) -> list[Version]:
        return sorted(self.newest_charts)

    def _between(self, above: Version, below: Version, *, hop: Hop | None = None) -> Iterator[Version]:
        """The versions below one that are above another or in a hop, newest first."""
        for position in reversed(range(bisect_left(self._versions, below))):
            version = self._versions[position]
            if version <= above and not (hop and version >= hop.at_least):
                return
            if not version.reaches(below):
                yield version

    def with_minors(self, request: Request, installed: Version) -> Request:
        """Lists in the request's policy the minors on the way, up to the last that the index has of each major."""
        policy, target = request.bundle.policy, request.target
        if not leaves_unknown_minors(policy, installed, target):
            return request
        ends = {one.major: one.next_minor for one in self._versions if installed.major <= one.major < target.major}
        if not all(major in ends for major in range(installed.major + 1, target.major)):
            # The rules refuse to skip that major, and a list without its minors might not.
            return request
        lines = {line for end in (*ends.values(), target) for line in passed_lines(policy, installed, end)}
        return replace(request, bundle=replace(request.bundle, policy=replace(policy, lines=tuple(sorted(lines)))))

    def patch_skipped(self, move: Move) -> Iterator[Finding]:
        """Refuses to leave a line from a release that is not its newest."""
        if not (self.latest_patch and (required := line_left_by(move)) and (installed := move.baseline.highest)):
            return
        usable = (one for one in self._between(installed, required.below) if not move.policy.block_on(one))
        # A floating tag, such as 28, may be any release of its line.
        if (newest := next(usable, None)) and not newest.overlaps(installed):
            yield Finding(
                "patch-skipped",
                "refusal",
                f"A {move.policy.step} may be left only from its newest release, which here is {newest}.",
                summary=f"skips the patch {newest}",
                ranges=(Range(newest, required.below, f"is the newest release of its {move.policy.step}"),),
            )

    def suppose(self, request: Request, start: Version, target: Version) -> Decision:
        """The decision on a move between two versions, with no live check."""
        decision = decide(replace(request, target=target), suppose(start, request.bundle))
        return replace(decision, findings=(*decision.findings, *self.patch_skipped(decision.move)))

    def route(self, decision: Decision) -> Route:
        """The charts that lead to the target of a refused move. Each is the newest that the one before may go to."""
        request, charts = decision.move.request, list[Edition]()
        request = replace(request, bundle=without_barriers(request.bundle))
        while (hop := next(decision.hops(), None)) and (start := decision.move.baseline.highest):
            choices = self._between(start, hop.below, hop=hop)
            reached = next((one for one in choices if self._may_go(request, start, one)), None)
            if not reached:
                return Route(tuple(charts), hop)
            charts.append(self.newest_charts[reached])
            decision = self.suppose(request, reached, request.target)
        return Route(tuple(charts))

    def _may_go(self, request: Request, start: Version, target: Version) -> bool:
        refusals = self.suppose(request, start, target).refusals
        return not any(finding.ranges or finding.code == "version-blocked" for finding in refusals)


def line_left_by(move: Move) -> Range | None:
    """The installed line, if the move goes past its end."""
    installed = move.baseline.highest
    line = line_of(move.policy, installed, "") if installed else None
    return line if line and move.target.reaches(line.below) else None


def leaves_unknown_minors(policy: Policy, installed: Version, target: Version) -> bool:
    """True if a move leaves a major, under rules that count minors and do not say which was its last."""
    return has_unknown_minors(policy) and installed.major < target.major
