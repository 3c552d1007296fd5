"""Verdicts on a move that is only supposed, for `check --from`, CI and the upgrader's plan."""

from dataclasses import replace

from preflight.decide import Decision, decide
from preflight.facts import UNRECORDED, Facts, suppose
from preflight.move import Move, Question
from preflight.rules.installed import receipt_missing
from receipt.bundle import Bundle
from receipt.model import Receipt
from receipt.version import Version


def foresee(question: Question, facts: Facts) -> Decision:
    """For one who knows what is installed: all that the policy asks, and a receipt too if there is none yet."""
    decision, bundle = decide(question, facts), question.bundle
    if not _predates_receipts(bundle, decision.move.origin.installed):
        return decision
    missing = receipt_missing(Move(question, suppose(UNRECORDED, bundle)))
    return replace(decision, findings=(*missing, *decision.findings))


def predict(question: Question, facts: Facts, *, gated: bool = True, recorded: bool = True) -> Decision:
    """What a cluster does with a supposed move. Its gate cannot know the version of a release from before receipts.

    A move back is judged by the policy all the same, since no advice may rest on a gate that is not there.
    """
    installed = facts.receipt.version if isinstance(facts.receipt, Receipt) else None
    if installed and installed >= question.target:
        return decide(question, facts)
    if installed and (not recorded or _predates_receipts(question.bundle, installed)):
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


def _predates_receipts(bundle: Bundle, installed: Version | None) -> bool:
    since = bundle.policy.receipts_since
    return bool(installed and since and bundle.policy.rank(installed) < since and not bundle.legacy_marker)
