"""Gives a decision as JSON, which schemas/report.schema.json describes."""

from typing import Any

from preflight._report.report import headline, starting_version
from preflight._verdict.decide import Decision
from preflight._verdict.move import Finding
from receipt._about import VERSION
from receipt._policy.route import Hop
from receipt._state.codec import plain


def as_json(decision: Decision) -> dict[str, Any]:
    move = decision.move
    return {
        "verdict": decision.verdict,
        "stack": move.bundle.stack,
        "installed": plain(starting_version(move.baseline)),
        "target": str(move.target),
        "summary": headline(decision),
        "origin": move.baseline.source,
        "findings": [_finding_as_json(finding) for finding in decision.findings],
        "route": [_hop_as_json(hop) for hop in decision.route],
        "lookedFor": list(move.facts.looked_for),
        "notRun": list(move.facts.not_run),
        "notes": list(decision.notes),
        "programVersion": VERSION,
    } | ({"wouldBe": decision.would_be.verdict} if decision.would_be else {})


def _finding_as_json(finding: Finding) -> dict[str, Any]:
    always = {key: getattr(finding, key) for key in ("code", "severity", "subject", "message", "remedy")}
    if_set = {key: getattr(finding, key) for key in ("waiver", "url") if getattr(finding, key)}
    return always | if_set


def _hop_as_json(hop: Hop) -> dict[str, Any]:
    always = {"atLeast": hop.at_least, "below": hop.below, "except": hop.excepted, "reason": hop.reason}
    ranges = tuple({"atLeast": entry.version, "below": entry.end} for entry in hop.blocked_ranges)
    return dict(plain(always | ({"exceptRanges": ranges} if ranges else {})))
