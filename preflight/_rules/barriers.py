"""Words the finding for a barrier, which may be the stack's or a component's."""

from preflight._report.route import way_up
from preflight._verdict.move import Finding, Move
from receipt.bundle import Barrier


def barrier_finding(move: Move, barrier: Barrier, subject: str, software: str) -> Finding:
    because = f": it {barrier.reason.rstrip('.')}" if barrier.reason else ""
    work = "Do the manual work that the vendor describes" + (f" at {barrier.url}" if barrier.url else "")
    waive = f"Once it is done, waive this:{move.commands.waive('barrier-crossed', move.target, subject)}"
    return Finding(
        "barrier-crossed",
        "refusal",
        f"{software} needs manual work before {barrier.name} or later{because}.",
        f"{_nearer_goal(move)}{work}\n{waive}",
        subject,
        f"needs manual work to take {software} to {barrier.name}",
        "follow the vendor's steps",
        voids_route=True,
        url=barrier.url,
    )


def _nearer_goal(move: Move) -> str:
    """Names the route's first hop. A barrier hides the route, and nobody should learn of it after the manual work."""
    skipping = move.violations("major-skipped", "minor-skipped", "stop-skipped", "migration-skipped")
    if not (hop := next(way_up(move, [point for found in skipping for point in found.checkpoints]), None)):
        return ""
    return f"This move also {skipping[0].summary}. Before any manual work, try an upgrade to {hop}.\n"
