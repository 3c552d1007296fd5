"""Reads the charts, runs the rehearsal in its sandbox, and reports it."""

import secrets
import signal
import sys
from dataclasses import dataclass
from itertools import pairwise

from receipt.errors import BadInput
from receipt.kube.cluster import Cluster
from receipt.session import Session
from receipt.text import warn
from stack_tools.helm.charts import is_chart, read_source
from stack_tools.rehearse.results import Result, as_text, exit_status, write_junit
from stack_tools.rehearse.sandbox import Sandbox
from stack_tools.rehearse.script import RenderedRelease, write_script
from stack_tools.rehearse.stage import Run
from stack_tools.series.customer import Customer
from stack_tools.series.releases import Release, SeriesOptions, check_one_stack, read_releases
from stack_tools.series.traces import series_of
from stack_tools.walk import Walker, WalkOptions


@dataclass(frozen=True, kw_only=True)
class RehearseOptions(SeriesOptions, WalkOptions):
    junit: str | None = None


def rehearse(options: RehearseOptions) -> int:
    if not options.context:
        raise BadInput(
            "rehearse installs and deletes releases. Name a cluster that you can throw away: --context NAME."
        )
    session = Session(options, offline=True)
    releases = _read_series(options)
    stack, newest = releases[-1].bundle.stack, releases[-1].chart
    name = options.release or (newest.release if newest else stack)
    namespace = options.namespace or f"rehearse-{secrets.token_hex(3)}"
    customer = Customer.of(options)._replace(release=name, namespace=namespace)
    charts = [_rendered(release, customer) for release in releases]
    tours = write_script(charts, series_of(releases), series_of(releases, as_if_gated=True))
    results = [Result(number, step) for number, tour in enumerate(tours, 1) for step in tour]

    walker = Walker(name, namespace, Cluster(options.kubeconfig, options.context, session.timeout), options)
    sandbox = Sandbox(walker, [chart.rendering for chart in charts], options.helm_timeout)
    if options.junit:
        write_junit(options.junit, stack, results)
    signal.signal(signal.SIGHUP, lambda number, _: sys.exit(128 + number))
    try:
        sandbox.open()
        warn(f"Rehearsing {stack} in the namespace {', '.join(sandbox.namespaces)} of {options.context}.")
        Run(sandbox, walker).play(results)
        session.say(as_text(results), {"stack": stack, "steps": [result.as_json() for result in results]})
    finally:
        try:
            sandbox.close()
        finally:
            if options.junit:
                write_junit(options.junit, stack, results)
    return exit_status(results)


def _read_series(options: RehearseOptions) -> list[Release]:
    for path in options.paths:
        if not is_chart(path):
            raise BadInput(f"{path}: is no chart, so it cannot be installed. Name a chart folder or a package.")
    releases = read_releases(options)
    check_one_stack(releases)
    for one, other in pairwise(releases):
        if one.identity == other.identity:
            raise BadInput(f"{one.path} and {other.path} are both {one.title}. Leave one out.")
    if len(releases) < 2:
        raise BadInput("One release has no upgrade to rehearse. Name those that your customers run too.")
    return releases


def _rendered(release: Release, customer: Customer) -> RenderedRelease:
    rendering = customer.render(release.path, read_source(release.path).version or release.version)
    hooks = [(found, hook) for found, hook in rendering.hooks if hook.stack == release.bundle.stack]
    return RenderedRelease(
        release.bundle,
        rendering,
        has_gate=any(hook.is_gate for _, hook in hooks),
        instance=next((hook.instance for _, hook in hooks if not hook.is_gate), None),
        finished=next((found.name for found, hook in hooks if hook.is_precheck), None),
        chart_version=release.chart_version,
    )
