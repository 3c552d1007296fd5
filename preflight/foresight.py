"""Verdicts on a move that is only supposed, for `check --from` and CI."""

from dataclasses import replace

from preflight.decide import Decision, decide, predates_receipts
from preflight.facts import UNRECORDED, Facts, suppose
from preflight.move import Question
from receipt.model import Receipt


def predict(question: Question, facts: Facts, *, gated: bool = True, recorded: bool = True) -> Decision:
    """What a cluster does with a supposed move. Its gate cannot know the version of a release from before receipts.

    A move back is judged by the policy all the same, since no advice may rest on a gate that is not there.
    """
    installed = facts.receipt.version if isinstance(facts.receipt, Receipt) else None
    if installed and installed >= question.target:
        return decide(question, facts)
    if installed and (not recorded or predates_receipts(question.bundle, installed)):
        decision = decide(question, replace(suppose(UNRECORDED, question.bundle), not_run=facts.not_run))
        decision = replace(decision, notes=(*decision.notes, f"{installed} writes no receipt."))
    else:
        decision = decide(question, facts)
    return decision if gated else without_gate(decision)


def without_gate(decision: Decision) -> Decision:
    """Nothing refuses a move to a chart that has no gate. A blocked release is still one to avoid."""
    highest = decision.move.origin.highest
    if highest and highest > decision.move.target:
        return decision
    return replace(decision, findings=tuple(f for f in decision.findings if f.code == "version-blocked"))
