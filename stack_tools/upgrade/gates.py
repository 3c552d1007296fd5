"""What a chart's gates would say, from its hooks as Helm would render them. Nothing here writes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from preflight.check import with_health
from preflight.decide import Decision, decide
from preflight.facts import Facts
from preflight.observe import observe
from preflight.request import Request
from receipt.bundle import Bundle
from receipt.errors import BadInput, GateError, Unreadable, explain
from receipt.model import Receipt, Task
from receipt.store import ConfigMapStore
from receipt.text import warn
from receipt.version import Version
from stack_tools.barriers import with_barriers_of
from stack_tools.helm.flags import KEEP_VALUES
from stack_tools.upgrade.outcome import Stopped
from stack_tools.upgrade.plan import Chart
from stack_tools.upgrade.release import HOW_TO_KEEP_VALUES, Release
from stack_tools.walk import Walker


class Step(NamedTuple):
    """A move to a chart, with the decision of each of its gates, or the reason why they could not be asked."""

    chart: Chart
    decisions: Sequence[Decision] = ()
    error: GateError | None = None

    @property
    def not_allowed(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.verdict != "allowed"]

    @property
    def allowed(self) -> bool:
        return not (self.error or self.not_allowed)


class Gates:
    def __init__(self, release: Release, walker: Walker) -> None:
        self._release, self._walker = release, walker
        # Its blocked releases and its barriers count for every hop, whose own bundle may not know them.
        self.later_rules: Bundle | None = None

    def own_bundle(self, chart: Chart) -> Bundle | None:
        """The chart's bundle with the release's vars. None if the chart cannot be rendered yet."""
        try:
            return next((one.bundle for one in self._requests(chart) if self._is_own(one, chart)), None)
        except GateError:
            return None

    def ask(self, chart: Chart) -> Step:
        """Asks the chart's gates about the cluster as it is."""
        try:
            requests = self._requests(chart)
        except GateError as error:
            return Step(chart, error=error)
        for request in requests:
            if self._is_own(request, chart) and request.target.core != chart.version.core:
                summary = f"The values of {self._release.name} set the version {request.target}, as an image tag does."
                advice = (
                    "Remove that value, so that each chart brings its own version. To keep the other values, run "
                    f"`helm upgrade` with `{KEEP_VALUES} --set NAME=null`, where NAME is such as image.tag."
                )
                raise Stopped("left-alone", summary, advice)
        return Step(chart, [decide(request, self._observe(request)) for request in requests])

    def ask_ahead(self, first: Step, later: Sequence[Chart]) -> Iterator[Step]:
        """Asks each later chart's gates about the cluster as the hop before would leave it, with no live checks."""
        before = {decision.move.commands.instance: decision for decision in first.decisions}
        for previous, chart in pairwise([first.chart, *later]):
            try:
                requests = self._requests(chart)
            except GateError as error:
                # An earlier hop may bring what is missing, such as a CRD or a newer image of this program.
                warn(f"WARNING: {chart.version} could not be checked in full. {explain(error)}")
                requests = self._requests_from_route(chart, list(before.values()))
            known = [request for request in requests if request.commands.instance in before]
            decisions = []
            for request in known:
                hop = before[request.commands.instance]
                chart_version = hop.move.bundle.chart_version
                if self._is_own(request, chart):
                    chart_version = previous.chart_version or previous.version
                decisions.append(decide(request, _facts_after(hop, request, chart_version)))
            before |= {decision.move.commands.instance: decision for decision in decisions}
            yield Step(chart, decisions)

    def _requests(self, chart: Chart) -> list[Request]:
        found, values = self._release.render(chart)
        if not found:
            advice = f"Upgrade by hand. {HOW_TO_KEEP_VALUES}"
            if not chart.bundle.digest:
                advice += "\nNo rules are known for the chart. If you have a file of rules, give it with --rules."
            raise Unreadable(f"{chart.version} has no gate and no writer, so it cannot be checked.", advice)
        commands = self._release.commands
        try:
            requests = [hook.request(values, commands.kubeconfig, commands.context) for hook in found.values()]
        except BadInput as error:
            advice = f"If {chart.version} was made for a newer stack-preflight, use that one, or upgrade by hand."
            advice += f"\n{HOW_TO_KEEP_VALUES}"
            raise BadInput(f"The hooks of {chart.version} could not be read: {error}\n{advice}") from None
        return [self._with_later_rules(request, chart) for request in requests]

    def _requests_from_route(self, chart: Chart, earlier: list[Decision]) -> list[Request]:
        """Makes requests from the bundle alone, with no vars: stops with `when` and unreported migrations drop out."""
        optional = tuple(replace(migration, enabled=False) for migration in chart.bundle.migrations)
        policy = replace(chart.bundle.policy, stops=tuple(stop for stop in chart.bundle.policy.stops if not stop.when))
        bundle = replace(chart.bundle, policy=policy, migrations=optional)
        own = [decision.move.request for decision in earlier if self._is_own(decision.move.request, chart)]
        return [self._with_later_rules(replace(request, bundle=bundle, target=chart.version), chart) for request in own]

    def _with_later_rules(self, request: Request, chart: Chart) -> Request:
        if not (self.later_rules and self._is_own(request, chart)):
            return request
        bundle = with_barriers_of(self.later_rules, request.bundle).with_blocked(self.later_rules.policy.blocked)
        return replace(request, bundle=replace(bundle, chart_version=chart.chart_version or chart.version))

    def _is_own(self, request: Request, chart: Chart) -> bool:
        """Whether the request is the chart's own, and not that of a subchart, which has its own versions."""
        return request.commands.instance == self._release.name or request.bundle.stack == chart.bundle.stack

    def _observe(self, request: Request) -> Facts:
        cluster = self._walker.cluster
        store = ConfigMapStore(cluster, request.commands.namespace, request.commands.instance)
        return with_health(request, observe(request, store, cluster), cluster)


def _facts_after(hop: Decision, request: Request, chart_version: Version | None) -> Facts:
    """The facts after a hop, if the migrations that it starts finish. Those that began before stay as they are."""
    move = hop.move
    tasks = {name: move.receipt.task(name) for name in move.receipt.migrations}
    for migration in (*move.bundle.migrations, *request.bundle.migrations):
        due_before = move.baseline.lowest is not None and migration.introduced_in <= move.baseline.lowest
        if not due_before and migration.introduced_in <= move.target:
            tasks[migration.id] = Task(state="complete")
    receipt = Receipt(version=move.target, migrations=tasks, waivers=move.receipt.waivers)
    return Facts(receipt, chart_versions=(chart_version,) if chart_version else None, supposed=True)
