"""Verdicts on a move that is only supposed, for `check --from` and CI."""

from dataclasses import replace

from preflight._rules.adoption import receipt_missing
from preflight._verdict.decide import Decision, decide
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import Move
from receipt.bundle import Bundle
from receipt.model import Receipt, Task
from receipt.version import Version


def predict(question: Question, facts: Facts, *, gated: bool = True, recorded: bool = True) -> Decision:
    """What a cluster does with a supposed move. Its gate cannot know the version of a release from before receipts.

    A move back is judged by the policy all the same, since no advice may rest on a gate that is not there.
    """
    installed = facts.receipt.version if isinstance(facts.receipt, Receipt) else None
    if installed and installed >= question.target:
        return decide(question, facts)
    if installed and (not recorded or predates_receipts(question.bundle, installed)):
        decision = decide(question, replace(facts, receipt=None, footprint=_SOMETHING))
        decision = replace(decision, notes=(*decision.notes, f"{installed} writes no receipt."))
    else:
        decision = decide(question, facts)
    return decision if gated else without_gate(decision)


def without_gate(decision: Decision) -> Decision:
    """Nothing refuses a move to a chart that has no gate. A blocked release is still one to avoid."""
    highest = decision.move.baseline.highest
    if highest and highest > decision.move.target:
        return decision
    return replace(decision, findings=tuple(f for f in decision.findings if f.code == "version-blocked"))


# As `--from` takes them.
FRESH = "fresh"
UNRECORDED = "unrecorded"
_SOMETHING = "an existing installation"


def suppose(origin: Version | str, bundle: Bundle) -> Facts:
    """A cluster that runs a version and has finished its migrations, or a FRESH or an UNRECORDED one."""
    if isinstance(origin, str):
        return Facts(footprint=_SOMETHING if origin == UNRECORDED else None, supposed=True)
    done = Task(state="complete")
    migrations = {m.id: done for m in bundle.migrations if m.enabled and m.introduced_in <= bundle.policy.rank(origin)}
    return Facts(Receipt(version=origin, migrations=migrations), supposed=True)


def foresee(question: Question, facts: Facts) -> Decision:
    """For one who knows what is installed: all that the policy asks, and a receipt too if there is none yet."""
    decision, bundle = decide(question, facts), question.bundle
    if not predates_receipts(bundle, decision.move.baseline.installed):
        return decision
    missing = receipt_missing(Move(question, suppose(UNRECORDED, bundle)))
    return replace(decision, findings=(*missing, *decision.findings))


def predates_receipts(bundle: Bundle, version: Version | None) -> bool:
    since = bundle.policy.receipts_since
    return bool(version and since and bundle.policy.rank(version) < since and not bundle.legacy_marker)
