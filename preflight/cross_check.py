"""Holds what the receipt says against the marker, which shows what was applied behind the gate's back."""

from dataclasses import replace

from preflight.facts import Facts
from preflight.origin import Origin, resolve
from receipt.bundle import Bundle
from receipt.changes import passage
from receipt.marker import Marker, expects_marker
from receipt.model import Receipt
from receipt.version import Version


def cross_check(origin: Origin, facts: Facts, marker: Marker | None, receipt: Receipt, bundle: Bundle) -> Origin:
    """One return for each row of "The marker" in docs/rules.md. `marker` is None for a leftover."""
    if origin.source in ("unknown", "adoption"):
        return origin
    if marker:
        return _against(origin, marker.version, marker.version, _as_it_was_at(marker, receipt), bundle)
    marker_is_gone = facts.applied is None and facts.marker_sought and expects_marker(receipt)
    if not (marker_is_gone and facts.has_workloads):
        return origin
    if not receipt.version:
        # These workloads are not those of the first install that was allowed, so its attempt says nothing.
        return resolve(replace(facts, receipt=None), None)
    if facts.legacy_span:
        return _against(origin, *facts.legacy_span, receipt, bundle)
    return origin._replace(unmarked=True)


def _against(origin: Origin, low: Version, high: Version, receipt: Receipt, bundle: Bundle) -> Origin:
    """Something from `low` to `high` was applied last."""
    lowest, highest = origin.lowest, origin.highest
    if not (lowest and highest):
        return origin._replace(highest=max(highest or high, high))
    if lowest <= low and high <= highest:
        return origin
    unseen = low if low < lowest else high
    if objection := passage.objection(receipt, bundle, receipt.lowest or lowest, receipt.highest or highest, unseen):
        # The two cannot both be true, so the other rules judge from what was applied.
        return origin._replace(lowest=low, highest=high, unseen=unseen, objection=objection)
    return origin._replace(lowest=min(lowest, low), highest=max(highest, high), unseen=unseen)


def _as_it_was_at(marker: Marker, receipt: Receipt) -> Receipt:
    """A move that came before the open attempt began from the recorded version, whatever was attempted since."""
    began = receipt.attempt.started_at if receipt.attempt else None
    if receipt.version and began and marker.written_at and marker.written_at < began:
        return replace(receipt, attempt=None)
    return receipt
