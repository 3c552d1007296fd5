"""The releases that a command line names, each as its hooks would be given it."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from receipt.bundle import Bundle, parse_bundle
from receipt.document import Document, FieldPath
from receipt.errors import BadInput
from receipt.text import warn
from receipt.version import Version
from stack_tools.helm.charts import (
    app_version_of,
    bundle_with_no_rules,
    is_chart,
    no_bundle_in,
    passes_app_version,
    read_release,
    read_source,
    title_of,
)
from stack_tools.helm.rendering import has_helm
from stack_tools.manifests import dig
from stack_tools.problems import Gap, Problem, Unchecked, not_rendered, some_of
from stack_tools.series.chart import Chart, read_chart
from stack_tools.series.customer import Customer, RenderOptions, no_chart_among

_MOST_AT_ONCE = 8
_LINES_OF_PROGRESS = 10
_BUNDLE_FILE = Gap("what the chart renders", "A bundle file does not show it.")
_NOT_ASKED = Gap("what the chart renders", "--bundles-only leaves it out.")
_STACK = Gap("workloads and migrations", "They are in other releases of the stack.")
_ROLLBACKS = Gap("`helm rollback` and Argo CD", "The chart has only the precheck, which cannot judge those.")
_SUBCHARTS = Gap("the gates of subcharts", "Name each of them as a chart of its own.")


@dataclass(frozen=True, kw_only=True)
class SeriesOptions(RenderOptions):
    """The flags of a command that takes many releases."""

    # Bundle files, chart folders or packages.
    paths: Sequence[str] = ()
    bundles_only: bool = False


class Release(NamedTuple):
    path: str
    # Its value is None for a chart from before receipts.
    document: Document
    bundle: Bundle
    # None unless it was rendered, and is the whole stack.
    chart: Chart | None = None
    # With the vars that the chart passes, even where `bundle` is for any customer. Set whenever `chart` is.
    given: Bundle | None = None
    gaps: tuple[Gap, ...] = ()
    # The version of its chart, if `version` is an app version.
    chart_version: Version | None = None

    @property
    def version(self) -> Version:
        return self.bundle.version

    @property
    def identity(self) -> tuple[Version, Version | None]:
        """What tells it from other releases. Several charts may carry one app version."""
        return self.version, self.chart_version

    @property
    def title(self) -> str:
        return title_of(self.version, self.chart_version)

    def problem(self, field: FieldPath, code: str, message: str, remedy: str) -> Problem:
        return Problem(code, message, remedy, self.document.source, self.document.line(field))


class _Input(NamedTuple):
    path: str
    document: Document | None
    version: Version | None
    chart: Chart | Gap


def read_releases(options: SeriesOptions, *, any_customer: bool = False) -> list[Release]:
    """Reads the releases, oldest first. With `any_customer`, every entry of their bundles applies."""
    customer = Customer.of(options)
    paths = [path for path in dict.fromkeys(options.paths) if is_chart(path)]
    if customer.needs_helm and not paths:
        raise no_chart_among(options.paths)
    if customer.needs_helm and options.bundles_only:
        raise BadInput("--bundles-only renders no chart. Leave it out, or leave out flags such as --values.")
    charts: dict[str, Chart | Gap] = (
        dict.fromkeys(paths, _NOT_ASKED) if options.bundles_only else _render(paths, customer)
    )
    versions = [chart.version for chart in charts.values() if isinstance(chart, Chart)]
    for entry in customer.values_for:
        if not any(map(entry.holds, versions)):
            raise BadInput(f"--values-for: no chart has a version in {entry.text!r}. Correct it, or leave it out.")
    parse = partial(_releases, options, customer, any_customer)
    releases = parse(charts)
    # A customer keeps the name of their release when the chart gets a new one.
    names = {release.bundle.stack: release.chart.release for release in releases if release.chart}
    renamed = [
        release for release in releases if release.chart and release.chart.release != names[release.bundle.stack]
    ]
    for stack, name in names.items():
        charts |= _render([r.path for r in renamed if r.bundle.stack == stack], customer._replace(release=name))
    return parse(charts) if renamed else releases


def check_one_stack(releases: Sequence[Release]) -> None:
    if len(stacks := sorted({release.bundle.stack for release in releases})) > 1:
        raise BadInput(f"These are releases of {' and '.join(stacks)}. Name those of one stack.")


def digest_conflicts(releases: list[Release]) -> Iterator[Problem]:
    """Finds a release that is given twice, with different bundles or images."""
    remedy = "Give the changed release a new version."
    for one, other in pairwise(releases):
        if one.identity == other.identity and one.bundle.digest != other.bundle.digest:
            message = f"{one.version} has two digests: this one, and that of {one.path}."
            yield other.problem((), "digest-conflict", message, remedy)
    packages: dict[Version, Chart] = {}
    for chart in (release.chart for release in releases if release.chart):
        first = packages.setdefault(chart.version, chart)
        if images := sorted(first.images ^ chart.images):
            message = f"This package of {chart.version} and {first.path} differ in the images {some_of(images)}."
            yield Problem("digest-conflict", message, remedy, *chart.locate("Chart.yaml", "version"))


def unchecked_in(releases: Sequence[Release]) -> list[Unchecked]:
    return [Unchecked(release.path, gap) for release in releases for gap in release.gaps]


def _render(paths: list[str], customer: Customer) -> dict[str, Chart | Gap]:
    """Renders the charts on every core."""
    charts = {}
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE))
    try:
        for path, chart in zip(paths, pool.map(partial(read_chart, customer=customer), paths), strict=True):
            charts[path] = chart
            if has_helm():
                _show_progress(len(charts), len(paths))
    finally:
        pool.shutdown(cancel_futures=True)
    return charts


def _show_progress(done: int, total: int) -> None:
    """Says how many charts are rendered. A terminal gets one line that changes, and a log gets ten."""
    text = f"Rendered {done} of {total} charts"
    is_next_tenth = done * _LINES_OF_PROGRESS // total > (done - 1) * _LINES_OF_PROGRESS // total
    if sys.stderr.isatty() and total > 1:
        print(text, end="\r" if done < total else "\n", file=sys.stderr, flush=True)
    elif total >= _LINES_OF_PROGRESS and is_next_tenth:
        warn(text)


def _releases(
    options: SeriesOptions, customer: Customer, any_customer: bool, charts: Mapping[str, Chart | Gap]
) -> list[Release]:
    stack_version, variables = options.stack_version, dict(options.var)
    by_app = any(_judges_app_version(path, chart) for path, chart in charts.items())
    inputs = [_input(path, charts.get(path, _BUNDLE_FILE), by_app, stack_version) for path in options.paths]
    declared = {name for entry in inputs if entry.document for name in _declared_vars(entry.document)}
    for name in variables.keys() - declared:
        raise BadInput(f"No bundle declares the var {name!r}. Check its spelling.")
    releases = [
        _release(entry, entry.document, variables, customer, any_customer) for entry in inputs if entry.document
    ]
    releases = _under_todays_names(releases)
    bundles = sorted((release.bundle for release in releases), key=lambda bundle: bundle.version)
    releases += [_from_before_receipts(entry, bundles) for entry in inputs if not entry.document]
    releases = [_with_chart_version(release, by_app) for release in releases]
    return sorted(
        releases, key=lambda release: (release.version, release.chart_version or release.version, release.path)
    )


def _with_chart_version(release: Release, by_app: bool) -> Release:
    version = read_source(release.path).version if by_app or is_chart(release.path) else None
    return release._replace(
        bundle=replace(release.bundle, chart_version=version),
        given=release.given and replace(release.given, chart_version=version),
        chart_version=version if by_app else None,
    )


def _under_todays_names(releases: list[Release]) -> list[Release]:
    """Gives each release of a stack that was renamed the newest name, so that all are one series."""
    bundles = sorted((release.bundle for release in releases), key=lambda bundle: bundle.version)
    names = {old: bundle.stack for bundle in bundles for old in bundle.formerly.stacks}
    return [
        one._replace(bundle=replace(one.bundle, stack=name)) if (name := names.get(one.bundle.stack)) else one
        for one in releases
    ]


def _judges_app_version(path: str, chart: Chart | Gap) -> bool:
    return chart.judges_app_version if isinstance(chart, Chart) else passes_app_version(path)


def _input(path: str, chart: Chart | Gap, by_app: bool, stack_version: Version | None) -> _Input:
    """If any chart of a series has its app version judged, that is the version of those with no hooks too."""
    if isinstance(chart, Gap):
        source = read_release(path)
        document = source.document
        version = app_version_of(path) if by_app and not document else source.version
    else:
        document = chart.bundle_document()
        version = chart.stack_version if chart.hook else (by_app and chart.app_version) or chart.version
    if not (stack_version and document):
        return _Input(path, document, version, chart)
    if isinstance(chart, Chart) and version not in (None, stack_version):
        chart = not_rendered("--stack-version names another release than the chart is.")
    return _Input(path, document, stack_version, chart)


def _declared_vars(document: Document) -> set[str]:
    declared = dig(document.value, "vars")
    return set(declared) if isinstance(declared, dict) else set()


def _release(
    entry: _Input, document: Document, variables: Mapping[str, str], customer: Customer, any_customer: bool
) -> Release:
    chart, declared = entry.chart, _declared_vars(document)
    passed = chart.hook.settings.vars if isinstance(chart, Chart) and chart.hook else {}
    own = {**passed, **{name: value for name, value in variables.items() if name in declared}}
    parse = partial(
        parse_bundle,
        document,
        stack_version=entry.version,
        release=chart.release if isinstance(chart, Chart) else customer.release,
        namespace=customer.namespace or "default",
    )
    # What one customer turns off is on for another.
    turned_on = {name: value for name, value in own.items() if name not in declared or _is_set(value)}
    bundle = parse(variables=turned_on, any_customer=True) if any_customer else parse(variables=own)
    if isinstance(chart, Gap):
        return Release(entry.path, document, bundle, gaps=(chart,))
    if bundle.members or chart.is_part_of_a_stack:
        return Release(entry.path, document, bundle, gaps=(_STACK,))
    try:
        given = parse(variables=own) if any_customer else bundle
    except BadInput as error:
        if customer.values:
            raise
        gap = not_rendered(f"With its default values: {error}")
        return Release(entry.path, document, bundle, gaps=(gap,))
    gaps = [_SUBCHARTS] if chart.has_gated_subchart else []
    if chart.hook and chart.hook.is_precheck:
        gaps.append(_ROLLBACKS)
    return Release(entry.path, document, bundle, chart, given, tuple(gaps))


def _is_set(value: str | bool) -> bool:
    return str(value).lower() not in ("", "false")


def _from_before_receipts(entry: _Input, bundles: Sequence[Bundle]) -> Release:
    """Makes the Release of a chart that has no bundle. `bundles` are those of the other releases, oldest first."""
    first_receipt = None
    if bundles:
        first_receipt = bundles[-1].policy.receipts_since or (bundles[-1].legacy_marker and bundles[0].version)
    if not (entry.version and first_receipt and entry.version < first_receipt):
        raise no_bundle_in(entry.path)
    bundle = bundle_with_no_rules(bundles[-1].stack, entry.version)
    release = Release(entry.path, Document(entry.path, None), bundle)
    if isinstance(entry.chart, Gap):
        return release._replace(gaps=(entry.chart,))
    if entry.chart.is_part_of_a_stack:
        return release._replace(gaps=(_STACK,))
    return release._replace(chart=entry.chart, given=bundle)
