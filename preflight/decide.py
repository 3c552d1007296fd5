"""From a question and the facts to a verdict. Pure: the time is part of the question."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from preflight import waivers
from preflight.facts import UNRECORDED, Facts, suppose
from preflight.move import Finding, Move, Question, Rule
from preflight.routes import way_up
from preflight.rules import component, installed, live, lock, migration, stack, versions
from receipt.bundle import Bundle
from receipt.checkpoints import Hop
from receipt.model import Waiver
from receipt.version import Version

Verdict = Literal["allowed", "refused", "undecided"]

_ORIGIN: tuple[Rule, ...] = (installed.receipt_stale, installed.adoption_mismatch, installed.receipt_missing)
_UPWARD: tuple[Rule, ...] = (versions.barriers, versions.lines_in_order, versions.stops, migration.migrations)
_DOWNWARD: tuple[Rule, ...] = (versions.downgrade, versions.irreversible)
_LIVE: tuple[Rule, ...] = (component.components, live.requirements, live.health, live.windows)
_UPGRADE = (
    installed.unreadable,
    *_ORIGIN,
    *_UPWARD,
    *_DOWNWARD,
    versions.blocked,
    stack.members,
    *_LIVE,
    lock.lock,
    installed.receipt_warnings,
)
# A refusal leaves Helm in pending-rollback, so a rollback meets only the rules that guard the data.
_ANY_ROLLBACK: tuple[Rule, ...] = (installed.unreadable, versions.refused_revision, lock.lock)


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
        if "refusal" in severities:
            return "refused"
        if "undecided" in severities:
            return "undecided"
        return "allowed"

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "refusal"]

    @property
    def blocking(self) -> set[str]:
        """The codes that stand in the way."""
        return {finding.code for finding in self.findings if finding.severity in ("refusal", "undecided")}

    @property
    def route(self) -> tuple[Hop, ...]:
        return tuple(self.hops())

    def hops(self) -> Iterator[Hop]:
        """The route, worked out only as far as it is read."""
        return way_up(self.move, self.refusals)


def decide(question: Question, facts: Facts) -> Decision:
    move = Move(question, facts)
    findings = [finding for rule in _rules_for(move) for finding in rule(move)]
    findings, used, notes = waivers.apply(move, findings)
    if any(finding.voids_route and finding.severity == "refusal" for finding in findings):
        findings = [finding for finding in findings if not finding.checkpoints]
    adoption = question.settings.adoption
    if adoption and move.origin.unrecorded:
        notes.append(
            f"The adoption in values is for the move to {adoption.to}, so it does not apply. "
            "Correct its `to`, or remove it if nothing is installed."
        )
    return Decision(move, tuple(findings), tuple(used), tuple(notes))


def _rules_for(move: Move) -> tuple[Rule, ...]:
    if not move.question.rollback:
        return _UPGRADE
    if move.returns_to_marker:
        # It changes no workload's version, but a hook of the failed upgrade may have changed the data.
        return (*_ANY_ROLLBACK, versions.irreversible)
    # A rollback to above everything that may be running is an upgrade under another name.
    goes_up = move.origin.highest is not None and move.target > move.origin.highest
    upward = _UPWARD if goes_up else ()
    if move.question.marker is not None or move.marker:
        return (*_ANY_ROLLBACK, *_ORIGIN, *_DOWNWARD, *upward, stack.blocking_migrations)
    # These are the hooks of a chart from before markers, with nothing to show what is running.
    if _answers_a_refused_upgrade(move):
        return (*_ANY_ROLLBACK, *_DOWNWARD)
    return (*_ANY_ROLLBACK, *_DOWNWARD, *upward)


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


def foresee(question: Question, facts: Facts) -> Decision:
    """For one who knows what is installed: all that the policy asks, and a receipt too if there is none yet."""
    decision, bundle = decide(question, facts), question.bundle
    if not predates_receipts(bundle, decision.move.origin.installed):
        return decision
    missing = installed.receipt_missing(Move(question, suppose(UNRECORDED, bundle)))
    return replace(decision, findings=(*missing, *decision.findings))


def predates_receipts(bundle: Bundle, version: Version | None) -> bool:
    since = bundle.policy.receipts_since
    return bool(version and since and bundle.policy.rank(version) < since and not bundle.legacy_marker)
