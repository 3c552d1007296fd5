"""Where a move starts. The receipt, an attempt, an adoption and a legacy marker resolve to one answer here."""

from typing import Literal, NamedTuple

from preflight.facts import Facts
from receipt.errors import Unreadable
from receipt.model import Attempt
from receipt.settings import Adoption
from receipt.version import Version

Source = Literal["receipt", "adoption", "legacy-marker", "attempt", "given", "unrecorded", "fresh", "unknown"]


class Origin(NamedTuple):
    source: Source
    installed: Version | None = None
    # The span of versions that may be running. An end is None where nothing says what it is.
    lowest: Version | None = None
    highest: Version | None = None

    @property
    def unrecorded(self) -> bool:
        """Something is installed, and nothing says how old it may be."""
        return self.lowest is None and self.source not in ("fresh", "unknown")


def resolve(facts: Facts, adoption: Adoption | None) -> Origin:
    """One return for each row of "What counts as installed" in docs/rules.md."""
    if isinstance(facts.receipt, Unreadable):
        return Origin("unknown")
    attempt = facts.receipt.attempt if facts.receipt else None
    if facts.receipt and facts.receipt.version:
        return _around("given" if facts.supposed else "receipt", facts.receipt.version, attempt)
    if adoption:
        return _around("adoption", adoption.version, attempt)
    if isinstance(facts.marker, Unreadable):
        return Origin("unknown")
    if attempt and not attempt.fresh:
        # The attempt may have rewritten the legacy marker, so what it saw before counts.
        return Origin("attempt", None, attempt.lowest, max(attempt.highest, facts.marker or attempt.highest))
    if facts.marker:
        return _around("legacy-marker", facts.marker, attempt)
    if isinstance(facts.footprint, Unreadable):
        return Origin("unknown")
    if facts.footprint is None:
        return Origin("fresh")
    if attempt:
        return Origin("attempt", None, attempt.lowest, attempt.highest)
    return Origin("unrecorded")


def _around(source: Source, installed: Version, attempt: Attempt | None) -> Origin:
    if not attempt:
        return Origin(source, installed, installed, installed)
    return Origin(source, installed, min(installed, attempt.lowest or installed), max(installed, attempt.highest))
