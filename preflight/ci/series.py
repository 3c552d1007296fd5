"""Every move between the releases of one stack, by the gate's own rules."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from preflight.decide import Decision, foresee
from preflight.facts import Facts
from preflight.move import Question
from receipt.bundle import Bundle
from receipt.checkpoints import Hop
from receipt.model import Declared, Installed, Receipt, Task

# No rule that runs without a cluster and without windows looks at the time.
_ANY_TIME = datetime.min.replace(tzinfo=UTC)


class Answer(NamedTuple):
    # Empty if the move is allowed.
    codes: tuple[str, ...]
    # The first hop of the route, if a route can lift every refusal.
    hop: Hop | None


class Series:
    """Releases are known by their index, oldest first. Each is judged by its own bundle and the newest block list."""

    def __init__(self, bundles: Iterable[Bundle]) -> None:
        ordered = sorted({bundle.version: bundle for bundle in bundles}.values(), key=lambda bundle: bundle.version)
        self.bundles = [bundle.blocking(ordered[-1].policy.blocked) for bundle in ordered]
        self.versions = [bundle.version for bundle in ordered]
        self._ranks = [ordered[-1].policy.rank(version) for version in self.versions]
        usable = [i for i, b in enumerate(self.bundles) if all(bad.version != b.version for bad in b.policy.blocked)]
        # What a customer would choose: the newest first, and a prerelease only if nothing else will do.
        self.choices = sorted(usable, key=lambda index: (self.versions[index].is_prerelease, -index))
        self._questions = [Question(bundle, bundle.version, _ANY_TIME) for bundle in self.bundles]
        self._facts = _clusters(self.bundles)
        self._answers: dict[int, list[Answer]] = {}
        self._members: dict[Hop, list[int]] = {}
        self._via: dict[tuple[int, int], tuple[int, ...] | None] = {}

    def decision(self, origin: int, target: int) -> Decision:
        return foresee(self._questions[target], self._facts[origin])

    def answer(self, origin: int, target: int) -> Answer:
        decision = self.decision(origin, target)
        refusals = [finding for finding in decision.findings if finding.severity == "refusal"]
        hop = next(decision.hops(), None) if all(finding.checkpoints for finding in refusals) else None
        return Answer(tuple(dict.fromkeys(f.code for f in refusals)), hop._replace(reason="") if hop else None)

    def answers(self, target: int) -> list[Answer]:
        """From every origin. Moving towards the target only sheds findings, so like ends have a like middle."""
        if target in self._answers:
            return self._answers[target]

        def between(low: int, first: Answer, high: int, last: Answer) -> list[Answer]:
            if first == last or high - low < 2:
                return [first] * (high - low)
            answer = self.answer(middle := (low + high) // 2, target)
            return between(low, first, middle, answer) + between(middle, answer, high, last)

        ends = [0, target, len(self.versions) - 1]
        first, own, last = (self.answer(origin, target) for origin in ends)
        self._answers[target] = [*between(0, first, target, own), *between(target, own, ends[2], last), last]
        return self._answers[target]

    def members(self, hop: Hop) -> list[int]:
        if hop not in self._members:
            self._members[hop] = [index for index in self.choices if hop.admits(self._ranks[index])]
        return self._members[hop]

    def via(self, origin: int, target: int) -> tuple[int, ...] | None:
        """The releases to install on the way, each allowed by its own bundle. None if there is no way."""
        codes, hop = self.answers(target)[origin]
        if hop is None:
            return None if codes else ()
        if (origin, target) not in self._via:
            self._via[origin, target] = None
            for middle in self.members(hop):
                if (first := self.via(origin, middle)) is not None and (rest := self.via(middle, target)) is not None:
                    self._via[origin, target] = (*first, middle, *rest)
                    break
        return self._via[origin, target]

    def routes(self, target: int) -> list[tuple[int, ...] | None]:
        """`via` from every origin. The newest go first, which keeps the recursion shallow."""
        return [self.via(origin, target) for origin in reversed(range(len(self.versions)))][::-1]


def _clusters(bundles: list[Bundle]) -> list[Facts]:
    """For each release, a cluster that runs it and has finished every migration that came before."""
    migrations = {migration for bundle in bundles for migration in bundle.migrations if migration.enabled}
    ordered = sorted(migrations, key=lambda migration: migration.introduced_in, reverse=True)
    declared = {m.id: Declared(introduced_in=m.introduced_in, irreversible=True) for m in ordered if m.irreversible}
    done, clusters = Task(state="complete"), []
    for bundle in bundles:
        finished = {m.id: done for m in ordered if m.introduced_in <= bundle.policy.rank(bundle.version)}
        installed = Installed(version=bundle.version, digest=bundle.digest, downgrade=bundle.policy.downgrade)
        receipt = Receipt(
            version=bundle.version, digest=bundle.digest, installed=installed, migrations=finished, declared=declared
        )
        clusters.append(Facts(receipt, supposed=True))
    return clusters
