"""Verdicts on a move that is only supposed, for `check --from` and the tools."""

from dataclasses import replace

from preflight.decide import Decision, decide
from preflight.facts import Facts, Present
from preflight.move import ObservedMove
from preflight.request import Request
from preflight.rules.installed import receipt_missing
from receipt.bundle import Bundle
from receipt.model import Receipt, Task
from receipt.version import Version

_SOMETHING = Present("an existing installation")


def predict(request: Request, facts: Facts, *, gated: bool = True, recorded: bool = True) -> Decision:
    """What a cluster does with a supposed move. Its gate cannot know the version of a release from before receipts.

    A move back is judged by the policy all the same, since no advice may rest on a gate that is not there.
    """
    installed = facts.receipt.version if isinstance(facts.receipt, Receipt) else None
    if installed and installed >= request.target:
        return decide(request, facts)
    if installed and (not recorded or predates_receipts(request.bundle, installed)):
        decision = decide(request, replace(facts, receipt=None, present=_SOMETHING))
        decision = replace(decision, notes=(*decision.notes, f"{installed} writes no receipt."))
    else:
        decision = decide(request, facts)
    return decision if gated else without_gate(decision)


def without_gate(decision: Decision) -> Decision:
    """Nothing refuses a move to a chart that has no gate. A blocked release is still one to avoid."""
    highest = decision.move.baseline.highest
    if highest and highest > decision.move.target:
        return decision
    return replace(decision, findings=tuple(f for f in decision.findings if f.code == "version-blocked"))


def suppose(origin: Version | str, bundle: Bundle) -> Facts:
    """A cluster that runs a version and has finished its migrations, or a "fresh" or an "unrecorded" one."""
    if isinstance(origin, str):
        return Facts(present=_SOMETHING if origin == "unrecorded" else None, supposed=True)
    done = Task(state="complete")
    migrations = {m.id: done for m in bundle.migrations if m.enabled and m.introduced_in <= bundle.policy.rank(origin)}
    return Facts(Receipt(version=origin, migrations=migrations), supposed=True)


def foresee(request: Request, facts: Facts) -> Decision:
    """For one who knows what is installed: all that the policy asks, and a receipt too if there is none yet."""
    decision, bundle = decide(request, facts), request.bundle
    if not predates_receipts(bundle, decision.move.baseline.installed):
        return decision
    missing = receipt_missing(ObservedMove(request, suppose("unrecorded", bundle)))
    return replace(decision, findings=(*missing, *decision.findings))


def predates_receipts(bundle: Bundle, version: Version | None) -> bool:
    since = bundle.policy.receipts_since
    return bool(version and since and bundle.policy.rank(version) < since and not bundle.legacy_marker)
