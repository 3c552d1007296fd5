"""What a move between two rendered releases would break, and which bundles say that it is taken care of."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from preflight.expressions import compiled
from receipt.live_checks import Component, Health
from receipt.safety.ranges import crossed_barriers, goes_too_far_back, skipped_ranges
from receipt.version import Version
from stack_tools.changes.comparison import Change, ImageChange, compare
from stack_tools.changes.parts import Lasting, Name, lasting_parts
from stack_tools.helm.charts import chart_files
from stack_tools.series.chart import Chart
from stack_tools.series.releases import Release


class Breakage:
    """Takes one stack's releases, oldest first, and knows each by its index."""

    def __init__(self, releases: Sequence[Release]) -> None:
        distinct = {release.identity: release for release in releases}
        # A chart is rendered for one customer, so the rules must be those that hold for that customer.
        self.releases = [one._replace(bundle=one.given or one.bundle) for one in distinct.values()]
        self.charts = {index: release.chart for index, release in enumerate(self.releases) if release.chart}
        self.lasting: dict[int, Lasting] = {}
        # For each release, the first of those in a row that have the same to last.
        self.first_alike: dict[int, int] = {}
        before = None
        frozen = {name for chart in self.charts.values() for name, part in chart.lasting.items() if part.is_frozen}
        for index, chart in self.charts.items():
            earlier: Lasting = {} if before is None else self.lasting[before]
            self.lasting[index] = _with_earlier_storage(_without_free_content(chart.lasting, frozen), earlier)
            is_alike = before is not None and self.lasting[index] == earlier
            self.first_alike[index] = self.first_alike[before] if before is not None and is_alike else index
            before = index
        self._is_harmless: set[tuple[int, int]] = set()
        self._second_renderings: dict[int, Lasting] = {}
        self._started = time.monotonic()

    def changes(self, origin: int, target: int) -> list[Change]:
        """All that a move up changes, whether or not it is taken care of."""
        if origin not in self.charts or target not in self.charts:
            return []
        if (rows := (self.first_alike[origin], self.first_alike[target])) in self._is_harmless:
            return []
        found = list(compare(self.lasting[origin], self.lasting[target]))
        if not found:
            self._is_harmless.add(rows)
        return [change for change in found if not self._is_the_stacks_own_move(change.image, origin, target)]

    def codes(self, origin: int, target: int) -> tuple[str, ...]:
        """Why nobody should be offered this move. Only the target's own hooks and checks protect a customer."""
        harmful = (
            change
            for change in self.changes(origin, target)
            if (not change.image or self._breaks_a_later_rule(change.name, change.image, target))
            and target not in self.excusers(change, origin, target)
            and self.is_steady(change, origin, target)
        )
        return tuple(dict.fromkeys(change.code for change in harmful))

    def excusers(self, change: Change, origin: int, target: int) -> set[int]:
        """The releases whose bundles say that a change is taken care of."""
        found = self.handlers(change.name, origin, target)
        if change.image:
            covering = self._covering(change.name, change.image)
            found = found.union(*(self._components[component] for component in covering))
        if change.stored_version and not self.is_patch(origin, target):
            found = found.union(*(indexes for check, indexes in self._checks.items() if _guards(check, change)))
        return found

    def handlers(self, name: Name, origin: int, target: int) -> set[int]:
        """The releases that have an entry of `handled` for an object, at a version that the move comes to."""
        # The next release has the origin's own version if it is another chart of that app version.
        start, following, goal = (self.releases[index].version for index in (origin, origin + 1, target))
        return {
            index
            for version, indexes in self._handled.get(str(name), {}).items()
            if (start < version or start == version == following) and goal.reaches(version)
            for index in indexes
        }

    def excuses_ahead(self, origin: Version) -> object:
        """Is the same for two origins only if the bundles excuse the same changes for both."""
        line = origin.line if self._checks else None
        return line, sum(origin < version for versions in self._handled.values() for version in versions)

    def is_patch(self, origin: int, target: int) -> bool:
        """True for a move before which the gate runs no health check."""
        return self.releases[origin].version.line == self.releases[target].version.line

    def is_steady(self, change: Change, origin: int, target: int) -> bool:
        """False for what a chart makes up anew in every upgrade, such as a random name."""
        charts_with_it = (origin, target) if change.field else (origin,)
        return all(self._is_steady_in(index, change.name, change.field) for index in charts_with_it)

    def _is_steady_in(self, index: int, name: Name, field: str) -> bool:
        chart = self.charts[index]
        if index not in self._second_renderings:
            # A time in a chart must have moved on by a second.
            time.sleep(max(0, self._started + 1 - time.monotonic()))
            self._second_renderings[index] = lasting_parts(chart.customer.render(chart.path, chart.version).objects)
        again = self._second_renderings[index]
        if name not in chart.lasting:
            # It is a claim that the chart mounts, and does not make.
            return any(name.name in part.claims for part in again.values())
        is_same = name in again and again[name].fields.get(field) == chart.lasting[name].fields.get(field)
        return is_same and not _is_named_by_revision(chart, name)

    def _is_the_stacks_own_move(self, image: ImageChange | None, origin: int, target: int) -> bool:
        """True for an image whose tags are the versions that the gate judges anyway."""
        if not image:
            return False
        tags = [Version.from_tag(tag) for tag in (image.old.tag, image.new.tag)]
        versions = [self.releases[index].version.core for index in (origin, target)]
        return all(tag and tag.overlaps(version) for tag, version in zip(tags, versions, strict=True))

    def _covering(self, name: Name, image: ImageChange) -> Iterator[Component]:
        for component in self._components:
            if workload := component.workload:
                if (workload.kind, workload.name) == (name.kind, name.name) and self._reads(component, name, image):
                    yield component
            elif component.version_from.object_name == name.name:
                yield component

    def _reads(self, component: Component, name: Name, image: ImageChange) -> bool:
        """Whether a component of a workload is about this container, and not about another one beside it."""
        named = component.workload.container if component.workload else None
        chart = self.lasting.get(max(self._components[component]), {})
        containers = chart[name].containers if name in chart else ()
        read = next((one for one in containers if named in (None, one.name)), None)
        return not read or read.software == image.old.software or bool(component.version_from.label)

    def _breaks_a_later_rule(self, name: Name, image: ImageChange, target: int) -> bool:
        """Whether a component that was declared after the target would refuse the move of its image."""
        old, new = Version.from_tag(image.old.tag), Version.from_tag(image.new.tag)
        later = [one.policy for one in self._covering(name, image) if max(self._components[one]) > target]
        rules = (crossed_barriers, skipped_ranges, goes_too_far_back)
        return bool(old and new and later and any(rule(later[-1], old, new) for rule in rules))

    @cached_property
    def _handled(self) -> dict[str, dict[Version, set[int]]]:
        """For each object, the version of each entry of `handled`, with the releases that have that entry."""
        found: dict[str, dict[Version, set[int]]] = {}
        for index, release in enumerate(self.releases):
            for entry in release.bundle.handled:
                found.setdefault(entry.object, {}).setdefault(entry.version, set()).add(index)
        return found

    @cached_property
    def _components(self) -> dict[Component, set[int]]:
        found: dict[Component, set[int]] = {}
        for index, release in enumerate(self.releases):
            for component in release.bundle.components:
                found.setdefault(component, set()).add(index)
        return found

    @cached_property
    def _checks(self) -> dict[Health, set[int]]:
        found: dict[Health, set[int]] = {}
        for index, release in enumerate(self.releases):
            for check in release.bundle.health:
                found.setdefault(check, set()).add(index)
        return found


def _without_free_content(parts: Lasting, frozen: set[Name]) -> Lasting:
    """Leaves out the content of each ConfigMap and Secret that no release marks immutable, since it may change."""
    return {
        name: part if name in frozen else part._replace(fields={k: v for k, v in part.fields.items() if k != "data"})
        for name, part in parts.items()
    }


def _with_earlier_storage(parts: Lasting, earlier: Lasting) -> Lasting:
    """Adds the versions that a CRD stored under earlier releases. A cluster remembers those until someone migrates."""
    carried = {
        name: part._replace(stored_versions=part.stored_versions | (earlier[name].stored_versions & part.versions))
        for name, part in parts.items()
        if part.versions and name in earlier
    }
    return {**parts, **carried} if carried else parts


def _guards(check: Health, change: Change) -> bool:
    """Whether a health check fails while a CRD has the dropped version among its stored ones."""
    may_choose_it = check.resource == "customresourcedefinitions" and check.object_name in ("", change.name.name)
    if not (may_choose_it and check.expression):
        return False
    crd = {"metadata": {"name": change.name.name}, "status": {"storedVersions": [change.stored_version]}}
    return compiled(check)(crd) is check.absent


def _is_named_by_revision(chart: Chart, name: Name) -> bool:
    """Helm renders only revision 1 without a cluster, so such a name looks the same in every release."""
    if not re.search(r"\D0*1(\D|$)", name.name):
        return False
    own = chart.lasting[name].template
    sources = chart_files(chart.path, lambda file: file == own or file.endswith(".tpl"))
    return any(b".Release.Revision" in text for file, text in sources.items() if "upgrade-gate/" not in file)
