"""The verdict on one `helm upgrade`: the rules on versions, what it would break, and the way there."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from preflight.decide import Decision
from receipt.errors import BadInput, Unreadable, fact
from receipt.safety.commands import command
from receipt.safety.move import Finding, undecided
from receipt.session import Session
from receipt.text import warn
from stack_tools.catalogue import Rules, load_rules, note_beyond_known, rules_for_chart
from stack_tools.changes.comparison import ChartVersions, compare_versions
from stack_tools.changes.parts import Lasting, lasting_parts
from stack_tools.check.breakage import breakage, finding_of, live_objects, notes_on_images
from stack_tools.check.gated import judge_gated
from stack_tools.check.options import ChartCheckOptions
from stack_tools.check.ungated import Ungated, Upgrade
from stack_tools.check.verdict import Verdict
from stack_tools.check.waivers import Waived, WaivingByFlag, lifted, notes_on_idle
from stack_tools.helm.charts import release_name_for, version_or_none
from stack_tools.helm.flags import KEEP_VALUES
from stack_tools.helm.history import History, Installed
from stack_tools.helm.package import Package
from stack_tools.helm.rendering import objects_in
from stack_tools.manifests import Manifest, dig, merged
from stack_tools.repository.index import Index, Route
from stack_tools.repository.named import NamedChart, editions_in, is_in_a_repository

# The findings of rules that a vendor may only recommend.
_OF_THE_POLICY = re.compile(r".*-skipped|barrier-crossed|(component-)?downgrade|rollout-unfinished|version-blocked")


class Judge:
    """Judges one chart for one release. Each thing is read once, and only if the verdict needs it."""

    def __init__(
        self,
        options: ChartCheckOptions,
        chart: Package | None,
        source: NamedChart | None = None,
        rules: Rules | None = None,
        patched: Callable[[], str] | None = None,
    ) -> None:
        """`chart` is None if the question names only rules, and `source` is None unless it is in a repository.

        `patched` gives the manifest, where a tool changes what the chart renders before Helm applies it.
        """
        self._given_rules = rules if options.rules is None else load_rules(options.rules)
        self._session = session = Session(options, offline=options.origin is not None)
        self._options = replace(options, instance=session.instance, namespace=session.namespace)
        self._chart, self._source, self._patched = chart, source, patched
        self._waived = [Waived.parse(text) for text in options.waive]
        name = chart.name if chart and chart.is_a_chart else "RELEASE"
        release = options.release or session.instance or release_name_for(name)
        self._commands = WaivingByFlag(
            release, session.namespace, release, kubeconfig=options.kubeconfig, context=options.context
        )
        self._history = History(self._commands)

    def verdict(self) -> Verdict:
        by_its_gate = self._by_its_gate()
        verdict = by_its_gate or self._by_other_rules()
        decision = replace(verdict.decision, findings=self._lifted(verdict.decision.findings))
        verdict = self._with_route(replace(verdict, decision=decision))
        of_versions = decision.findings if by_its_gate else map(self._as_binding, decision.findings)
        of_objects = self._lifted(self._breakage(decision))
        findings = (*of_versions, *of_objects)
        on_images = notes_on_images(*self._before_and_after)
        notes = (*verdict.decision.notes, *on_images, *notes_on_idle(self._waived, findings))
        return replace(verdict, decision=replace(decision, findings=findings, notes=notes))

    def _lifted(self, findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(lifted(finding, self._waived) for finding in findings)

    @property
    def _is_live(self) -> bool:
        return self._options.origin is None and self._options.receipt is None

    @cached_property
    def _rules(self) -> Rules | None:
        given = self._given_rules
        if self._chart is None:
            return given
        return None if self._chart.has_bundle else given or rules_for_chart(self._chart.metadata)

    @cached_property
    def _records(self) -> Installed | Unreadable | None:
        is_asked = self._chart and self._chart.is_a_chart and self._is_live
        return fact(lambda: self._history.installed) if is_asked else None

    @property
    def _installed(self) -> Installed | None:
        return self._records if isinstance(self._records, Installed) else None

    @cached_property
    def _rendered(self) -> dict[str, Any] | Unreadable:
        """The release as Helm would make it."""
        assert self._chart
        stdin = sys.stdin.read() if "-" in self._options.values else ""
        try:
            release = dict(self._history.dry_run(self._chart.path, self._options.flags_to_render, stdin))
            return release | {"manifest": self._patched()} if self._patched else release
        except Unreadable as error:
            warn(str(error))  # It can quote a value, so no report may hold it.
            remedy = "Helm's own error is on standard error. Remove its cause, since the upgrade would fail on it too."
            return Unreadable("Helm could not render the upgrade.", remedy)

    @cached_property
    def _live(self) -> Sequence[Manifest] | Unreadable:
        cluster, installed = self._session.cluster, self._installed
        assert cluster
        assert installed
        return fact(lambda: live_objects(cluster, self._history.manifest(installed.deployed), self._commands.namespace))

    @cached_property
    def _before_and_after(self) -> tuple[Lasting, Lasting]:
        """What must last of the live objects, and of the rendered ones. Both are empty if either is unknown."""
        if not self._installed or isinstance(self._rendered, Unreadable) or isinstance(self._live, Unreadable):
            return {}, {}
        rendered = objects_in(self._rendered.get("manifest") or "", self._commands.namespace)
        return lasting_parts(self._live), lasting_parts(rendered)

    def _verdict_of(self, decision: Decision, rules: Rules | None) -> Verdict:
        note = note_beyond_known(rules, decision.move.target) if rules else None
        if self._options.rules and not rules:
            note = "--rules was not used, since the chart has rules of its own."
        decision = replace(decision, notes=(*decision.notes, note)) if note else decision
        target = self._chart.edition if self._chart and self._chart.is_a_chart else None
        return Verdict(decision, rules, self._installed.deployed.edition if self._installed else None, target)

    def _by_its_gate(self) -> Verdict | None:
        """None if the chart turns out to have no gate."""
        if not (self._chart and (self._chart.has_bundle or self._chart.includes_a_gate)):
            return None
        values = dig(self._rendered, "config") or {} if self._installed and isinstance(self._rendered, dict) else None
        decision = judge_gated(self._session, replace(self._options, bundle=self._chart.path), values)
        if decision is None:
            return None
        for one in self._waived:
            if any((finding.code, finding.subject) == one for finding in decision.obstacles):
                raise BadInput(f"The chart's own gate would not see --waive {one}. Follow the remedy in its place.")
        return self._verdict_of(decision, None)

    def _by_other_rules(self) -> Verdict:
        options, chart, rules = self._options, self._chart, self._rules
        self._reject_unused_flags()
        if isinstance(self._records, Unreadable):
            raise self._records
        ungated, pinned = Ungated(options, self._commands, rules, chart, self._source), []
        if options.origin is not None:
            decision = ungated.supposed(options.origin)
        elif chart and self._installed and self._session.cluster:
            values = merged(dig(self._rendered, "chart", "values") or {}, dig(self._rendered, "config") or {})
            move = Upgrade(ungated, chart, self._history, self._installed, values, self._live, self._session.cluster)
            decision, pinned = move.decide(), move.pinned
        else:
            decision = ungated.absent(self._history, self._session.cluster)
        decision = replace(decision, findings=(*decision.findings, *self._rules_unknown()))
        # `decide` sees only some of the findings that a flag can lift, so it cannot tell which flag is idle.
        notes = tuple(note for note in decision.notes if not note.startswith("The waiver of"))
        verdict = self._verdict_of(replace(decision, notes=notes), rules)
        return replace(verdict, pinned=tuple(pinned), is_from_helm=self._installed is not None)

    def _reject_unused_flags(self) -> None:
        options = self._options
        of_a_gate = {
            "--receipt": options.receipt,
            "--settings": options.settings,
            "--marker": options.marker,
            "--stack-version": options.stack_version,
            "--kube-version": options.kube_version,
            "--api-versions": options.api_versions,
            "--rollback": options.rollback,
        }
        for flag, value in of_a_gate.items():
            if value:
                raise BadInput(f"{flag} is for a chart that has a gate, and this has none. Leave it out.")
        if options.origin is not None and (options.values or options.flags.to_render):
            raise BadInput("With --from, a chart that has no gate is not rendered. Leave out the flags for values.")

    def _rules_unknown(self) -> Iterator[Finding]:
        if self._chart and not (self._rules or self._chart.has_bundle):
            message = f"No rules are known for the chart {self._chart.name}, so a skipped step would go unnoticed."
            yield Finding("rules-unknown", "warning", message, "Read the vendor's notes, or give a file with --rules.")

    def _breakage(self, decision: Decision) -> Iterator[Finding]:
        if isinstance(self._records, Unreadable):
            yield undecided("comparison-failed", "Helm's records are unreadable", self._records)
        if not (self._chart and self._installed):
            return
        old, new = (
            ChartVersions(self._chart.name, one.version, one.app_version)
            for one in (self._installed.deployed.edition, self._chart.edition)
        )
        yield from map(finding_of, compare_versions(old, new))
        if isinstance(self._rendered, Unreadable):
            yield undecided("comparison-failed", "Helm could not render it", self._rendered)
        elif isinstance(self._live, Unreadable):
            yield undecided("comparison-failed", "an object of the release is unreadable", self._live)
        else:
            yield from self._values_dropped(self._installed, self._rendered.get("config") or {})
            yield from breakage(*self._before_and_after, decision.move.request, self._waived)

    def _values_dropped(self, installed: Installed, new_values: dict[str, Any]) -> Iterator[Finding]:
        """Given any value, Helm forgets all the others, which few people expect."""
        options = self._options
        if options.flags.named("--reset-values") or KEEP_VALUES in options.flags_to_render:
            return
        if dropped := sorted(self._history.values(installed.deployed).keys() - new_values.keys()):
            message = f"Helm would forget the values that the release has under {', '.join(dropped)}."
            yield Finding("values-dropped", "warning", message, f"To keep them, add:{command(KEEP_VALUES)}")

    def _index(self, verdict: Verdict) -> Index | Unreadable | None:
        """The charts from the installed one to the target. None if the chart was not named in a repository."""
        editions = editions_in(self._source, verdict.installed, verdict.target)
        if not isinstance(editions, list):
            return editions
        if verdict.rules:
            return Index.under(verdict.rules, editions)
        return Index(editions, by_app_version=bool(verdict.decision.move.commands.app_of_chart))

    def _with_route(self, verdict: Verdict) -> Verdict:
        decision = verdict.decision.would_be or verdict.decision
        index = self._index(verdict) if decision.route else None
        if isinstance(index, Unreadable):
            notes = (*verdict.decision.notes, f"The route is not in chart versions. {index}")
            return replace(verdict, decision=replace(verdict.decision, notes=notes))
        route = index.route(decision) if index else Route()
        if route.missing or verdict.pinned or not (route.charts and self._source and self._installed):
            return replace(verdict, route=route)
        step = [*self._source.words, "--version", route.charts[0].tag, *self._options.flags.to_print, KEEP_VALUES]
        return replace(verdict, route=route, next_command=self._checked_upgrade(step))

    def _checked_upgrade(self, step: list[str]) -> str:
        """The command that takes one step if its own check allows it. Only the target has been pulled and compared."""
        options, commands = self._options, self._commands
        own = [
            f"--{flag}={value}" for flag, value in (("rules", options.rules), ("instance", options.instance)) if value
        ]
        own += [*(f"--waive={one}" for one in options.waive), *(f"--var={name}={value}" for name, value in options.var)]
        if options.is_plugin:
            check = commands.helm("preflight", commands.release, *step, *own)
        else:
            place = ["--release", commands.release, "-n", commands.namespace, *commands.cluster_flags("--context")]
            check = command("stack-preflight", "check", *step, *own, *place)
        return f"{check.strip()} && {commands.helm('upgrade', commands.release, *step).strip()}"

    def _as_binding(self, finding: Finding) -> Finding:
        """Makes a warning of a policy's finding, if the vendor only recommends that policy or if it is nobody's."""
        has_own_rules = self._chart is not None and self._chart.has_bundle
        binds = has_own_rules or (self._rules and not self._rules.policy.advisory)
        if binds or finding.severity == "waived" or not _OF_THE_POLICY.fullmatch(finding.code):
            return finding
        message = f"The move {finding.summary}. {finding.message}" if finding.ranges else finding.message
        return finding._replace(severity="warning", message=message, remedy="")


def judge_of(options: ChartCheckOptions, scratch: str, patched: Callable[[], str] | None = None) -> Judge:
    """Finds the chart that the options name, as Helm would."""
    if is_in_a_repository(options.bundle, options.repo):
        source = NamedChart(options.bundle, scratch, options.repo, options.flags)
        return Judge(options, source.pull(options.chart_version), source, patched=patched)
    chart = Package(options.bundle)
    for flag in options.flags.to_pull:
        raise BadInput(f"{flag.partition('=')[0]} is for a chart in a repository. Leave it out for {options.bundle}.")
    if options.chart_version and version_or_none(options.chart_version) != chart.edition.version:
        raise BadInput(f"{options.bundle} is the chart {chart.edition.tag}. Correct --version, or leave it out.")
    return Judge(options, chart, patched=patched)
