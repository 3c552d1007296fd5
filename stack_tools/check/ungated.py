"""Judges a chart that has no gate. Its rules come from elsewhere, and Helm's records say what is installed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import Any

from preflight.check import with_health
from preflight.decide import Decision, decide
from preflight.expressions import compile_all
from preflight.facts import Facts, Present
from preflight.footprint import CLAIM, Found, own_workloads
from preflight.move import ObservedMove
from preflight.observe import running
from preflight.request import Request
from preflight.rollouts import unfinished_rollouts
from preflight.supposed import suppose
from receipt.bundle import parse_bundle
from receipt.errors import BadInput, Unreadable, fact
from receipt.kube.cluster import Cluster
from receipt.model import Attempt, Receipt
from receipt.objects import WORKLOAD_KINDS, Resource, release_name
from receipt.safety.commands import Commands
from receipt.safety.move import Finding, undecided
from receipt.safety.ranges import goes_too_far_back
from receipt.settings import Settings
from receipt.store import load_receipt
from receipt.version import Version
from stack_tools.catalogue import Rules
from stack_tools.check.options import ChartCheckOptions
from stack_tools.check.tags import app_tag_paths, tag_at
from stack_tools.check.waivers import Waived, for_the_rules, lifted, waive_flag
from stack_tools.helm.charts import bundle_with_no_rules, read_source
from stack_tools.helm.history import History, Installed, Revision
from stack_tools.helm.package import Edition, Package
from stack_tools.manifests import Manifest, ValuePath
from stack_tools.repository.index import Index, leaves_unknown_minors, line_left_by
from stack_tools.repository.named import NamedChart, editions_in


@dataclass(frozen=True)
class Ungated:
    options: ChartCheckOptions
    commands: Commands
    rules: Rules | None
    # None if the question names only rules.
    chart: Package | None
    # None unless the chart is in a repository.
    source: NamedChart | None

    @property
    def _waived(self) -> list[Waived]:
        return [Waived.parse(text) for text in self.options.waive]

    @property
    def by_app_version(self) -> bool:
        return self.rules is not None and self.rules.judge == "app"

    def request(self, target: Version) -> Request:
        options, commands = self.options, self.commands
        customer: dict[str, Any] = {"variables": dict(options.var), "release": commands.release}
        if self.rules:
            bundle = self.rules.bundle_for(target, namespace=commands.namespace, **customer)
        elif self.chart and (own := read_source(self.chart.path).document):
            bundle = parse_bundle(
                own, stack_version=self.chart.edition.version, namespace=commands.namespace, **customer
            )
            # With no gate and no writer, no task reports.
            bundle = replace(bundle, migrations=())
        else:
            if options.var:
                raise BadInput("--var sets a var of the rules, and this chart has none. Add --rules, or leave it out.")
            bundle = bundle_with_no_rules(self.chart.name if self.chart else "", target)
        compile_all(bundle)
        waivers = for_the_rules(self._waived, target)
        settings = Settings(waivers=waivers, windows=tuple(options.window))
        may_install = options.may_install or options.origin is not None
        now = options.now or datetime.now(UTC)
        return Request(bundle, target, now, settings=settings, commands=commands, may_install=may_install)

    def version_of(self, edition: Edition, tag: str = "") -> Version | None:
        """The version that the rules judge."""
        if not self.by_app_version:
            return edition.version
        return Version.from_tag(tag) if tag else edition.app_version

    def supposed(self, origin: Version | str) -> Decision:
        """The decision for --from."""
        if origin == "unrecorded":
            raise BadInput("--from unrecorded is for a chart that keeps a receipt. Give a version, or `fresh`.")
        request = self.request(self._stated_target())
        not_run = (*request.bundle.needs_cluster, *(["the comparison of objects and images"] if self.chart else []))
        return self.decide(request, replace(suppose(origin, request.bundle), not_run=not_run))

    def decide(self, request: Request, facts: Facts, installed: Edition | None = None) -> Decision:
        """Decides with what the repository's index adds to the rules: a major's last minor, and a line's last patch."""
        decision = decide(request, facts)
        if self.rules:
            decision = self._with_last_minors(decision, self.rules)
            decision = self._with_newest_patch(decision, self.rules, installed)
        return replace(decision, findings=tuple(lifted(finding, self._waived) for finding in decision.findings))

    def _with_last_minors(self, decision: Decision, rules: Rules) -> Decision:
        move = decision.move
        if not (move.floor and leaves_unknown_minors(move.policy, move.floor, move.target)):
            return decision
        # Values can set a version that no chart on the way has, so all charts count.
        editions = editions_in(self.source)
        if isinstance(editions, list):
            return decide(Index.under(rules, editions).with_minors(move.request, move.floor), move.facts)
        if any(finding.code == "minor-skipped" for finding in decision.findings):
            return decision
        return _unchecked(decision, "minor-skipped", "The last minors of a major count too.", editions)

    def _with_newest_patch(self, decision: Decision, rules: Rules, installed: Edition | None) -> Decision:
        move = decision.move
        if not (rules.policy.latest_patch and line_left_by(move)):
            return decision
        editions = editions_in(self.source, installed, self.chart.edition if self.chart else None)
        if isinstance(editions, list):
            return replace(decision, findings=(*decision.findings, *Index.under(rules, editions).patch_skipped(move)))
        rule = f"A {move.policy.step} may be left only from its newest release."
        return _unchecked(decision, "patch-skipped", rule, editions)

    def absent(self, history: History, cluster: Cluster | None) -> Decision:
        """The decision where there is no such release."""
        assert self.chart
        others = () if self.options.may_install else history.releases_of(self.chart.name)
        request = replace(self.request(self._stated_target()), chart=self.chart.name)
        decision = decide(request, Facts(other_releases=others))
        doubt = _doubt_of_a_fresh_install(cluster, request) if cluster and self.options.may_install else None
        if not doubt:
            return decision
        finding = undecided("version-unknown", "data of an unknown version may be there", doubt)
        if not request.bundle.digest:
            # With no rules, no version would change the verdict.
            finding = finding._replace(severity="warning", remedy="")
        return replace(decision, move=ObservedMove(request, Facts(doubt)), findings=(finding, *decision.findings))

    def _stated_target(self) -> Version:
        if target := self.options.to or (self.chart and self.version_of(self.chart.edition)):
            return target
        raise BadInput("The rules are about the app's version, and no chart says which that is. Give it with --to.")


def _unchecked(decision: Decision, code: str, rule: str, error: Unreadable | None) -> Decision:
    """Adds the finding for a rule that needs the repository's index, where that is unreadable or there is none."""
    if error:
        finding = undecided(code, "the repository's releases are unknown", error)
    else:
        remedy = "To check it, name the chart in its repository."
        finding = Finding(code, "warning", f"{rule} That was not checked.", remedy)
    return replace(decision, findings=(*decision.findings, finding))


def _doubt_of_a_fresh_install(cluster: Cluster, request: Request) -> Unreadable | None:
    """Why a release that Helm has no record of might start on old data. None if nothing of it is there."""
    cluster.restart_clock()
    try:
        left = next(own_workloads(cluster, request), None) or next(_own_claims(cluster, request.commands), None)
    except Unreadable as error:
        return error
    if not left:
        return None
    return Unreadable(
        f"{left} is left from an earlier release {request.commands.release}.",
        "Nothing shows which images wrote its data. Install that release again, with the chart's version and the "
        "values that it had. Then check the upgrade from there.",
    )


def _own_claims(cluster: Cluster, commands: Commands) -> Iterator[Found]:
    """The claims that name a release. A StatefulSet's has only the labels of its selector, and none of Helm's marks."""
    for claim in cluster.objects(Resource("v1", "persistentvolumeclaims", commands.namespace), metadata_only=True):
        if release_name(claim) == commands.release:
            yield Found(CLAIM, claim)


@dataclass(frozen=True)
class Upgrade:
    """The move of an installed release to a chart that has no gate."""

    ungated: Ungated
    chart: Package
    history: History
    installed: Installed
    # The values that the target would get, and the release's objects as they are now.
    values: Any
    live: Sequence[Manifest] | Unreadable
    cluster: Cluster

    @cached_property
    def _revisions(self) -> list[tuple[Revision, Any]]:
        """Each revision that may be running, with the operator's values where a tag in them would count."""
        revisions = [self.installed.deployed, *(one for one in self.installed.later if not one.failed_in_pre_hooks)]
        return [(one, self.history.values(one) if self._paths else {}) for one in revisions]

    @cached_property
    def _paths(self) -> list[ValuePath]:
        return app_tag_paths(self.chart) if self.ungated.by_app_version else []

    @property
    def pinned(self) -> list[str]:
        """The values that set a tag of the app, for the target or in what is installed."""
        return [".".join(path) for path in self._paths if self._own_tag(path) or tag_at(self._revisions[0][1], path)]

    def _own_tag(self, path: ValuePath) -> str:
        tag = tag_at(self.values, path)
        return "" if tag == tag_at(self.chart.defaults, path) else tag

    def decide(self) -> Decision:
        """Each of the app's images makes a move of its own. The first that is not allowed gives the decision."""
        moves: dict[tuple[Version | None, ...], ValuePath] = {}
        # A tag that is named only by custom counts only if it is set.
        is_real = [path for path in self._paths if tag_at(self.chart.defaults, path) or ".".join(path) in self.pinned]
        for path in is_real or [()]:
            moves.setdefault(self._versions_at(path), path)
        decisions = [self._decide(path, versions) for versions, path in moves.items()]
        decision = next((one for one in decisions if one.blocking), decisions[0])
        return replace(decision, findings=(*self._other_chart(), *decision.findings, *self._failed_in_hooks()))

    def _versions_at(self, path: ValuePath) -> tuple[Version | None, ...]:
        """The version of each revision that may be running, and last the target."""
        version_of = self.ungated.version_of
        running_now = [version_of(one.edition, tag_at(values, path) if path else "") for one, values in self._revisions]
        target = self.ungated.options.to or version_of(self.chart.edition, self._own_tag(path) if path else "")
        return (*running_now, target)

    def _decide(self, path: ValuePath, versions: tuple[Version | None, ...]) -> Decision:
        known = [version for version in versions if version]
        if len(known) < len(versions):
            return self._version_unknown(path)
        start, *attempts, target = known
        # A floating tag, such as 28, may be the very release that runs.
        request = self.ungated.request(start if start > target and start.overlaps(target) else target)
        span = [start, *attempts]
        attempt = Attempt(lowest=min(span), highest=max(span), to=span[-1], previous=start) if attempts else None
        if goes_too_far_back(request.bundle.policy, max(span), request.target):
            # A gate lets a move leave a failed upgrade, since Helm's own rollback must pass. Nothing forces that here.
            start, attempt = max(span), None
        facts = self._observe(request, Receipt(version=start, attempt=attempt))
        return self.ungated.decide(request, with_health(request, facts, self.cluster), self.installed.deployed.edition)

    def _observe(self, request: Request, receipt: Receipt) -> Facts:
        cluster, bundle = self.cluster, request.bundle
        cluster.restart_clock()
        facts = Facts(
            receipt,
            present=Present(f"the release {request.commands.release}", is_workload=True),
            components={one.name: fact(partial(running, cluster, one)) for one in bundle.components},
            peers={one: fact(partial(load_receipt, cluster, one.namespace, one.instance)) for one in bundle.requires},
        )
        if isinstance(self.live, Unreadable):
            return replace(facts, rollouts=self.live)
        workloads = [Found(one.kind, one.body) for one in self.live if one.kind in WORKLOAD_KINDS]
        return replace(facts, rollouts=unfinished_rollouts(cluster, request, workloads, is_legacy=False))

    def _version_unknown(self, path: ValuePath) -> Decision:
        """Judges the chart's version by no rules, and says why."""
        deployed, values = self._revisions[0]
        place = f"The value {'.'.join(path)}" if ".".join(path) in self.pinned else "The chart's appVersion"
        error = Unreadable(
            f"{place} names no version, in the installed release or in the target.",
            "Use a tag that has the version. To judge versions that you know, give --from and --to.",
        )
        finding = undecided("version-unknown", "the app's version is unknown", error)
        is_same_tag = not path or tag_at(values, path) == tag_at(self.values, path)
        if deployed.edition == self.chart.edition and is_same_tag:
            finding = finding._replace(severity="warning")
        version = self.chart.edition.version
        bundle = bundle_with_no_rules(self.chart.name, version)
        request = replace(self.ungated.request(version), bundle=bundle)
        return replace(decide(request, suppose(deployed.edition.version, bundle)), findings=(finding,))

    def _other_chart(self) -> Iterator[Finding]:
        deployed, release = self.installed.deployed, self.history.commands.release
        if deployed.chart != self.chart.name:
            error = Unreadable(
                f"The release {release} is of the chart {deployed.chart}, and this is {self.chart.name}.",
                f"Check both names. If the chart has only been renamed, waive this:{waive_flag('other-chart')}",
            )
            yield undecided("other-chart", "the release is of another chart", error)

    def _failed_in_hooks(self) -> Iterator[Finding]:
        for revision in [one for one in self.installed.later if one.failed_in_pre_hooks][-1:]:
            yield Finding(
                "hook-failed",
                "warning",
                f"Revision {revision.number}, of chart {revision.edition}, failed in its pre-upgrade hooks. "
                "It does not count as installed, but a hook may have changed the data.",
                f"This shows the failure:{self.history.commands.helm('history', self.history.commands.release)}",
            )
