"""A fleet's rows in four forms. Names and messages are other people's text, and no form lets them act."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from preflight import json_report
from preflight.decide import Decision
from preflight.report import EXIT_STATUS, with_url
from receipt.codec import as_data
from receipt.marker import Marker
from receipt.safety.baseline import Baseline
from receipt.safety.move import Finding
from receipt.text import one_line, printable, table
from stack_tools.fleet.installation import Installation, Skipped

_HEADINGS = ["Source", "Installed", "Findings", "In the way"]
# Where a spreadsheet would see a formula. In many countries it also starts a cell after a semicolon.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@])')


class Row(NamedTuple):
    """What is kept of a decision. The receipt and the facts are let go, since there may be many thousands."""

    source: str
    verdict: str
    installed: str
    # The hops before the target. Empty if there are none.
    route: str
    findings: str
    # What stands in the way, apart from what the route clears, and a mode other than `enforce`.
    obstacles: str
    # The gate's own report, with the installation's names.
    report: dict[str, Any]


def row_of(found: Installation, decision: Decision) -> Row:
    names = {"source": found.where, "context": found.context, "namespace": found.namespace, "instance": found.instance}
    beside_route = [one for one in decision.obstacles if not one.ranges or one.code == "receipt-missing"]
    marker, receipt = decision.move.facts.marker, decision.move.receipt
    mode = marker.mode if isinstance(marker, Marker) else receipt.mode or "enforce"
    remarks = [] if mode == "enforce" else [f"The mode is {mode}."]
    remarks += [f"The mode warn let through {', '.join(map(str, receipt.passed))}."] if receipt.passed else []
    dead_end = ["There is no route, since every release of one hop is blocked."] if decision.closed_hop else []
    return Row(
        source=found.where,
        verdict=decision.verdict,
        installed=_installed(decision.move.baseline),
        route=" -> ".join(map(str, decision.route)),
        findings=", ".join(dict.fromkeys(map(_label, decision.findings))),
        obstacles=" ".join([*dead_end, *map(with_url, beside_route), *remarks]),
        report=names
        | json_report.as_json(decision)
        | ({"mode": mode, "passed": [*map(as_data, receipt.passed)]} if remarks else {}),
    )


def _installed(baseline: Baseline) -> str:
    if baseline.lowest == baseline.highest:
        return str(baseline.lowest or "unknown")
    return f"{baseline.lowest or 'unknown'} to {baseline.highest}"


def _label(finding: Finding) -> str:
    return f"{finding.code} ({finding.severity})" if finding.severity in ("warning", "waived") else finding.code


@dataclass
class Survey:
    stack: str
    target: str
    rows: list[Row] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    is_app_version: bool = False

    def add(self, entry: Row | Skipped) -> None:
        if isinstance(entry, Row):
            self.rows.append(entry)
        else:
            self.skipped.append(entry)

    @property
    def counts(self) -> dict[str, int]:
        return {verdict: sum(row.verdict == verdict for row in self.rows) for verdict in EXIT_STATUS}


def tally(survey: Survey) -> str:
    return ", ".join(f"{count} {verdict}" for verdict, count in survey.counts.items() if count)


def _as_text(survey: Survey) -> str:
    blocks = [_title(survey)]
    for heading, rows in _groups(survey):
        cells = [[_line(cell) for cell in _cells(row)] for row in rows]
        blocks.append("\n".join([heading, *table(cells, "  ")]))
    blocks.append("\n".join(map(_line, _remarks(survey))))
    return "\n\n".join(filter(None, blocks))


def _as_markdown(survey: Survey) -> str:
    blocks = [f"## {_title(survey)}"]
    for heading, rows in _groups(survey):
        cells = [_HEADINGS, ["---"] * len(_HEADINGS), *([_code(cell) for cell in _cells(row)] for row in rows)]
        blocks += [f"### {heading}", "\n".join(f"| {' | '.join(line)} |" for line in cells)]
    blocks.append("\n".join(f"- {_code(remark)}" for remark in _remarks(survey)))
    return "\n\n".join(filter(None, blocks))


def _as_csv(survey: Survey) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["source", "verdict", "installed", "target", "route", "findings", "inTheWay", "notRun", "notes"])
    for row in survey.rows:
        cells = [row.source, row.verdict, row.installed, survey.target, row.route, row.findings, row.obstacles]
        cells += [", ".join(row.report["notRun"]), " ".join(row.report["notes"])]
        writer.writerow(_FORMULA.sub(r"\1'", _line(cell)) for cell in cells)
    return text.getvalue().removesuffix("\n")


def _as_json(survey: Survey) -> str:
    content = {
        "stack": survey.stack,
        "target": survey.target,
        "counts": survey.counts,
        "installations": [row.report for row in survey.rows],
        "skipped": [entry._asdict() for entry in survey.skipped],
    }
    return json.dumps(content, indent=2)


FORMS: dict[str, Callable[[Survey], str]] = {
    "text": _as_text,
    "markdown": _as_markdown,
    "csv": _as_csv,
    "json": _as_json,
}


def _title(survey: Survey) -> str:
    return f"{survey.stack} {'app version ' if survey.is_app_version else ''}{survey.target}: {tally(survey)}."


def _groups(survey: Survey) -> Iterator[tuple[str, list[Row]]]:
    """Groups the rows by verdict and then by route, the shortest first."""
    groups: dict[tuple[int, int, str], list[Row]] = {}
    for row in survey.rows:
        groups.setdefault((EXIT_STATUS[row.verdict], len(row.report["route"]), row.route), []).append(row)
    for (_, _, route), rows in sorted(groups.items()):
        way = f", route {route} -> {survey.target}" if route else ""
        yield f"{rows[0].verdict.upper()}{way} ({len(rows)})", rows


def _cells(row: Row) -> list[str]:
    return [row.source, row.installed, row.findings, row.obstacles]


def _remarks(survey: Survey) -> Iterator[str]:
    """The notes below the table. What many rows share is said once."""
    notes: Counter[str] = Counter()
    for row in survey.rows:
        notes.update(row.report["notes"])
        if not_run := row.report["notRun"]:
            notes[f"Not run: {', '.join(not_run)}."] += 1
    for note, count in notes.items():
        yield f"For {count} of {len(survey.rows)}: {note}"
    for reason, count in Counter(entry.reason for entry in survey.skipped).items():
        yield f"Skipped {count}: {reason}."
    if any(row.verdict != "allowed" for row in survey.rows):
        yield "-o json gives every finding with its remedy."


def _line(text: str) -> str:
    return printable(one_line(text))


def _code(text: str) -> str:
    """The text as a code span, where nothing is a link, a tag or a mention. What could end the span is escaped."""
    spelled = _line(text).replace("`", r"\x60").replace("|", r"\x7c")
    return f"`{spelled}`" if spelled else ""
