"""Says in a refusal's first line what to do next."""

from preflight._report.commands import SEE_BELOW
from preflight._verdict.decide import Decision
from receipt._policy.route import Hop


def next_step(decision: Decision) -> str:
    """What to do next: the refusals' own steps, then the first hop of the route."""
    steps = list(dict.fromkeys(finding.step for finding in decision.refusals if finding.step))
    if len(steps) > 3:
        steps = [*steps[:2], "clear the other findings"]
    hops = decision.route
    if not hops:
        return " and ".join(steps) or SEE_BELOW
    hop = _first_hop(decision, hops[0])
    advice = f"{' and '.join(steps)}, then {hop}" if steps else f"{hop} first"
    if decision.refusals[0].code == "receipt-missing":
        advice += ", or adopt if the receipt was lost"
    return advice


def _first_hop(decision: Decision, hop: Hop) -> str:
    if not hop.is_exact:
        kind = decision.move.commands.kind_of_version
        return f"install the latest {kind + hop.name.removeprefix('release ') if kind else hop.name}"
    may_be_running = decision.move.baseline.highest is not None and hop.at_least <= decision.move.baseline.highest
    return f"apply {hop} again" if may_be_running else f"install {hop}"
