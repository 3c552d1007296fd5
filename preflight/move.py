"""What the gate's rules are given."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from preflight.facts import Facts
from preflight.reconcile import reconcile
from preflight.request import Request
from receipt.marker import Marker
from receipt.safety.move import Finding, Move
from receipt.safety.ranges import goes_too_far_back
from receipt.version import Version


class ObservedMove(Move):
    """A move with its request and its facts. Rules read `facts` only for the live checks."""

    def __init__(self, request: Request, facts: Facts) -> None:
        self.request, self.facts = request, facts
        commands = replace(request.commands, has_receipt=bool(facts.receipt))
        baseline = reconcile(request, facts)
        super().__init__(
            baseline, request.bundle, request.target, request.is_rollback, commands, request.now, facts.jobs
        )

    @property
    def mode(self) -> str:
        """The mode in force. A rollback runs the hooks of an old revision, so it obeys the marker that is there now."""
        marker = self.facts.marker
        return marker.mode if self.is_rollback and isinstance(marker, Marker) else self.request.mode

    @property
    def returns_to_last_applied(self) -> bool:
        """True for a rollback to what was applied last, as Helm's own is after a refusal."""
        return self.is_rollback and self.baseline.last_applied == self.target

    @property
    def abandoned(self) -> Version | None:
        """The release that an open attempt has applied, if this move leaves it for one that is too far back."""
        applied, attempt = self.baseline.last_applied, self.baseline.attempt
        if attempt and self.facts.members:
            # A stack has no marker. Its attempt is still open only if some member has moved.
            applied = attempt.to
        leaves_attempt = attempt and (self.stays or self.baseline.abandons_attempt(self.target))
        return applied if applied and leaves_attempt and goes_too_far_back(self.policy, applied, self.target) else None

    @cached_property
    def ran(self) -> Version | None:
        """The last version that is known to have run, by the receipt or the marker. None if neither says."""
        marker = self.facts.marker
        return max(filter(None, [self.receipt.ran, marker.ran if isinstance(marker, Marker) else None]), default=None)

    @property
    def needs_health(self) -> bool:
        """False for a patch, which may be the cure, and for the end of an attempt."""
        highest = self.baseline.highest
        return self.baseline.has_run and (highest is None or self.target.line > highest.line)


Rules = tuple[Callable[[ObservedMove], Iterator[Finding]], ...]
