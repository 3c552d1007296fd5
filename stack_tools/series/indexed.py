"""The releases of a chart that has no gate, from its repository's index and rules from elsewhere. It pulls no chart."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from receipt.errors import BadInput
from receipt.safety.ranges import line_of
from receipt.text import warn
from stack_tools.catalogue import Rules, load_rules, note_beyond_known, rules_for_chart
from stack_tools.helm.flags import HelmFlags
from stack_tools.repository.index import Index, leaves_unknown_minors
from stack_tools.repository.named import NamedChart, is_in_a_repository
from stack_tools.series.customer import Customer
from stack_tools.series.moves import Answer, Series
from stack_tools.series.offers import Offers
from stack_tools.series.releases import Release, SeriesOptions


@dataclass(frozen=True, kw_only=True)
class IndexOptions(SeriesOptions):
    """The flags that name a chart in a repository. `cli` describes each."""

    repo: str | None = None
    rules: str | None = None
    helm_flags: Sequence[str] = ()

    @property
    def names_an_index(self) -> bool:
        return bool(self.rules or self.helm_flags) or any(is_in_a_repository(path, self.repo) for path in self.paths)


class Indexed(NamedTuple):
    # The chart as Renovate names it.
    package: str
    releases: list[Release]
    offers: Offers


def read_index(options: IndexOptions) -> Indexed:
    """Even rules that are only advice are followed."""
    reference, *others = options.paths
    if others or not is_in_a_repository(reference, options.repo):
        raise BadInput("Name either files, or one chart in a repository. --rules and --repo are for the latter.")
    if Customer.of(options).needs_helm or options.stack_version or options.bundles_only:
        raise BadInput("Only the index is read, so no chart is rendered. Leave out flags such as --values.")
    given = None if options.rules is None else load_rules(options.rules)
    with tempfile.TemporaryDirectory(prefix="upgrade-gate-") as scratch:
        chart = NamedChart(reference, scratch, options.repo, HelmFlags(options.helm_flags))
        editions = chart.editions()
        if not editions:
            fix = "Check its name. For REPO/CHART, run `helm repo add` or `helm repo update`."
            raise BadInput(f"{chart.words[0]} is no folder, and no repository has a stable release of it. {fix}")
        rules = given or rules_for_chart(chart.metadata(editions[-1]))
    if not rules:
        raise BadInput(f"No rules are known for {chart.words[0]}. Give --rules, or name its packages if it has a gate.")

    index = Index.under(rules, editions)
    releases = _releases(index, rules, options)
    if note := note_beyond_known(rules, releases[-1].version):
        warn(note)
    offers = Offers(releases)
    if index.latest_patch or leaves_unknown_minors(rules.policy, releases[0].version, releases[-1].version):
        _object_with_the_index(offers.series, index)
    return Indexed(chart.package_name, releases, offers)


def _releases(index: Index, rules: Rules, options: IndexOptions) -> list[Release]:
    """Oldest first, by the version that the rules judge. A chart that does not say that version is left out."""
    if not index.newest_charts:
        raise BadInput("The rules are about the app's version, and no chart has an appVersion. Use `judge: chart`.")
    variables, namespace = dict(options.var), options.namespace or "default"
    bundles = {
        version: rules.bundle_for(version, variables=variables, release=options.release, namespace=namespace)
        for version in index.newest_charts
    }
    releases = [
        Release(one.tag, rules.document, bundles[version], chart_version=one.version if index.by_app_version else None)
        for one in index.editions
        if (version := index.judged(one))
    ]
    return sorted(releases, key=lambda release: release.version)


def _object_with_the_index(series: Series, index: Index) -> None:
    """Refuses the moves that skip what only the index knows: a line's newest patch, or a major's last minors."""

    def objection(origin: int, target: int) -> Answer:
        start, request = series.versions[origin], series.decision(origin, target).move.request
        decision = index.suppose(index.with_minors(request, start), start, request.target)
        hop = next(decision.hops(), None)
        return Answer(tuple(one.code for one in decision.refusals), hop._replace(reason="") if hop else None)

    # An answer can change only beside the newest patch of a line.
    policy = series.bundles[-1].policy
    newest = {line_of(policy, series.versions[one], "").below: one for one in sorted(series.choices)}
    edges = {side for one in newest.values() for side in (one - 1, one, one + 1)}
    series.object_with(objection, edges & set(range(len(series.versions))))
