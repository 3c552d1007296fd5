"""Every move between the releases of one stack, by the gate's own rules."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from preflight.decide import Decision
from preflight.facts import Facts, HealthFailure, Running
from preflight.request import Request
from preflight.rules.components import hops_between
from preflight.supposed import predict
from receipt.bundle import Bundle, Migration
from receipt.live_checks import Health
from receipt.model import Declared, Installed, Receipt, Task
from receipt.safety.route import Hop
from receipt.version import Version

# No rule that runs without a cluster and without windows looks at the time.
_ANY_TIME = datetime.min.replace(tzinfo=UTC)
# In place of the next release on a way.
_UNKNOWN, _NO_WAY = -2, -1


class Answer(NamedTuple):
    # Empty if the move is allowed.
    codes: tuple[str, ...]
    # The first hop of the route, if a route can lift every refusal.
    hop: Hop | None


class _Column(NamedTuple):
    """The answers for one target. Each holds from its origin up to the next one's."""

    origins: list[int]
    answers: list[Answer]


class Series:
    """A stack's releases, by index and oldest first. Each is judged by its own bundle and the newest block list.

    Nothing is judged until it is asked for, since there are far more pairs than most callers need.
    """

    def __init__(
        self,
        bundles: Iterable[Bundle],
        *,
        ungated: Collection[Version] = (),
        unrecorded: Collection[Version] = (),
        components: Mapping[Version, Mapping[str, Version]] | None = None,
        failing: Mapping[Version, set[Health]] | None = None,
    ) -> None:
        """The charts of `ungated` are known to have no gate, and those of `unrecorded` to leave no version behind.

        `components` has the version of each component that runs after each release, and `failing` the health checks
        that fail then.
        """
        ordered = sorted({bundle.version: bundle for bundle in bundles}.values(), key=lambda bundle: bundle.version)
        policy = ordered[-1].policy
        self.bundles = [bundle.with_blocked(policy.blocked) for bundle in ordered]
        self.versions = [bundle.version for bundle in ordered]
        self._ranks = [policy.rank(version) for version in self.versions]
        self._usable = [index for index, one in enumerate(self.bundles) if not one.policy.block_on(one.version)]
        self.choices = self._best_first(self._usable)
        self._ungated = frozenset(ungated)
        self._unrecorded = {index for index, version in enumerate(self.versions) if version in unrecorded}
        self.lacking = lacking_backports(ordered)
        # Answers do not change in one direction across the edges of these groups of releases.
        groups = [self._unrecorded, *map(set, self.lacking.values())]
        groups += [{i for i, one in enumerate(ordered) if m.id in one.migration_ids} for m in self.lacking]
        chart_barriers = {barrier.version for bundle in ordered for barrier in bundle.chart_barriers}
        charts = [(index, one.chart_version) for index, one in enumerate(ordered) if one.chart_version]
        groups += [{index for index, chart in charts if chart.reaches(point)} for point in chart_barriers]
        self._components = [(components or {}).get(version, {}) for version in self.versions]
        self._failing = [(failing or {}).get(version, set()) for version in self.versions]
        live = list(zip(self._components, self._failing, strict=True))
        self.edges: set[int] = set()
        for a, b in pairwise(range(len(ordered))):
            if any((a in group) != (b in group) for group in groups) or live[a] != live[b]:
                self.edges |= {a, b}
        self._requests = [Request(bundle, bundle.version, _ANY_TIME) for bundle in self.bundles]
        self._facts = [
            replace(facts, components={name: Running((version,)) for name, version in running.items()})
            for facts, running in zip(_clusters(self.bundles, self.lacking), self._components, strict=True)
        ]
        self._columns: dict[int, _Column] = {}
        self._members: dict[Hop, list[int]] = {}
        self._bringers: dict[tuple[str, Hop], list[int]] = {}
        self._next: dict[int, array[int]] = {}
        self._objection: Callable[[int, int], Answer] | None = None

    def object_with(self, objection: Callable[[int, int], Answer], edges: set[int]) -> None:
        """Gives a function the last word on each move that the gate allows. Call this before any question.

        `edges` are the origins on both sides of each place where its answers may change.
        """
        self._objection = objection
        self.edges |= edges

    def decision(self, origin: int, target: int) -> Decision:
        request, facts = self._requests[target], self._facts[origin]
        if failing := self._failing[origin].intersection(request.bundle.health):
            facts = replace(facts, health={check.name: HealthFailure(f"finds {check.resource}") for check in failing})
        gated = request.target not in self._ungated
        return predict(request, facts, gated=gated, recorded=origin not in self._unrecorded)

    def answer(self, origin: int, target: int) -> Answer:
        """Asks the rules about this one move."""
        decision = self.decision(origin, target)
        refusals = decision.refusals
        if self._objection and not refusals:
            return self._objection(origin, target)
        hop = None
        if all(finding.ranges or finding.code in ("component-skipped", "health-failed") for finding in refusals):
            hops = [next(decision.hops(), None), *self._hops_for_components(origin, target)]
            hop = min(filter(None, hops), key=lambda hop: hop.below, default=None)
        codes = tuple(dict.fromkeys(finding.code for finding in refusals))
        # Health is the last thing to settle, since a hop for any other reason may remove the objects too.
        others = [code for code in codes if code != "health-failed"]
        if not hop and codes == ("health-failed",):
            hop = self._hop_for_health(origin, target)
        elif not hop and others == ["receipt-missing"]:
            hop = self._hop_to_a_known_version(origin, target)
        elif not hop and others == ["migration-incomplete"]:
            # Every supposed cluster has finished its migrations, so this one is older than a backport.
            ends = [m.required_before for m, found in self.lacking.items() if origin in found]
            hop = Hop(self.versions[origin + 1], min(ends)) if ends else None
        return Answer(codes, hop._replace(reason="") if hop else None)

    def _hops_for_components(self, origin: int, target: int) -> Iterator[Hop | None]:
        """For each component that would skip a version of its own, the releases that bring the first such."""
        if self.versions[target] in self._ungated:
            return
        for component in self.bundles[target].components:
            old, new = self._components[origin].get(component.name), component.version
            if old and new and (hops := hops_between(component.policy, old, new)):
                bringing = self._bringing(component.name, hops[0])
                fitting = bringing[bisect_right(bringing, origin) : bisect_left(bringing, target)]
                yield hop_over([self.versions[index] for index in fitting])

    def _bringing(self, name: str, hop: Hop) -> list[int]:
        """The releases that bring a component within a hop of its own."""
        if (name, hop) not in self._bringers:
            brought = enumerate(running.get(name) for running in self._components)
            self._bringers[name, hop] = [index for index, version in brought if version and hop.admits(version)]
        return self._bringers[name, hop]

    def _hop_for_health(self, origin: int, target: int) -> Hop | None:
        """The releases on the way whose charts have none of the objects that the target wants gone."""
        checks = self.bundles[target].health
        passing = [self.versions[i] for i in range(origin + 1, target) if self._failing[i].isdisjoint(checks)]
        return hop_over(passing)

    def _hop_to_a_known_version(self, origin: int, target: int) -> Hop | None:
        """The first hop from a release that shows no version, towards an ungated one that does."""
        ungated = (index for index in range(origin + 1, target) if self.versions[index] in self._ungated)
        if not (showing := [self.versions[index] for index in ungated if index not in self._unrecorded]):
            return None
        by_policy = next(predict(self._requests[target], self._facts[origin]).hops(), None)
        return by_policy or hop_over(showing)

    def look_up(self, origin: int, target: int) -> Answer:
        """The same as `answer`, but faster for a caller that will ask about most origins."""
        origins, answers = self._columns.get(target) or self._judge_column(target)
        return answers[bisect_right(origins, origin) - 1]

    def oldest_origins(self) -> Iterator[int]:
        """For each release, the oldest that may go straight to it, as all after that may. Itself if there is none."""
        first = max(self._unrecorded, default=-1) + 1
        oldest = first
        for target in range(len(self.versions)):
            if target <= first or not self._allows(target - 1, target):
                yield target
                continue
            # It is nearly always that of the release before.
            if not self._allows(oldest, target):
                oldest = self._first_allowed(oldest + 1, target - 1, target)
            elif oldest > first and self._allows(oldest - 1, target):
                oldest = self._first_allowed(first, oldest - 1, target)
            yield oldest

    def members(self, hop: Hop) -> list[int]:
        if hop not in self._members:
            start = bisect_left(self._usable, hop.at_least, key=lambda index: self._ranks[index])
            end = bisect_left(self._usable, hop.below, key=lambda index: self._ranks[index])
            # The range goes by rank, and the block list by exact version.
            within = (i for i in self._usable[start:end] if not self._ranks[i].reaches(hop.below))
            self._members[hop] = self._best_first(i for i in within if self.versions[i] not in hop.excepted)
        return self._members[hop]

    def via(self, origin: int, target: int) -> tuple[int, ...] | None:
        """The releases to install on the way, each allowed by its own bundle. None if there is no way."""
        way: list[int] = []
        while (middle := self._middle(origin, target)) != target:
            if middle == _NO_WAY:
                return None
            way += [*(self.via(origin, middle) or ()), middle]
            origin = middle
        return tuple(way)

    def next_releases(self, target: int) -> list[int | None]:
        """From every origin, the release to install first on the way to a target. None if there is no way."""
        self.look_up(target, target)
        # The newest go first, which keeps the recursion shallow.
        return [self._first_step(origin, target) for origin in reversed(range(len(self.versions)))][::-1]

    def _first_step(self, origin: int, target: int) -> int | None:
        while (middle := self._middle(origin, target)) not in (target, _NO_WAY):
            target = middle
        return None if middle == _NO_WAY else middle

    def _middle(self, origin: int, target: int) -> int:
        """The release at which the way meets its first checkpoint, or the target if the move is allowed."""
        if target not in self._next:
            self._next[target] = array("i", [_UNKNOWN]) * len(self.versions)
        known = self._next[target]
        if known[origin] == _UNKNOWN:
            codes, hop = self.look_up(origin, target) if target in self._columns else self.answer(origin, target)
            known[origin] = _NO_WAY if codes else target
            for middle in self.members(hop) if hop else ():
                if (
                    origin < middle < target
                    and self._middle(middle, target) != _NO_WAY
                    and self._middle(origin, middle) != _NO_WAY
                ):
                    known[origin] = middle
                    break
        return known[origin]

    def _judge_column(self, target: int) -> _Column:
        """Judges the moves to a target by bisection. Two origins with one answer share it with all between them."""
        # That holds because moving towards the target only removes findings.
        edges = {0, target, len(self.versions) - 1, *self.edges}
        if before := self._columns.get(target - 1):
            # Answers nearly always change where they did for the release before, so looking there saves the search.
            edges |= {side for change in before.origins[1:] for side in (change - 1, change)}
        ends = [(origin, self.answer(origin, target)) for origin in sorted(edges)]
        column = _Column([0], [ends[0][1]])

        def add_changes(low: int, first: Answer, high: int, last: Answer) -> None:
            if first == last:
                return
            if high - low == 1:
                column.origins.append(high)
                column.answers.append(last)
                return
            answer = self.answer(middle := (low + high) // 2, target)
            add_changes(low, first, middle, answer)
            add_changes(middle, answer, high, last)

        for lower, higher in pairwise(ends):
            add_changes(*lower, *higher)
        self._columns[target] = column
        return column

    def _allows(self, origin: int, target: int) -> bool:
        return self.decision(origin, target).verdict != "refused"

    def _first_allowed(self, low: int, high: int, target: int) -> int:
        """The oldest origin from `low` to `high` that may go to the target. `high` is known to be allowed."""
        return low + bisect_left(range(low, high), True, key=lambda origin: self._allows(origin, target))

    def _best_first(self, indexes: Iterable[int]) -> list[int]:
        """Sorts releases as a customer would choose them: the newest first, and prereleases last."""
        return sorted(indexes, key=lambda index: (self.versions[index].is_prerelease, -index))


def hop_over(versions: Sequence[Version]) -> Hop | None:
    """The hop from the first of some versions to the last. None if there are none."""
    return Hop(versions[0], versions[-1].successor) if versions else None


def lacking_backports(bundles: Sequence[Bundle]) -> dict[Migration, list[int]]:
    """For each migration, the releases in its range that lack it though a lower one has it. They come oldest first."""
    due: dict[str, Migration] = {}
    lacking: dict[Migration, list[int]] = {}
    for index, bundle in enumerate(bundles):
        due = {m.id: m for m in (*bundle.migrations, *due.values()) if m.covers(bundle.version)}
        for name in sorted(due.keys() - bundle.migration_ids):
            lacking.setdefault(due[name], []).append(index)
    return lacking


def _clusters(bundles: list[Bundle], lacking: dict[Migration, list[int]]) -> list[Facts]:
    """For each release, a cluster that runs it and has finished every migration that came before."""
    migrations = {migration for bundle in bundles for migration in bundle.migrations if migration.enabled}
    ordered = sorted(migrations, key=lambda migration: migration.introduced_in)
    declared = {
        m.id: Declared(introduced_in=m.introduced_in, irreversible=True) for m in reversed(ordered) if m.irreversible
    }
    declared |= {m.id: replace(declared[m.id], required_before=m.required_before) for m in lacking if m.id in declared}
    done, clusters = Task(state="complete"), []
    # By their number, so that the patches of a line share one.
    finished: dict[int, dict[str, Task]] = {}
    for index, bundle in enumerate(bundles):
        count = bisect_right(ordered, bundle.policy.rank(bundle.version), key=lambda m: m.introduced_in)
        if count not in finished:
            finished[count] = {migration.id: done for migration in ordered[:count]}
        tasks = finished[count]
        if absent := {migration.id for migration, found in lacking.items() if index in found}:
            tasks = {name: task for name, task in tasks.items() if name not in absent}
        installed = Installed(version=bundle.version, digest=bundle.digest, downgrade=bundle.policy.downgrade)
        receipt = Receipt(
            version=bundle.version,
            digest=bundle.digest,
            installed=installed,
            migrations=tasks,
            declared=declared,
        )
        chart_versions = (bundle.chart_version,) if bundle.chart_version else None
        clusters.append(Facts(receipt, chart_versions=chart_versions, supposed=True))
    return clusters
