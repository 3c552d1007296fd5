"""Which findings an operator has lifted."""

from preflight.move import Finding, Move
from receipt.codes import WAIVABLE, waiver_problem
from receipt.model import Waiver
from receipt.text import one_line


def apply(move: Move, findings: list[Finding]) -> tuple[list[Finding], list[Waiver], list[str]]:
    """The findings with the waived ones marked, the waivers that were used, and a note on each that was not."""
    receipt = move.receipt
    in_values = [waiver for waiver in move.question.settings.waivers if _is_for(waiver, move)]
    in_receipt = [waiver for waiver in receipt.waivers.values() if _is_for(waiver, move)]
    retried = [waiver for waiver in receipt.attempt.waivers if waiver.to == move.target] if receipt.attempt else []
    # Helm replays values, so a waiver there outlives its move.
    spent = [waiver for waiver in in_values if waiver.fingerprint in receipt.spent_waivers]
    usable = {
        _key(waiver): waiver
        for waiver in (*retried, *(waiver for waiver in in_values if waiver not in spent), *in_receipt)
        if waiver.code in WAIVABLE
    }

    marked, used = [], {}
    for finding in findings:
        waiver = usable.get(_key(finding)) if finding.severity != "warning" else None
        if waiver:
            finding = finding._replace(severity="waived", waiver=one_line(waiver.reason))
            used[_key(waiver)] = waiver
        marked.append(finding)

    used |= {key: waiver for key, waiver in usable.items() if _serves_the_writer(waiver, move)}

    idle = [] if move.stays else [waiver for waiver in (*in_values, *in_receipt) if _key(waiver) not in used]
    notes = [f"The waiver of {one_line(waiver.name)} lifts nothing. {_why_idle(waiver, spent)}" for waiver in idle]
    for key, problem in receipt.damaged.items():
        if key.startswith("waiver."):
            notes.append(f"A waiver in the receipt lifts nothing. {problem}")
    return marked, list(used.values()), notes


def _is_for(waiver: Waiver, move: Move) -> bool:
    """A waiver of receipt-stale may name the move that nobody saw, and then holds whichever move comes next."""
    return waiver.to == move.target or (waiver.code == "receipt-stale" and waiver.to == move.origin.unseen)


def _serves_the_writer(waiver: Waiver, move: Move) -> bool:
    """The writer is given no values' waivers. It finds them in the attempt."""
    if waiver.code == "release-mismatch":
        return any(member.name == waiver.subject for member in move.bundle.members)
    blocking = [m.id for m in move.bundle.migrations if m.blocking and m.runs_in(move.target)]
    return waiver.code == "migration-incomplete" and waiver.subject in blocking


def _key(entry: Waiver | Finding) -> tuple[str, str | None]:
    return entry.code, entry.subject


def _why_idle(waiver: Waiver, spent: list[Waiver]) -> str:
    if waiver in spent:
        return "It has served an earlier move. If it holds for this one too, give it a new reason."
    return waiver_problem(waiver.code, waiver.subject) or "No finding matches."
