"""The moves that a customer should be offered: those that the gate allows, but for what is known to go wrong."""

from collections.abc import Sequence
from itertools import pairwise

from stack_tools.barriers import with_barriers_of
from stack_tools.series.breakage import Breakage
from stack_tools.series.moves import Answer, hop_over
from stack_tools.series.releases import Release
from stack_tools.series.traces import series_of


class Offers:
    """A published release cannot know what was found out later, so its own gate allows more than this does."""

    def __init__(self, releases: Sequence[Release]) -> None:
        self.breakage = Breakage(releases)
        # The newest chart of an app version stands for it in the series.
        indexes = {release.version: index for index, release in enumerate(self.breakage.releases)}
        self.newest_charts = list(indexes.values())
        self._with_hooks = [
            position
            for position, index in enumerate(self.newest_charts)
            if self.breakage.releases[index].bundle.handled
        ]
        self.series = series_of(_with_newest_barriers(releases))
        likeness = [self._likeness(index) for index in self.newest_charts]
        edges = [(a, b) for a, b in pairwise(range(len(likeness))) if likeness[a] != likeness[b]]
        self.series.object_with(self._objection, {side for edge in edges for side in edge})

    def _likeness(self, index: int) -> object:
        """Is the same for releases in a row from which every move breaks the same."""
        if index not in self.breakage.charts:
            return None
        version = self.breakage.releases[index].version
        return self.breakage.first_alike[index], self.breakage.excuses_ahead(version)

    def _objection(self, origin: int, target: int) -> Answer:
        start, goal = self.newest_charts[origin], self.newest_charts[target]
        if origin >= target or not (codes := self.breakage.codes(start, goal)):
            return Answer((), None)
        # A release on the way may have the hook that the target has lost.
        curing = [
            self.series.versions[middle]
            for middle in self._with_hooks
            if origin < middle < target
            and not self.breakage.codes(start, self.newest_charts[middle])
            and not self.breakage.codes(self.newest_charts[middle], goal)
        ]
        return Answer(codes, hop_over(curing))


def _with_newest_barriers(releases: Sequence[Release]) -> list[Release]:
    newest = releases[-1].bundle
    return [release._replace(bundle=with_barriers_of(newest, release.bundle)) for release in releases]
