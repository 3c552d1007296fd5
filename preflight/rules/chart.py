"""The rule on the chart's own version, in a chart that is judged by its app's."""

from collections.abc import Iterator
from dataclasses import replace

from preflight.move import ObservedMove, Rules
from receipt.bundle import Bundle
from receipt.errors import Unreadable
from receipt.policy import Barrier
from receipt.safety.move import Finding
from receipt.safety.rules import barrier_finding
from receipt.text import because
from receipt.version import Version


def crossed_chart_barriers(bundle: Bundle, installed: Version | None) -> list[Barrier]:
    """The barriers between an installed chart and the bundle's. A chart of unknown version may be below them all."""
    target = bundle.chart_version
    reached = (one for one in bundle.chart_barriers if one.enabled and target and target.reaches(one.version))
    return [barrier for barrier in reached if not (installed and installed.reaches(barrier.version))]


def chart_barriers(move: ObservedMove) -> Iterator[Finding]:
    """Refuses a move across a barrier of the chart, even if the app version stays."""
    shown, bundle = move.facts.chart_versions, move.bundle
    if shown is None or not (bundle.chart_barriers and move.baseline.has_run):
        return
    installed = None if isinstance(shown, Unreadable) else min(shown, default=None)
    needed = [replace(one, enabled=move.data_needs(one, move.target.successor)) for one in bundle.chart_barriers]
    for barrier in crossed_chart_barriers(replace(bundle, chart_barriers=tuple(needed)), installed):
        finding = barrier_finding(move, barrier, f"chart-{barrier.name}", "its chart")
        work = f"needs manual work before {barrier.name}{because(barrier.reason)}."
        if installed:
            yield finding._replace(message=f"The chart goes from {installed} to {bundle.chart_version}, and {work}")
        elif isinstance(shown, Unreadable):
            message = f"The chart {work} The installed chart's version could not be read: {shown}"
            yield finding._replace(severity="undecided", message=message, remedy=f"{shown.remedy}\n{finding.remedy}")
        else:
            remedy = f"If the installed chart is {barrier.name} or later, only the waiver is needed.\n{finding.remedy}"
            yield finding._replace(message=f"Nothing shows which chart is installed. The chart {work}", remedy=remedy)


RULES: Rules = (chart_barriers,)
