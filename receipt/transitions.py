"""Every change to a receipt, as a pure function from receipt to receipt.

An operator's are here. The gate's are in `attempts`, the writer's in `recording`, and a task's in `reports`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from receipt.changes import ledger
from receipt.changes.attempts import REFUSED_REVISIONS, begin, refuse, use_waivers
from receipt.changes.history import HISTORY_LENGTH, Stamp, noted
from receipt.changes.recording import check_owner, close_if_done, note_failure, write
from receipt.changes.reports import DEFAULT_DEADLINE, complete, fail, progress, reset, start
from receipt.errors import Refused
from receipt.model import Receipt, Waiver
from receipt.version import Version

__all__ = [
    "DEFAULT_DEADLINE",
    "HISTORY_LENGTH",
    "REFUSED_REVISIONS",
    "Stamp",
    "adopt",
    "begin",
    "check_owner",
    "close_if_done",
    "complete",
    "fail",
    "note_failure",
    "notice",
    "progress",
    "refuse",
    "reset",
    "start",
    "use_waivers",
    "waive",
    "waiver_key",
    "write",
]


def adopt(receipt: Receipt, stamp: Stamp, version: Version, reason: str, *, overrule: bool = False) -> Receipt:
    """Takes an operator's word for what is installed."""
    if receipt.version == version and not receipt.attempt:
        return receipt
    if receipt.version and not overrule:
        open_move = f", and an unfinished move to {receipt.attempt.to}" if receipt.attempt else ""
        raise Refused(f"The receipt already records {receipt.version}{open_move}. If that is wrong, add --replace.")
    return noted(replace(_at(receipt, stamp, version), attempt=None), stamp, "adopted", version, reason=reason)


def notice(receipt: Receipt, stamp: Stamp, version: Version, waivers: Sequence[Waiver] = ()) -> Receipt:
    """Takes the marker's word for a move that no hook saw. If that move was unsafe, it uses up a waiver."""
    vouched = [waiver for waiver in waivers if waiver.code == "receipt-stale"]
    new = replace(
        _at(receipt, stamp, version),
        waivers={key: waiver for key, waiver in receipt.waivers.items() if waiver not in vouched},
        spent_waivers=(*receipt.spent_waivers, *(waiver.fingerprint for waiver in vouched)),
    )
    return noted(new, stamp, "found", version, reason="it was applied with no check")


def _at(receipt: Receipt, stamp: Stamp, version: Version) -> Receipt:
    """No bundle says what a prerelease knows, so it is taken to have the migrations of its release."""
    new = ledger.go_back(receipt, stamp, receipt.highest, version.core)
    new = ledger.go_up(new, version.core, after_tasks=True)
    return replace(new, version=version, digest=None)


def waive(receipt: Receipt, stamp: Stamp, waiver: Waiver) -> Receipt:
    key = waiver_key(waiver)
    new = replace(receipt.without_damage(f"waiver.{key}"), waivers={**receipt.waivers, key: waiver})
    return noted(new, stamp, "set a waiver", waiver.to, waiver.name, waiver.reason)


def waiver_key(waiver: Waiver) -> str:
    return re.sub(r"[^-.\w]", ".", f"{waiver.name} {waiver.to}", flags=re.ASCII)[:240]
