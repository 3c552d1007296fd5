"""Where a move starts. All that says what is installed resolves to one answer here, before any rule runs."""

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
    # `cross_check` fills in the rest. The version that was applied with no gate and no writer, if one was.
    unseen: Version | None = None
    # What was wrong with that move, such as "skips major 2".
    objection: str | None = None
    # A release from before receipts was applied, and nothing says which.
    unmarked: bool = False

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
    if isinstance(facts.applied, Unreadable):
        return Origin("unknown")
    if facts.applied:
        # A release that has a marker has a writer, so it either lost its receipt or never passed a gate.
        return _attempted(attempt) if attempt else Origin("unrecorded")
    if isinstance(facts.legacy_version, Unreadable):
        return Origin("unknown")
    legacy = facts.legacy_span
    if attempt and not attempt.fresh:
        # The attempt may have rewritten the legacy marker, so what it saw before counts too.
        return _widened(_attempted(attempt), legacy)
    if legacy:
        return _widened(_around("legacy-marker", legacy[0], attempt), legacy)
    if isinstance(facts.footprint, Unreadable):
        return Origin("unknown")
    if facts.footprint is None:
        return Origin("fresh")
    return _attempted(attempt) if attempt else Origin("unrecorded")


def _around(source: Source, installed: Version, attempt: Attempt | None) -> Origin:
    if not attempt:
        return Origin(source, installed, installed, installed)
    return Origin(source, installed, min(installed, attempt.lowest or installed), max(installed, attempt.highest))


def _attempted(attempt: Attempt) -> Origin:
    return Origin("attempt", None, attempt.lowest, attempt.highest)


def _widened(origin: Origin, span: tuple[Version, Version] | None) -> Origin:
    if not span:
        return origin
    low, high = span
    return origin._replace(lowest=origin.lowest and min(origin.lowest, low), highest=max(origin.highest or high, high))
