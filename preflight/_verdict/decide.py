"""Chooses the rules for a move, runs them, and gives the verdict. It is pure: the time is part of the question."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from preflight._rules import installed, migrations, versions
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import Finding, Move, Rule
from receipt.model import Waiver

if TYPE_CHECKING:
    from receipt._policy.route import Hop

Verdict = Literal["allowed", "refused", "undecided"]

_UPWARD: tuple[Rule, ...] = (versions.barriers, versions.lines_in_order, versions.stops, migrations.migrations)


@dataclass(frozen=True)
class Decision:
    move: Move
    findings: tuple[Finding, ...]
    # The waivers that lifted a finding.
    waivers: tuple[Waiver, ...] = ()
    notes: tuple[str, ...] = ()
    # The decision that the mode `enforce` would have made, if another mode has let the move through.
    would_be: "Decision | None" = None

    @property
    def verdict(self) -> Verdict:
        if self.refusals:
            return "refused"
        return "undecided" if self.blocking else "allowed"

    @property
    def refusals(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "refusal"]

    @property
    def obstacles(self) -> list[Finding]:
        """The findings that stand in the way."""
        return [finding for finding in self.findings if finding.severity in ("refusal", "undecided")]

    @property
    def blocking(self) -> set[str]:
        return {finding.code for finding in self.obstacles}

    @cached_property
    def route(self) -> tuple["Hop", ...]:
        return tuple(self.hops())

    def hops(self) -> Iterator["Hop"]:
        """The route, worked out only as far as it is read."""
        skipped = [point for finding in self.refusals for point in finding.checkpoints]
        if skipped and not any(finding.voids_route for finding in self.refusals):
            from preflight._report.route import way_up

            yield from way_up(self.move, skipped)


def decide(question: Question, facts: Facts) -> Decision:
    move = Move(question, facts)
    rules = _rules_for_rollback(move) if question.rollback else _rules_for_upgrade(move)
    findings = [finding for rule in rules for finding in rule(move)]
    used: list[Waiver] = []
    notes: list[str] = []
    receipt = move.receipt
    if question.settings.waivers or receipt.waivers or receipt.attempt or receipt.damaged:
        from preflight._verdict.waivers import apply_waivers

        findings, used, notes = apply_waivers(move, findings)
    if move.mode == "enforce" and any(one.voids_route and one.severity == "refusal" for one in findings):
        findings = [finding for finding in findings if not finding.checkpoints]
    notes += installed.idle_adoption(move)
    notes += versions.beyond_lines(move)
    return in_mode(Decision(move, tuple(findings), tuple(used), tuple(notes)))


def in_mode(decision: Decision) -> Decision:
    """Turns all that stands in the way into warnings, unless the mode is `enforce`."""
    if decision.move.mode == "enforce" or not decision.blocking:
        return decision
    warnings = [one if one.severity == "waived" else one._replace(severity="warning") for one in decision.findings]
    return replace(decision, findings=tuple(warnings), would_be=decision)


def _rules_for_upgrade(move: Move) -> Iterator[Rule]:
    """A rule that few bundles need is imported only for those."""
    yield from (*_unreadable(move), installed.untrusted, *_UPWARD, *_downward(move))
    if move.bundle.policy.blocked:
        from preflight._rules.blocked import blocked, running_blocked

        yield from (blocked, running_blocked)
    if move.bundle.members:
        from preflight._rules.stack import members

        yield members
    if move.bundle.components:
        from preflight._rules.components import components

        yield components
    if move.bundle.requires or move.bundle.health or move.question.settings.windows:
        from preflight._rules.live import health, requirements, windows

        yield from (requirements, health, windows)
    yield from _lock_rule(move)
    yield installed.receipt_warnings


def _rules_for_rollback(move: Move) -> Iterator[Rule]:
    """A refusal leaves Helm in pending-rollback, so a rollback meets only the rules that guard the data."""
    from preflight._rules import going_back, rollback

    yield from (*_unreadable(move), rollback.refused_revision, *_lock_rule(move))
    baseline = move.baseline
    if move.returns_to_last_applied:
        # It changes no workload's version, but a hook of the failed upgrade may have changed the data.
        yield going_back.irreversible
        return
    # A rollback to above what was applied last is an upgrade under another name.
    running = baseline.last_applied or baseline.highest
    upward = _UPWARD if running and move.target > running else ()
    if move.question.marker is not None or baseline.last_applied:
        yield from (installed.untrusted, *_downward(move), *upward, rollback.blocking_migrations)
    elif rollback.answers_a_refused_upgrade(move):
        # These are the hooks of a chart from before markers, with nothing to show what is running.
        yield from _downward(move)
    else:
        yield from (*_downward(move), *upward)


def _unreadable(move: Move) -> Iterator[Rule]:
    if move.baseline.unreadable:
        from preflight._rules.unreadable import unreadable

        yield unreadable


def _downward(move: Move) -> Iterator[Rule]:
    if move.violations("downgrade", "migration-irreversible"):
        from preflight._rules.going_back import downgrade, irreversible

        yield from (downgrade, irreversible)


def _lock_rule(move: Move) -> Iterator[Rule]:
    if move.facts.locked:
        from preflight._rules.lock import lock

        yield lock
