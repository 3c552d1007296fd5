"""Gives the facts where there is a receipt and no cluster."""

from dataclasses import replace

from preflight._verdict.facts import Facts, Question
from receipt._state.marker import Marker
from receipt.errors import Unreadable
from receipt.model import Receipt


def without_cluster(question: Question, where: str, receipt: Receipt | None) -> Facts:
    facts = Facts(receipt, not_run=question.bundle.needs_cluster)
    if (receipt and receipt.version) or question.adoption:
        return facts
    if receipt and receipt.attempt:
        return replace(facts, footprint="what the open attempt may have left")
    if receipt and receipt.refusal and "(no receipt) ->" in receipt.refusal.summary:
        marker = Marker(receipt.refusal.applied) if receipt.refusal.applied else None
        return replace(facts, footprint="an installation when the gate last ran", applied=marker)
    error = Unreadable(
        f"{where} records no version, and there is no cluster in which to look for an installation.",
        "Say what is there with --from VERSION, --from fresh or --from unrecorded, in place of --receipt.",
    )
    return replace(facts, footprint=error)
