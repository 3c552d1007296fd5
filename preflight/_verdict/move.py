"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from preflight._report.commands import CommandBuilder
from preflight._verdict.facts import Facts, Question
from preflight._verdict.reconcile import reconcile
from receipt._policy.baseline import Baseline
from receipt._policy.checkpoints import Checkpoint
from receipt._policy.violations import Violation, policy_on, violations
from receipt._state.marker import Marker
from receipt.bundle import Policy
from receipt.errors import Unreadable
from receipt.version import Version

Severity = Literal["refusal", "undecided", "warning", "waived"]


class Finding(NamedTuple):
    code: str
    severity: Severity
    message: str
    remedy: str = ""
    subject: str | None = None
    # For the report's first line: what the move does wrong, and what to do before trying again.
    summary: str = ""
    step: str = ""
    # What the route must meet to clear this finding.
    checkpoints: tuple[Checkpoint, ...] = ()
    # The reason given by the waiver that lifted it.
    waiver: str | None = None
    # Waiting is enough to lift it.
    clears_with_time: bool = False
    # It puts the start or the goal of the move in doubt, so a route between them would mislead.
    voids_route: bool = False
    # The vendor's page about it.
    url: str | None = None


def refusal(violation: Violation, message: str, remedy: str, step: str = "", url: str | None = None) -> Finding:
    """Makes the finding for a violation."""
    code, summary, subject, checkpoints, _ = violation
    return Finding(code, "refusal", message, remedy, subject, summary, step, checkpoints, url=url)


def undecided(code: str, what: str, error: Unreadable, subject: str | None = None) -> Finding:
    """Makes the finding for something that could not be read."""
    return Finding(code, "undecided", str(error), error.remedy, subject, f"could not be checked: {what}")


class Move:
    """A question with its baseline. Rules read `facts` only for the live checks."""

    def __init__(self, question: Question, facts: Facts) -> None:
        self.question, self.facts = question, facts
        self.bundle, self.target = question.bundle, question.target
        self.baseline: Baseline = reconcile(question, facts)
        self.receipt = self.baseline.receipt
        self.stays = self.baseline.stays_at(self.target)
        self._violations = list(violations(self.baseline, self.bundle, self.target))

    def violations(self, *codes: str) -> list[Violation]:
        return [violation for violation in self._violations if violation.code in codes]

    @cached_property
    def commands(self) -> CommandBuilder:
        return replace(self.question.commands, has_receipt=bool(self.facts.receipt))

    @cached_property
    def policy(self) -> Policy:
        return policy_on(self.baseline, self.bundle)

    @property
    def mode(self) -> str:
        """A rollback runs the hooks of an old revision, so it takes the mode from the marker that is there now."""
        marker = self.facts.applied
        return marker.mode if self.question.rollback and isinstance(marker, Marker) else self.question.mode

    @property
    def floor(self) -> Version | None:
        return self.baseline.floor(self.bundle.policy)

    @property
    def returns_to_last_applied(self) -> bool:
        """True for a rollback to what was applied last, as Helm's own is after a refusal."""
        return self.question.rollback and self.baseline.last_applied == self.target

    @property
    def needs_health(self) -> bool:
        """False for a patch, which may be the cure, and for the end of an attempt."""
        highest = self.baseline.highest
        return self.baseline.has_run and (highest is None or self.target.line > highest.line)

    # The names of 0.1.0.
    origin = property(lambda self: self.baseline)
    place = property(lambda self: self.commands)
    has_run = property(lambda self: self.baseline.has_run)


Rule = Callable[[Move], Iterator[Finding]]
