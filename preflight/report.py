"""A decision, as text for a customer and as JSON for a program."""

import os
from typing import Any, TextIO

from preflight.decide import Decision
from preflight.move import Finding
from preflight.origin import Origin
from receipt.checkpoints import Hop
from receipt.codec import plain
from receipt.text import printable
from receipt.version import Version

EXIT_STATUS = {"allowed": 0, "refused": 1, "undecided": 3}

_COLOURS = {"allowed": "1;32", "refused": "1;31", "refusal": "31", "undecided": "1;33", "warning": "33", "waived": "36"}


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def headline(decision: Decision) -> str:
    """One line that stands alone, since some tools show no more."""
    move, verdict = decision.move, decision.verdict
    change = (
        f"{'rolling back ' if move.question.rollback else ''}{move.bundle.stack} {_start(decision)} -> {move.target}"
    )
    causes = [f for f in decision.findings if f.severity == ("refusal" if verdict == "refused" else "undecided")]
    if not causes:
        return f"ALLOWED: {change}."
    if verdict == "undecided":
        return f"UNDECIDED: {change} {causes[0].summary}. Mend the cause below, then try again."
    steps = list(dict.fromkeys(finding.step for finding in causes if finding.step))
    steps = [*steps[:2], "clear the other findings"] if len(steps) > 3 else steps
    advice = " and ".join(steps)
    if hops := decision.route:
        advice = (
            f"{advice}, then {_first_hop(decision, hops[0])}" if steps else f"{_first_hop(decision, hops[0])} first"
        )
    if causes[0].code == "receipt-missing" and hops:
        advice += ", or adopt if the receipt was lost"
    return f"{verdict.upper()}: {change} {causes[0].summary}. {advice[:1].upper()}{advice[1:]}."


def _first_hop(decision: Decision, hop: Hop) -> str:
    if not hop.is_exact:
        return f"install the latest {hop.name}"
    may_be_running = decision.move.origin.highest is not None and hop.at_least <= decision.move.origin.highest
    return f"apply {hop} again" if may_be_running else f"install {hop}"


def _start(decision: Decision) -> str:
    origin = decision.move.origin
    unnamed = {"fresh": "(fresh install)", "unknown": "(version unknown)"}.get(origin.source, "(no receipt)")
    return str(_installed(origin) or unnamed)


def _installed(origin: Origin) -> Version | None:
    """Where the marker contradicts the receipt, the rules judge from the marker."""
    return origin.lowest if origin.objection else origin.installed or origin.lowest


def as_text(decision: Decision, colour: bool = False, closing: bool = True) -> str:
    """`closing` adds the last lines, which hold only for a run that has changed nothing."""

    def paint(text: str, style: str) -> str:
        return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if colour else text

    move, verdict = decision.move, decision.verdict
    word, _, rest = printable(headline(decision)).partition(":")
    width = max((len(finding.code) for finding in decision.findings), default=0)
    found = [
        f"  {paint(finding.code.ljust(width), finding.severity)}  {printable(_message(finding))}"
        for finding in decision.findings
    ]

    # Findings that share a remedy share its lines.
    remedies: dict[str, dict[str, None]] = {}
    for finding in decision.findings:
        if (
            finding.remedy
            and finding.severity != "waived"
            and (finding.code == "receipt-missing" or not finding.checkpoints)
        ):
            remedies.setdefault(finding.remedy, {})[finding.code] = None
    advice = [f"{', '.join(codes)}:\n  " + remedy.replace("\n", "\n  ") for remedy, codes in remedies.items()]

    ending = list(decision.notes)
    if move.facts.looked_for and not move.receipt.version:
        ending.append(f"Looked for workloads and volume claims with {'; '.join(move.facts.looked_for)}.")
    if move.facts.not_run:
        ending.append(f"Not run: {', '.join(move.facts.not_run)}.")
    if hops := decision.route:
        ending.append("Route: " + " -> ".join(map(str, [_start(decision), *hops, move.target])))
        if move.origin.source == "adoption":
            ending.append("Give the first of these upgrades the same adoption.")
    if closing and verdict != "allowed":
        ending.append(_closing(decision))
    blocks = [
        f"{paint(word, verdict)}:{rest}",
        "\n".join(found),
        *map(printable, ["\n".join(advice), "\n".join(ending)]),
    ]
    return "\n\n".join(filter(None, blocks))


def _closing(decision: Decision) -> str:
    move = decision.move
    if not move.question.rollback:
        return "No workload was changed. Do not roll back."
    # With an attempt open, a rollback to either end could deploy a release that is not running.
    certain = move.origin.lowest == move.origin.highest
    running = move.origin.unseen or move.origin.installed
    return f"No workload was changed. {move.place.leave_pending_rollback(running if certain else None)}"


def _message(finding: Finding) -> str:
    message = f"{finding.message} See {finding.url}" if finding.url else finding.message
    if finding.severity == "waived":
        return f"Waived ({finding.waiver}): {message}"
    return message if finding.severity == "refusal" else f"{finding.severity.title()}: {message}"


def as_json(decision: Decision) -> dict[str, Any]:
    move = decision.move
    return {
        "verdict": decision.verdict,
        "stack": move.bundle.stack,
        "installed": plain(_installed(move.origin)),
        "target": str(move.target),
        "summary": headline(decision),
        "origin": move.origin.source,
        "findings": [
            {"code": f.code, "severity": f.severity, "subject": f.subject, "message": f.message, "remedy": f.remedy}
            | {key: value for key, value in (("waiver", f.waiver), ("url", f.url)) if value}
            for f in decision.findings
        ],
        "route": [
            {"atLeast": str(hop.at_least), "below": str(hop.below), "except": plain(hop.excepted), "reason": hop.reason}
            for hop in decision.route
        ],
        "lookedFor": list(move.facts.looked_for),
        "notRun": list(move.facts.not_run),
        "notes": list(decision.notes),
    }
