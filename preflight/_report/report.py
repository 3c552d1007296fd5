"""Gives a decision as text for a customer."""

import os
from collections.abc import Iterator
from typing import TextIO

from preflight._report.commands import command
from preflight._verdict.decide import Decision
from preflight._verdict.move import Finding, Move
from receipt._policy.baseline import Baseline, Drifted, Fresh, Undetermined
from receipt._text import printable
from receipt.version import Version

EXIT_STATUS = {"allowed": 0, "refused": 1, "undecided": 3}

_IF_UNGATED = "If its chart has no gate, adopt its version in the upgrade after it."
_COLOURS = {"allowed": "1;32", "refused": "1;31", "refusal": "31", "undecided": "1;33", "warning": "33", "waived": "36"}


def wants_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def headline(decision: Decision) -> str:
    """One line that stands alone, since some tools show no more."""
    move = decision.move
    change = f"{move.bundle.stack} {move.commands.kind_of_version}{_start(decision)} -> {move.target}"
    if move.question.rollback:
        change = f"rolling back {change}"
    if decision.would_be:
        return f"ALLOWED: {change}, because the mode is {move.mode}. Under enforce: {headline(decision.would_be)}"
    if decision.verdict == "allowed":
        return f"ALLOWED: {change}."
    if decision.verdict == "undecided":
        cause = next(finding for finding in decision.findings if finding.severity == "undecided")
        return f"UNDECIDED: {change} {cause.summary}. Fix the problem below, then try again."
    from preflight._report.next_step import next_step

    advice = next_step(decision)
    return f"REFUSED: {change} {decision.refusals[0].summary}. {advice[:1].upper()}{advice[1:]}."


def _start(decision: Decision) -> str:
    baseline, target = decision.move.baseline, decision.move.target
    if decision.refusals and baseline.highest and starting_version(baseline) == target < baseline.highest:
        # The move leaves an open attempt, and it is the version of that attempt which stands in the way.
        return str(baseline.highest)
    unnamed: dict[type, str] = {Fresh: "(fresh install)", Undetermined: "(version unknown)"}
    return str(starting_version(baseline) or unnamed.get(type(baseline), "(no receipt)"))


def starting_version(baseline: Baseline) -> Version | None:
    """The version to name as the start. Where the marker contradicts the receipt, the rules judge from the marker."""
    if isinstance(baseline, Drifted) and baseline.violations:
        return baseline.lowest
    return baseline.installed or baseline.lowest


def as_text(decision: Decision, colour: bool = False, closing: bool = True) -> str:
    """`closing` adds the last lines, which hold only for a run that has changed nothing."""
    verdict, _, rest = printable(headline(decision)).partition(":")
    ending = _ending(decision)
    if closing and decision.verdict != "allowed":
        ending.append(_closing(decision.move))
    blocks = [
        f"{_paint(verdict, decision.verdict, colour)}:{rest}",
        "\n".join(_finding_lines(decision, colour)),
        printable("\n".join(_remedies(decision))),
        printable("\n".join(ending)),
    ]
    return "\n\n".join(block for block in blocks if block)


def _paint(text: str, style: str, colour: bool) -> str:
    return f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if colour else text


def _finding_lines(decision: Decision, colour: bool) -> Iterator[str]:
    width = max((len(finding.code) for finding in decision.findings), default=0)
    for finding in decision.findings:
        code = _paint(finding.code.ljust(width), finding.severity, colour)
        yield f"  {code}  {printable(_message(finding))}"


def _remedies(decision: Decision) -> Iterator[str]:
    """Findings that share a remedy share its lines."""
    codes_by_remedy: dict[str, list[str]] = {}
    for finding in decision.findings:
        route_says_it = finding.checkpoints and finding.code != "receipt-missing"
        if finding.remedy and finding.severity != "waived" and not route_says_it:
            codes_by_remedy.setdefault(finding.remedy, []).append(finding.code)
    for remedy, codes in codes_by_remedy.items():
        yield f"{', '.join(dict.fromkeys(codes))}:\n  " + remedy.replace("\n", "\n  ")


def _ending(decision: Decision) -> list[str]:
    move, hops = decision.move, (decision.would_be or decision).route
    lines = list(decision.notes)
    if move.facts.looked_for and not move.receipt.version:
        lines.append(f"Looked for workloads and volume claims with {'; '.join(move.facts.looked_for)}.")
    if move.facts.looked_for and isinstance(move.baseline, Fresh):
        from preflight._report.fresh import sought

        lines.append(f"Found none, and no {', no '.join(sought(move))}.")
    if move.facts.not_run:
        lines.append(f"Not run: {', '.join(move.facts.not_run)}.")
    if hops:
        lines.append("Route: " + " -> ".join(map(str, [_start(decision), *hops, move.target])))
    elif move.baseline.source == "legacy-marker" and any(finding.checkpoints for finding in decision.refusals):
        lines.append(f"The cluster shows several versions. State that of its data:{move.commands.adopt(move.target)}")
    if hops and move.baseline.source == "adoption":
        lines.append(f"Give the first of these upgrades the same adoption. {_IF_UNGATED}")
    if move.commands.app_of_chart and (decision.would_be or decision).verdict != "allowed":
        search = command("helm", "search", "repo", move.commands.app_of_chart, "--versions")
        lines.append(f"These are app versions, not chart versions. This lists the chart that has each:{search}")
        lines.append("If your values set the image's tag, change that too.")
    return lines


def _closing(move: Move) -> str:
    if not move.question.rollback:
        return "No workload was changed. Do not roll back."
    from preflight._rules.rollback import how_to_leave_pending_rollback

    return f"No workload was changed. {how_to_leave_pending_rollback(move)}"


def with_url(finding: Finding) -> str:
    return f"{finding.message} See {finding.url}" if finding.url else finding.message


def _message(finding: Finding) -> str:
    message = with_url(finding)
    if finding.severity == "waived":
        return f"Waived ({finding.waiver}): {message}"
    return message if finding.severity == "refusal" else f"{finding.severity.title()}: {message}"
