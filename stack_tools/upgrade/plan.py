"""Which release comes next, from the repository's bundles. Nothing here reads the receipt."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from preflight.request import Request
from preflight.supposed import foresee, suppose
from receipt.bundle import Bundle, Migration, parse_bundle
from receipt.document import Document
from receipt.errors import BadInput, Unreadable
from receipt.policy import Barrier, Blocked, Policy, Stop
from receipt.probes import LegacyProbe
from receipt.safety.route import Hop
from receipt.validation import keys_of
from receipt.version import Version
from stack_tools.barriers import with_barriers_of, without_barriers
from stack_tools.helm.charts import Source, bundle_with_no_rules, read_source, title_of
from stack_tools.repository.charts import Bound, Repository

_ROUTE_KEYS = ("stack", "version", "policy", "chartBarriers", "migrations", "legacyMarker")
# What the entries under each key are, within those.
_ENTRIES = {
    "policy": Policy,
    "stops": Stop,
    "barriers": Barrier,
    "chartBarriers": Barrier,
    "blocked": Blocked,
    "migrations": Migration,
    "legacyMarker": LegacyProbe,
}


class Chart(NamedTuple):
    path: str
    version: Version
    # Only what a route needs.
    bundle: Bundle
    # The chart's own version, if `version` is its app's.
    chart_version: Version | None = None

    @property
    def title(self) -> str:
        return title_of(self.version, self.chart_version)


class Planner:
    def __init__(self, repository: Repository, name: str, for_customer: Callable[[Chart], Bundle | None]) -> None:
        """`for_customer` gives a chart's bundle with the release's own vars, or None if it cannot."""
        self._repository, self._name = repository, name
        self._for_customer = cache(for_customer)
        newest = self.newest()
        if not newest:
            raise Unreadable("The repository has no stable release of the chart.", "Check the chart's name.")
        self._newest, self.latest, self._policy = newest, newest.version, newest.bundle.policy

    def later_rules(self, goal: Chart) -> Bundle:
        """The newest bundle, with the goal's barriers too, as far as they hold for this customer."""
        return with_barriers_of(self._for_this_customer(goal), self._for_this_customer(self._newest))

    def is_past(self, installed: Version, goal: Version) -> bool:
        """Whether `installed` is above the goal. Where suffixes are ignored, a release is not past its own hotfix."""
        return installed > goal and installed != self._policy.rank(goal)

    def newest(self, *bounds: Bound, without: tuple[Version, ...] = ()) -> Chart | None:
        source = self._repository.newest(*bounds, without=without)
        return self._chart(source) if source else None

    def exactly(self, version: Version) -> Chart:
        chart = self.newest((">=", version), ("<=", version))
        if not chart:
            raise BadInput(f"The repository has no release {version}. Its newest is {self.latest}.")
        return chart

    def newest_usable(self, above: Version, *bounds: Bound, without: tuple[Version, ...] = ()) -> Chart | None:
        """The newest stable release above a version that is not blocked."""
        floor = (">=", above.core) if self._policy.rank(above).is_prerelease else (">", above.core)
        blocked = [entry.version for entry in self._policy.blocked if not entry.end]
        chart = self.newest(floor, *bounds, without=(*without, *blocked))
        if chart and (entry := self._policy.block_on(chart.version)):
            return self.newest_usable(above, *bounds, ("<", entry.version.core), without=without)
        return chart

    def first_of(self, hops: tuple[Hop, ...], installed: Version) -> Chart | None:
        """The release for a route's first hop. It never goes back, as the route after a lost receipt would."""
        if not hops:
            return None
        hop = hops[0]
        return self.newest_usable(installed, (">=", hop.at_least.core), ("<", hop.below), without=hop.excepted)

    def next_towards(self, chart: Chart, installed: Version) -> Chart:
        """The next release on the way to a chart. The release for a first hop may have a route of its own."""
        bundle = without_barriers(self._for_this_customer(chart))
        route = foresee(Request(bundle, chart.version, datetime.now(UTC)), suppose(installed, bundle)).route
        nearer = self.first_of(route, installed)
        return self.next_towards(nearer, installed) if nearer else chart

    def route(self, start: Version, goal: Chart) -> list[Chart]:
        """Each release after `start`, up to the goal. A hop that the repository lacks is left out."""
        charts = []
        while start < goal.version:
            charts.append(self.next_towards(goal, start))
            start = charts[-1].version
        return charts

    def _for_this_customer(self, chart: Chart) -> Bundle:
        """The chart's bundle with the entries that hold for this customer, or all of them if that is not known."""
        bundle, policy = chart.bundle, chart.bundle.policy
        entries = (*policy.stops, *policy.barriers, *bundle.chart_barriers, *bundle.migrations)
        if any(entry.when for entry in entries) and (own := self._for_customer(chart)):
            return replace(bundle, policy=own.policy, chart_barriers=own.chart_barriers, migrations=own.migrations)
        return bundle

    def _chart(self, source: Source) -> Chart:
        path, document, name, version, _ = source
        if name != self._name or not version:
            raise BadInput(f"The release is of the chart {self._name!r}, and this is {name!r}. Check both names.")
        chart_version = read_source(path).version if self._repository.goes_by_app_version else None
        if not document:
            return Chart(path, version, bundle_with_no_rules(name, version), chart_version)
        bundle = _route_bundle(replace(document, source=f"{name}-{version}/bundle.yaml"), version)
        return Chart(path, version, bundle, chart_version)


def _route_bundle(document: Document, version: Version) -> Bundle:
    """Reads only what a route needs, so that a release which is newer than this program stops no other move."""

    def parsed(value: Any) -> Bundle:
        return parse_bundle(replace(document, value=value), stack_version=version, any_customer=True)

    raw = _known_fields(document.value, Bundle)
    if not isinstance(raw, dict):
        return parsed(raw)
    try:
        return parsed({key: raw[key] for key in _ROUTE_KEYS if key in raw})
    except BadInput:
        # It gives no route then. Its block list must still be read, since that guards the older releases.
        policy = raw.get("policy") or {}
        if isinstance(policy, dict):
            policy = {"step": "any", "blocked": policy.get("blocked")}
        return parsed({"stack": raw.get("stack"), "policy": policy})


def _known_fields(value: Any, kind: type | None) -> Any:
    """An entry, or a list of them, without the keys that this program does not know."""
    if isinstance(value, list):
        return [_known_fields(item, kind) for item in value]
    if isinstance(value, dict) and kind:
        return {key: _known_fields(item, _ENTRIES.get(key)) for key, item in value.items() if key in keys_of(kind)}
    return value
