"""A run for a chart with no gate. The index gives the route, and `check` judges each hop just before it is taken."""

from dataclasses import replace
from datetime import UTC, datetime

from preflight import report
from preflight.decide import Decision
from preflight.request import Request
from receipt.errors import BadInput, Unreadable
from receipt.text import warn
from receipt.version import Version
from stack_tools.barriers import without_barriers
from stack_tools.catalogue import Rules, load_rules, rules_for_chart
from stack_tools.check.judge import Judge
from stack_tools.check.options import ChartCheckOptions
from stack_tools.check.verdict import Verdict
from stack_tools.check.waivers import WaivingByFlag
from stack_tools.helm.flags import KEEP_VALUES
from stack_tools.helm.package import Edition, Package
from stack_tools.repository.charts import Repository
from stack_tools.repository.index import Index
from stack_tools.upgrade.options import POLL_SECONDS, UpgradeOptions
from stack_tools.upgrade.outcome import Outcome, Stopped
from stack_tools.upgrade.release import Deployed, Release
from stack_tools.walk import Walker


def rules_from_elsewhere(options: UpgradeOptions, repository: Repository) -> Rules | None:
    """The rules of --rules or of the catalogue. None if the newest chart has its own, or if none are known."""
    given = None if options.rules is None else load_rules(options.rules)
    newest = repository.newest()
    chart = Package(newest.path) if newest else None
    if chart and not (chart.has_bundle or chart.includes_a_gate):
        rules = given or rules_for_chart(chart.metadata)
    else:
        rules = None
    if (given or options.var) and not rules:
        raise BadInput("--rules and --var are for a chart with no gate, and --var needs rules. Leave them out.")
    return rules


class UngatedRun:
    """Its versions are the chart's, whichever the rules judge."""

    def __init__(
        self, options: UpgradeOptions, walker: Walker, outcome: Outcome, repository: Repository, rules: Rules
    ) -> None:
        self._options, self._walker, self._outcome, self._repository = options, walker, outcome, repository
        self._release = Release(walker)
        # Nobody is there to weigh a warning, so even rules that are only advice are followed.
        self._rules = replace(rules, policy=replace(rules.policy, advisory=False))
        newest = repository.newest()
        assert newest
        self._newest = Package(newest.path)

    def run(self, deployed: Deployed) -> None:
        if deployed.chart != self._newest.name:
            names = f"{deployed.chart!r}, and this is {self._newest.name!r}"
            raise BadInput(f"The release is of the chart {names}. Check both names.")
        index = Index.under(self._rules, self._repository.index.editions(deployed.version))
        goal = self._goal(deployed, index)
        self._outcome.goal = goal.version
        warn(f"{self._release.name} is at {deployed.version}. Aiming for {goal}.")
        route = self._route(deployed, goal, replace(index, editions=[one for one in index.editions if one <= goal]))
        if self._options.dry_run:
            self._print_route(deployed.version, route, index)
        else:
            self._take_route(deployed.version, route)

    def _take_route(self, installed: Version, route: list[Edition]) -> None:
        for edition in route:
            path = self._await_allowed(installed, edition)
            warn(f"Upgrading {installed} -> {edition}.")
            self._release.upgrade(path, edition.version)
            self._outcome.installed = installed = edition.version
            self._outcome.hops.append(installed)

    def _print_route(self, installed: Version, route: list[Edition], index: Index) -> None:
        """Checks the first hop in full. A later one has only the rules on versions, as the release is not there yet."""
        self._await_allowed(installed, route[0])
        reached = None
        for edition in route:
            target = index.judged(edition)
            if reached and target and (decision := index.suppose(self._request(target), reached, target)).refusals:
                raise self._stop_at(decision, installed, edition)
            warn(f"Would upgrade {installed} -> {edition}.")
            installed, reached = edition.version, target
            self._outcome.hops.append(installed)

    def _request(self, target: Version) -> Request:
        names = {"release": self._release.name, "namespace": self._walker.namespace}
        bundle = self._rules.bundle_for(target, variables=dict(self._options.var), **names)
        return Request(bundle, target, datetime.now(UTC), commands=WaivingByFlag())

    def _route(self, deployed: Deployed, goal: Edition, index: Index) -> list[Edition]:
        """Each chart to install, the goal included."""
        start, target = deployed.app_version if index.by_app_version else deployed.version, index.judged(goal)
        if not (start and target):
            raise Unreadable("The rules are about the app's version, and a chart has none.", "Upgrade by hand.")
        request = index.with_minors(self._request(target), start)
        decision = index.suppose(replace(request, bundle=without_barriers(request.bundle)), start, target)
        route = index.route(decision)
        if route.missing:
            self._outcome.findings = decision.refusals
            summary = f"The route to {goal} leads through {route.missing}, and the repository has no chart of that."
            raise Stopped("refused", summary, "No workload was changed. Do not roll back.")
        return [*route.charts, goal]

    def _goal(self, deployed: Deployed, index: Index) -> Edition:
        to, installed = self._options.to, deployed.version
        below, latest = self._options.limit_from(installed), self._newest.edition.version
        if installed > (to or latest):
            raise self._options.ahead(str(installed), latest)
        newer = [one for one in index.editions if one.version > installed and not (below and one.version >= below)]
        if to and to != installed:
            if not (named := [one for one in newer if one.version == to]):
                raise BadInput(f"The repository has no stable release {to}. Its newest is {latest}.")
            return named[0]
        policy = self._rules.policy
        usable = [one for one in newer if (judged := index.judged(one)) and not policy.block_on(judged)]
        if to or not usable:
            raise self._options.current(str(installed), latest, below)
        return usable[-1]

    def _await_allowed(self, installed: Version, edition: Edition) -> str:
        """Pulls a chart, and gives its path once the move to it is allowed."""
        path = self._repository.exactly(edition.tag).path
        while True:
            verdict = self._check(path)
            decision = verdict.decision
            if verdict.pinned:
                summary = f"The values of {self._release.name} set the app's version, in {', '.join(verdict.pinned)}."
                raise Stopped("left-alone", summary, "Remove that, so that each chart brings its own version.")
            if not decision.obstacles:
                for finding in decision.findings:
                    warn(f"WARNING: {finding.code}: {finding.message}")
                return path
            if not (all(one.clears_with_time for one in decision.obstacles) and self._walker.seconds_to_wait()):
                raise self._stop_at(decision, installed, edition)
            warn(f"Waiting. {report.headline(decision)}")
            self._walker.pause(POLL_SECONDS)

    def _check(self, path: str) -> Verdict:
        options = self._options
        question = ChartCheckOptions(
            bundle=path,
            release=self._release.name,
            namespace=self._walker.namespace,
            kubeconfig=options.kubeconfig,
            context=options.context,
            timeout=options.timeout,
            var=options.var,
        )
        return Judge(question, Package(path), self._repository.index, self._rules).verdict()

    def _stop_at(self, decision: Decision, installed: Version, edition: Edition) -> Stopped:
        name, has_moved = self._release.name, self._outcome.hops and not self._options.dry_run
        self._outcome.findings = decision.findings
        codes = ", ".join(sorted(decision.blocking))
        by_hand = self._release.commands.helm("upgrade", name, *self._repository.by_hand(edition.version), KEEP_VALUES)
        lines = [
            report.as_text(decision, closing=False),
            "Values and --waive are for `check`. This command takes neither, since they would hold for every step.",
            f"Once this step is safe, take it by hand:{by_hand}",
            f"{name} now runs {installed}." if has_moved else "No workload was changed.",
        ]
        summary = f"The move from {installed} to {edition.version} is {decision.verdict}: {codes}."
        return Stopped(decision.verdict, summary, "\n".join(lines) + " Do not roll back.")
