"""What a rule is given, and what it gives back."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from preflight.cross_check import cross_check
from preflight.facts import Facts
from preflight.origin import Origin, resolve
from preflight.remedies import Place
from receipt import transitions
from receipt.bundle import Bundle, Downgrade, Policy
from receipt.changes import ledger, passage, prechecks
from receipt.changes.history import Stamp
from receipt.checkpoints import Checkpoint
from receipt.errors import Unreadable
from receipt.marker import Marker, is_leftover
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
    # It puts the start or the goal of the move in doubt, so a route between them would mislead.
    voids_route: bool = False
    # The vendor's page about it.
    url: str | None = None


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
    # The name of the release's marker. Empty if it has none, and None if no chart has said.
    marker: str | None = None
    # The chart's name, as its labels have it. Default: the stack's.
    chart: str | None = None
    # What the hook is to do with the lock. None if it has no right to change it.
    lock: Literal["on", "remove"] | None = None

    @property
    def adoption(self) -> Adoption | None:
        """The adoption in values, if it is for this target or for one to which this target is a hop."""
        adoption = self.settings.adoption
        if adoption and (adoption.to == self.target or adoption.version <= self.target <= adoption.to):
            return adoption
        return None


def settled(receipt: Receipt, stamp: Stamp, facts: Facts) -> Receipt:
    """The receipt, with its attempt closed if that is done by now."""
    if not receipt.attempt or isinstance(facts.applied, Unreadable):
        return receipt
    if receipt.attempt.release and receipt.attempt.release.marker and not facts.applied:
        return receipt
    return transitions.close_if_done(receipt, stamp, facts.members, facts.applied.version if facts.applied else None)


def _prechecked(facts: Facts, stack: str) -> Marker | None:
    if isinstance(facts.receipt, Unreadable) or isinstance(facts.applied, Unreadable):
        return None
    # Workloads with no marker are those of an older release, to which someone went back.
    record = facts.applied or (None if facts.has_workloads else facts.finished)
    return record if record and prechecks.is_newer(record, facts.receipt or _NO_RECEIPT, stack) else None


class Move:
    """A question, the facts, and what follows from them before any rule runs."""

    def __init__(self, question: Question, facts: Facts) -> None:
        stamp = Stamp("", question.now, "")
        if isinstance(facts.receipt, Receipt) and facts.receipt.attempt:
            facts = replace(facts, receipt=settled(facts.receipt, stamp, facts))
        self.place: Place = question.place if facts.receipt else replace(question.place, has_receipt=False)
        # The precheck's own record, if that is newer than the receipt.
        self.prechecked: Marker | None = _prechecked(facts, question.bundle.stack)
        if self.prechecked and not isinstance(facts.receipt, Unreadable):
            taken_in = prechecks.take_in(facts.receipt or _NO_RECEIPT, stamp, self.prechecked, facts.finished)
            facts = replace(facts, receipt=taken_in)
        self.question = question
        self.facts = facts
        self.bundle: Bundle = question.bundle
        self.target: Version = question.target
        self.receipt: Receipt = facts.receipt if isinstance(facts.receipt, Receipt) else _NO_RECEIPT
        # None if there is none, or only a leftover.
        self.marker: Marker | None = None
        if isinstance(facts.applied, Marker) and not is_leftover(facts.applied, self.receipt):
            self.marker = facts.applied
            self.receipt = ledger.declare_irreversible(self.receipt, self.marker.irreversible, self.marker.version)

        applied = self.marker or self.prechecked
        self.policy: Policy = passage.policy_here(self.receipt, self.bundle, applied.downgrade if applied else None)
        self.origin: Origin = self._origin()
        if unseen := self.origin.unseen:
            # An older release that was applied unseen has undone migrations like any other.
            self.receipt = ledger.go_back(self.receipt, stamp, self.receipt.highest, unseen.core)
        if self.undoes_unseen:
            self.origin = self.origin._replace(highest=max(filter(None, [self.receipt.highest, self.origin.highest])))
        # Re-applying what is installed, or abandoning an attempt.
        self.stays: bool = self._stays()
        # Where checkpoints are judged from. None if there is nothing to judge.
        self.floor: Version | None = self.origin.lowest and self.policy.rank(self.origin.lowest)
        if self.origin.unrecorded and (since := self.bundle.policy.receipts_since):
            self.floor = since.just_below

    @property
    def downgrade(self) -> Downgrade:
        """The strictest policy of the target and of the releases that may be running."""
        return self.policy.downgrade

    @property
    def returns_to_marker(self) -> bool:
        """A rollback to what was applied last, as Helm's own is after a refusal."""
        return self.question.rollback and self.marker is not None and self.marker.version == self.target

    @property
    def may_return_to_recorded(self) -> bool:
        """True after an unseen move back, unless it undid a migration that the recorded release needs."""
        unseen, recorded = self.origin.unseen, self.receipt.version
        if not (unseen and recorded and unseen < recorded):
            return False
        return not any(passage.unfinished_migrations(self.receipt, self.bundle, unseen, recorded))

    @property
    def undoes_unseen(self) -> bool:
        """True if the move leaves a release that no gate saw, without accepting that it was reached safely."""
        origin = self.origin
        if origin.objection:
            return self.target == self.receipt.version and self.may_return_to_recorded
        # An older bundle cannot know what a newer release needs.
        return origin.unseen is not None and origin.unseen == origin.highest and self.target < origin.unseen

    @property
    def abandons_attempt(self) -> bool:
        """Going back to what ran when the open attempt began, which need not be the recorded version."""
        attempt = self.receipt.attempt
        return attempt is not None and attempt.previous == self.target and not self.origin.unseen

    @property
    def has_run(self) -> bool:
        """False on a first install, and on the retry of one."""
        retried = self.origin.source == "attempt" and self.receipt.attempt and self.receipt.attempt.fresh
        return self.origin.source not in ("fresh", "unknown") and not retried

    @property
    def needs_health(self) -> bool:
        """A patch may be the cure, and so may finishing an attempt."""
        return self.has_run and (self.origin.highest is None or self.target.line > self.origin.highest.line)

    def _origin(self) -> Origin:
        origin = resolve(self.facts, self.question.adoption)
        if origin.source == "fresh" and self.question.settings.adoption:
            # An operator says that something is installed, even if the adoption is for another move.
            return Origin("unrecorded")
        return cross_check(origin, self.facts, self.marker, self.receipt, self.bundle)

    def _stays(self) -> bool:
        origin = self.origin
        if origin.unseen and origin.unseen == origin.highest:
            # That release may have run for months, so leaving it for the recorded one is no mere change of mind.
            return self.target == origin.unseen
        return self.target in (origin.installed, origin.lowest)


Rule = Callable[[Move], Iterator[Finding]]
