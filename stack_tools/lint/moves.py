"""What Helm would fail on, delete or leave unreadable, in a move that the gate allows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from preflight.rules.chart import crossed_chart_barriers
from receipt.safety.ranges import crossed_barriers
from stack_tools import suggestions
from stack_tools.changes.comparison import Change, ImageChange
from stack_tools.changes.parts import Name
from stack_tools.problems import Problem
from stack_tools.series.breakage import Breakage
from stack_tools.series.moves import Series
from stack_tools.series.releases import Release
from stack_tools.series.traces import series_of

# A move that is refused for one of these is refused from every older release too.
_TOO_FAR = {"major-skipped", "minor-skipped", "stop-skipped", "migration-skipped", "barrier-crossed"}
_ANOTHER_RELEASE = "zq7r"


def lint_moves(releases: Sequence[Release]) -> Iterator[Problem]:
    """Gives each change once, with the first allowed move that has it. The releases come oldest first."""
    return _Moves(Breakage(releases)).problems()


class _Moves:
    def __init__(self, breakage: Breakage) -> None:
        self._breakage, self._releases, self._charts = breakage, breakage.releases, breakage.charts
        # The index of each release in the series, where the charts of one app version share one.
        versions = [release.version for release in self._releases]
        indexes = {version: index for index, version in enumerate(dict.fromkeys(versions))}
        self._in_series = [indexes[version] for version in versions]
        # Each change, with the value that its field has had since it was reported.
        self._reported: dict[tuple[object, ...], Any] = {}

    def problems(self) -> Iterator[Problem]:
        # Of releases in a row that have the same to last, the newest stands for all: it may go wherever they may.
        rows: list[int] = []
        for target in self._charts:
            is_alike = self._breakage.first_alike[target] != target
            if is_alike and self._in_series[rows[-1]] not in self._series.edges:
                rows.pop()
            for origin in self._allowed_origins(rows, target):
                yield from self._new_problems(origin, target)
            rows.append(target)

    @cached_property
    def _series(self) -> Series:
        """It has only the newest chart of each app version, and so cannot tell which charts a barrier parts."""
        return series_of([one._replace(bundle=replace(one.bundle, chart_barriers=())) for one in self._releases])

    def _allowed_origins(self, rows: list[int], target: int) -> Iterator[int]:
        """The newest first, and none from behind a barrier. The newest bundle's count, as no other can change."""
        policy, goal = self._releases[-1].bundle.policy, self._releases[target].version
        bundle = replace(self._releases[target].bundle, chart_barriers=self._releases[-1].bundle.chart_barriers)
        for origin in reversed(rows):
            if crossed_chart_barriers(bundle, self._releases[origin].bundle.chart_version):
                continue
            codes = set(self._series.answer(self._in_series[origin], self._in_series[target]).codes)
            if codes & _TOO_FAR or crossed_barriers(policy, self._releases[origin].version, goal):
                return
            # A customer who is refused by a health check follows the vendor's remedy, and then makes the same move.
            if codes <= {"health-failed"}:
                yield origin

    def _new_problems(self, origin: int, target: int) -> Iterator[Problem]:
        for change in self._breakage.changes(origin, target):
            key = change.code, change.name, change.field, change.stored_version, change.image and change.image.old.name
            value = self._charts[target].lasting[change.name].fields[change.field] if change.field else None
            is_reported = key in self._reported and self._reported[key] == value
            # A later bundle's word counts too, since a published release cannot change.
            if is_reported or max(self._breakage.excusers(change, origin, target), default=-1) >= target:
                continue
            if self._breakage.is_steady(change, origin, target):
                self._reported[key] = value
                yield self._problem(change, origin, target)

    def _problem(self, change: Change, origin: int, target: int) -> Problem:
        chart = self._charts[target if change.name in self._charts[target].lasting else origin]
        part = chart.lasting.get(change.name)
        place = chart.locate(part.template, change.name.kind) if part else (chart.path, None)
        message = f"{self._move(origin, target)} {change.harm}"
        return Problem(change.code, message, self._remedy(change, origin, target), *place)

    def _move(self, origin: int, target: int) -> str:
        return f"The allowed move {self._releases[origin].title} -> {self._releases[target].title}"

    def _remedy(self, change: Change, origin: int, target: int) -> str:
        if change.image and (advice := self._component_for(change.name, change.image)):
            return f"Have the gate judge it: {advice}"
        if change.stored_version and self._breakage.is_patch(origin, target):
            fix = "Keep that version until the next minor, since no health check runs before a patch,"
        elif change.stored_version:
            check = suggestions.stored_version_check(change.name.name, change.stored_version)
            fix = f"Keep that version, or hold the upgrade with {check},"
        elif change.code == "data-object-dropped":
            fix = "Keep it under its old name,"
        elif (part := self._charts[target].lasting[change.name]).loses_data or part.has_claims or change.image:
            # A new name would leave the data behind.
            fix = "Change it back,"
        else:
            fix = "Change it back, or give the object a new name,"
        return f"{fix} {self._excuses(change.name, origin, target)}"

    def _component_for(self, name: Name, image: ImageChange) -> str | None:
        """The component to add to the newest bundle. None if the newest chart no longer runs that image."""
        newest = self._charts[max(self._charts)]
        containers = newest.lasting[name].containers_with_data if name in newest.lasting else []
        if not (alike := [one for one in containers if one.software == image.old.software and one.major is not None]):
            return None
        other = newest.customer._replace(release=_ANOTHER_RELEASE).render(newest.path, newest.version)
        advice = suggestions.components([(name, alike[0])], newest.release, other.namespace, other)
        if newest.hook and newest.hook.is_precheck:
            advice += " A component needs the hooks, so include upgrade-gate.v1.guard."
        return advice

    def _excuses(self, name: Name, origin: int, target: int) -> str:
        start, version = self._releases[origin].version, self._releases[target].version
        point = version if start.reaches(version.core) else version.core
        barrier = f"or declare the manual work with `barriers: [{{version: {point}}}]` under policy."
        if version == start:
            chart_version, hook = self._releases[target].chart_version, self._charts[target].hook
            barrier = f"or declare the manual work with `chartBarriers: [{{version: {chart_version}}}]`."
            if hook and hook.is_precheck:
                barrier += " That needs the hooks, so include upgrade-gate.v1.guard."
        return (
            f"{barrier} If a hook of yours takes care of it, "
            f"add `handled: [{{object: {name}, version: {version}, reason: WHY}}]`."
        )
