"""One run: look at the release, check the next hop read-only, let Helm take it, and look again."""

from preflight import report
from preflight.decide import Decision
from receipt.safety.move import Finding
from receipt.text import warn
from receipt.version import Version
from stack_tools.helm.charts import title_of
from stack_tools.helm.flags import KEEP_VALUES
from stack_tools.repository.charts import Repository
from stack_tools.upgrade.gates import Gates, Step
from stack_tools.upgrade.options import POLL_SECONDS, UpgradeOptions
from stack_tools.upgrade.outcome import Outcome, Stopped
from stack_tools.upgrade.plan import Chart, Planner
from stack_tools.upgrade.release import HOW_TO_KEEP_VALUES, Deployed, Release
from stack_tools.upgrade.ungated import UngatedRun, rules_from_elsewhere
from stack_tools.walk import Walker


class Run:
    """Upgrades a release hop by hop. Every end but success raises Stopped or an error."""

    # These two need the name of the release's chart, so `run` makes them.
    _repository: Repository
    _planner: Planner

    def __init__(self, options: UpgradeOptions, walker: Walker, outcome: Outcome) -> None:
        self._options, self._walker, self._outcome = options, walker, outcome
        self._release = Release(walker)
        self._gates = Gates(self._release, walker)
        self._goes_by_app_version = False

    def run(self, scratch: str) -> None:
        deployed = self._settled()
        self._repository = Repository(self._options, scratch, deployed.version)
        self._outcome.caveat = self._repository.caveat
        if rules := rules_from_elsewhere(self._options, self._repository):
            UngatedRun(self._options, self._walker, self._outcome, self._repository, rules).run(deployed)
        else:
            self._follow_the_gate(deployed)

    def _follow_the_gate(self, deployed: Deployed) -> None:
        if self._repository.goes_by_app_version:
            warn("The gate judges app versions, so --to and --max are about those.")
            self._goes_by_app_version, self._outcome.started = True, None
            chart_version, deployed = deployed.version, self._settled()
            self._outcome.titles = [title_of(deployed.version, chart_version)]
        self._planner = Planner(self._repository, deployed.chart, self._gates.own_bundle)

        goal = self._goal(deployed.version)
        self._gates.later_rules = self._planner.later_rules(goal)
        self._outcome.goal = goal.version
        warn(f"{self._release.name} is at {self._title(deployed.version)}. Aiming for {goal.title}.")
        if self._options.dry_run:
            self._print_route(goal, deployed.version)
        else:
            self._take_route(goal, deployed.version)

    def _title(self, reached: Version) -> str:
        """Names the release that the run has come to."""
        return self._outcome.titles[-1] if self._goes_by_app_version else str(reached)

    def _count_hop(self, chart: Chart) -> None:
        self._outcome.hops.append(chart.version)
        if self._goes_by_app_version:
            self._outcome.titles.append(chart.title)

    def _settled(self) -> Deployed:
        deployed = self._release.deployed()
        if self._goes_by_app_version:
            if not deployed.app_version:
                summary = f"Revision {deployed.revision} has no app version. Upgrade it by hand."
                raise Stopped("left-alone", summary, HOW_TO_KEEP_VALUES)
            deployed = deployed._replace(version=deployed.app_version)
        self._outcome.installed = deployed.version
        self._outcome.started = self._outcome.started or deployed.version
        self._release.check_settled(deployed)
        return deployed

    def _goal(self, installed: Version) -> Chart:
        to, planner = self._options.to, self._planner
        below = self._options.limit_from(installed)
        if planner.is_past(installed, to or planner.latest):
            raise self._options.ahead(self._title(installed), planner.latest)
        if to and to != installed:
            return planner.exactly(to)
        bounds = [("<", below)] if below else []
        if not to and (chart := planner.newest_usable(installed, *bounds)):
            return chart
        if not to and (chart := self._newer_chart_of(installed)):
            return chart
        raise self._options.current(self._title(installed), planner.latest, below)

    def _newer_chart_of(self, app_version: Version) -> Chart | None:
        """The newest chart that has the installed app version, unless that chart is deployed already."""
        chart = self._planner.newest((">=", app_version), ("<=", app_version)) if self._goes_by_app_version else None
        chart_version = chart.chart_version if chart else None
        return chart if chart_version and chart_version > self._release.deployed().version else None

    def _take_route(self, goal: Chart, installed: Version) -> None:
        step = self._next_step(goal, installed)
        if self._options.to:
            self._refuse_dead_end(self._whole_route(step, goal), installed)
        while True:
            if step.allowed:
                warn(f"Upgrading {self._title(installed)} -> {step.chart.title}.")
                self._release.upgrade(step.chart.path, step.chart.version)
                self._count_hop(step.chart)
            else:
                self._wait_or_stop(step, installed)
            installed = self._settled().version
            if installed == goal.version or self._planner.is_past(installed, goal.version):
                return
            step = self._next_step(goal, installed)

    def _print_route(self, goal: Chart, installed: Version) -> None:
        route = self._whole_route(self._next_step(goal, installed), goal)
        if self._options.to:
            self._refuse_dead_end(route, installed)
        for step in route:
            if not step.allowed:
                raise self._stop_at(step, self._title(installed))
            warn(f"Would upgrade {self._title(installed)} -> {step.chart.title}.")
            installed = step.chart.version
            self._count_hop(step.chart)

    def _whole_route(self, first: Step, goal: Chart) -> list[Step]:
        return [first, *self._gates.ask_ahead(first, self._planner.route(first.chart.version, goal))]

    def _refuse_dead_end(self, route: list[Step], installed: Version) -> None:
        """Stops before the first hop if the repository cannot give the whole route, so that no run ends half way."""
        start = self._title(installed)
        for step in route:
            if any(finding.code == "version-blocked" or finding.ranges for _, finding in _blocking_findings(step)):
                raise self._stop_at(step, start)
            start = step.chart.title

    def _next_step(self, goal: Chart, installed: Version) -> Step:
        """The first hop towards the goal. If that is held, a newer release of the installed line may be the cure."""
        step = self._first_hop(goal, installed)
        if step.allowed or (step.error and self._options.to):
            return step
        for end_of_line in (installed.next_major, installed.next_minor):
            nearer = self._planner.newest_usable(installed, ("<", min(end_of_line, step.chart.version.core)))
            if nearer and (instead := self._first_hop(nearer, installed)).allowed:
                return instead
        return step

    def _first_hop(self, chart: Chart, installed: Version) -> Step:
        """The first hop to a chart. The gate's route counts too: a cluster can need a hop that bundles do not show."""
        step = self._gates.ask(self._planner.next_towards(chart, installed))
        for decision in step.not_allowed:
            if decision.move.target.core != step.chart.version.core:
                continue  # A subchart's route is not one through this repository.
            if nearer := self._planner.first_of(decision.route, installed):
                return self._first_hop(nearer, installed)
        return step

    def _wait_or_stop(self, step: Step, installed: Version) -> None:
        may_clear = not step.error and all(_worth_waiting_for(*pair) for pair in _blocking_findings(step))
        if not (may_clear and self._walker.seconds_to_wait()):
            raise self._stop_at(step, self._title(installed))
        warn(f"Waiting. {report.headline(step.not_allowed[0])}")
        self._walker.pause(POLL_SECONDS)

    def _stop_at(self, step: Step, start: str) -> Exception:
        if step.error:
            return step.error
        decisions = step.not_allowed
        self._outcome.findings = [finding for decision in decisions for finding in decision.findings]
        verdict = "refused" if any(decision.verdict == "refused" for decision in decisions) else "undecided"
        codes = ", ".join(sorted({finding.code for _, finding in _blocking_findings(step)}))
        summary = f"The move from {start} to {step.chart.title} is {verdict}: {codes}."
        reports = [report.as_text(decision, closing=False) for decision in decisions]
        return Stopped(verdict, summary, "\n\n".join([*reports, self._closing(step)]))

    def _closing(self, step: Step) -> str:
        """The last lines of a refusal. The gate's report cannot give them, since it speaks of one `helm upgrade`."""
        lines, installed = [], self._outcome.installed
        for decision in step.not_allowed:
            own_route = decision.route if decision.move.target.core == step.chart.version.core else ()
            if own_route and installed and not self._planner.first_of(own_route, installed):
                lines.append(f"The repository has no {own_route[0].name} that is unblocked and above {installed}.")
        if any("--set " in finding.remedy for _, finding in _blocking_findings(step)):
            chart = self._repository.by_hand(step.chart.version)
            by_hand = self._release.commands.helm("upgrade", self._release.name, *chart, KEEP_VALUES)
            lines.append(f"This program takes no values. Add those above to this command:{by_hand}")
            lines += self._repository.notes_for_by_hand()
        if installed and self._outcome.hops and not self._options.dry_run:
            lines.append(f"{self._release.name} now runs {self._title(installed)}. Do not roll back.")
        else:
            lines.append("No workload was changed. Do not roll back.")
        return "\n".join(lines)


def _blocking_findings(step: Step) -> list[tuple[Decision, Finding]]:
    return [(decision, finding) for decision in step.not_allowed for finding in decision.obstacles]


def _worth_waiting_for(decision: Decision, finding: Finding) -> bool:
    if finding.clears_with_time:
        return True
    # Right after a hop, the Job of its migration may not have reported yet.
    task = decision.move.receipt.task(finding.subject or "")
    return finding.code == "migration-incomplete" and task.state == "pending"
