"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from preflight.checkpoints import Checkpoint
from preflight.facts import Facts
from preflight.origin import Origin, resolve
from preflight.remedies import Place
from receipt.bundle import Bundle, Downgrade, strictest
from receipt.errors import Unreadable
from receipt.model import Receipt
from receipt.settings import Adoption, Settings
from receipt.version import Version

Severity = Literal["refusal", "undecided", "warning", "waived"]

_NO_RECEIPT = Receipt()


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


def undecided(code: str, what: str, error: Unreadable, subject: str | None = None) -> Finding:
    return Finding(code, "undecided", str(error), error.remedy, subject, f"could not be checked: {what}")


@dataclass(frozen=True)
class Question:
    """Whether the stack may go to a version now."""

    bundle: Bundle
    target: Version
    now: datetime
    settings: Settings = field(default_factory=Settings)
    place: Place = field(default_factory=Place)
    rollback: bool = False
    # The Helm revision that the hook was rendered for.
    revision: str | None = None

    @property
    def adoption(self) -> Adoption | None:
        """The adoption in values, if it is for this target or for one to which this target is a hop."""
        adoption = self.settings.adoption
        if adoption and (adoption.to == self.target or adoption.version <= self.target <= adoption.to):
            return adoption
        return None


class Move:
    """A question, the facts, and what follows from them before any rule runs."""

    def __init__(self, question: Question, facts: Facts) -> None:
        self.question = question
        self.facts = facts
        self.bundle: Bundle = question.bundle
        self.target: Version = question.target
        self.place: Place = question.place if facts.receipt else replace(question.place, has_receipt=False)
        self.receipt: Receipt = facts.receipt if isinstance(facts.receipt, Receipt) else _NO_RECEIPT
        self.origin: Origin = resolve(facts, question.adoption)
        if self.origin.source == "fresh" and question.settings.adoption:
            # An operator says that something is installed, even if the adoption is for another move.
            self.origin = Origin("unrecorded")
        # Re-applying what is installed, or abandoning an attempt.
        self.stays: bool = self.target in (self.origin.installed, self.origin.lowest)
        # Where checkpoints are judged from. None if there is nothing to judge.
        self.floor: Version | None = self.origin.lowest
        if self.origin.unrecorded and (since := self.bundle.policy.receipts_since):
            self.floor = since.just_below

    @property
    def downgrade(self) -> Downgrade:
        """The strictest policy of the target and of the releases that may be running."""
        release, attempt = self.receipt.release, self.receipt.attempt
        installed = release.downgrade if release else None
        return strictest(self.bundle.policy.downgrade, installed, attempt.downgrade if attempt else None)

    @property
    def has_run(self) -> bool:
        """False on a first install, and on the retry of one."""
        retried = self.origin.source == "attempt" and self.receipt.attempt and self.receipt.attempt.fresh
        return self.origin.source not in ("fresh", "unknown") and not retried

    @property
    def needs_health(self) -> bool:
        """A patch may be the cure, and so may finishing an attempt."""
        return self.has_run and (self.origin.highest is None or self.target.line > self.origin.highest.line)


Rule = Callable[[Move], Iterator[Finding]]
