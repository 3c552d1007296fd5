"""From a question and the facts to a verdict. Pure: the time is part of the question."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from preflight import live_rules, rules, waivers
from preflight.checkpoints import Hop
from preflight.facts import UNRECORDED, Facts, suppose
from preflight.move import Finding, Move, Question, Rule
from preflight.routes import way_up
from receipt.model import Waiver

Verdict = Literal["allowed", "refused", "undecided"]

_UPWARD: tuple[Rule, ...] = (rules.lines_in_order, rules.stops, rules.migrations)
_DOWNWARD: tuple[Rule, ...] = (rules.downgrade, rules.irreversible)
_UPGRADE: tuple[Rule, ...] = (
    rules.unreadable,
    rules.receipt_missing,
    *_UPWARD,
    *_DOWNWARD,
    rules.blocked,
    live_rules.components,
    live_rules.requirements,
    live_rules.health,
    live_rules.windows,
    rules.receipt_warnings,
)
# A refusal leaves Helm in pending-rollback, so a rollback meets only the rules that guard the data.
_ROLLBACK: tuple[Rule, ...] = (rules.unreadable, rules.refused_revision, *_DOWNWARD)


@dataclass(frozen=True)
class Decision:
    move: Move
    findings: tuple[Finding, ...]
    # The waivers that lifted a finding.
    waivers: tuple[Waiver, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        severities = {finding.severity for finding in self.findings}
        return "refused" if "refusal" in severities else "undecided" if "undecided" in severities else "allowed"

    @property
    def blocking(self) -> set[str]:
        """The codes that stand in the way."""
        return {finding.code for finding in self.findings if finding.severity in ("refusal", "undecided")}

    @property
    def route(self) -> tuple[Hop, ...]:
        return tuple(self.hops())

    def hops(self) -> Iterator[Hop]:
        """The route, worked out only as far as it is read."""
        return way_up(self.move, [finding for finding in self.findings if finding.severity == "refusal"])


def decide(question: Question, facts: Facts) -> Decision:
    move = Move(question, facts)
    findings = [finding for rule in _rules_for(move) for finding in rule(move)]
    findings, used, notes = waivers.apply(move, findings)
    if any(finding.code == "revision-refused" and finding.severity == "refusal" for finding in findings):
        # Nobody meant to go there, so a route to it would mislead.
        findings = [finding for finding in findings if not finding.checkpoints]
    adoption = question.settings.adoption
    if adoption and move.origin.unrecorded:
        notes.append(
            f"The adoption in values is for the move to {adoption.to}, so it does not apply. "
            "Correct its `to`, or remove it if nothing is installed."
        )
    return Decision(move, tuple(findings), tuple(used), tuple(notes))


def foresee(question: Question, facts: Facts) -> Decision:
    """For supposed facts, with what a real cluster adds: a release from before receipts has none."""
    decision, bundle = decide(question, facts), question.bundle
    installed, since = decision.move.origin.installed, bundle.policy.receipts_since
    if not (installed and since and installed < since) or bundle.legacy_marker:
        return decision
    missing = rules.receipt_missing(Move(question, suppose(UNRECORDED, bundle)))
    return replace(decision, findings=(*missing, *decision.findings))


def _rules_for(move: Move) -> tuple[Rule, ...]:
    if not move.question.rollback:
        return _UPGRADE
    highest = move.origin.highest
    # A rollback to above everything that may be running is an upgrade under another name.
    if highest and move.target > highest and not _answers_a_refused_upgrade(move):
        return _ROLLBACK + _UPWARD
    return _ROLLBACK


def _answers_a_refused_upgrade(move: Move) -> bool:
    """Whether this looks like Helm's own rollback, after a refusal, to a release that came in with --no-hooks."""
    receipt, refusal = move.receipt, move.receipt.refusal
    if not refusal or refusal.rollback or refusal.to == move.target:
        return False
    if receipt.history and receipt.history[-1].at > refusal.at:
        return False
    # The history is bounded, so a migration that was undone must speak for itself.
    undone = any(entry.undone and entry.introduced_in <= move.target for entry in receipt.declared.values())
    return not undone and all(event.version != move.target for event in receipt.history)
