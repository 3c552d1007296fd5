"""Every change to a receipt, as a pure function from receipt to receipt. Those of a task stand in `reports`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from receipt import completion, ledger, passage
from receipt.bundle import Bundle, strictest
from receipt.completion import Seen
from receipt.errors import Refused, Unreadable
from receipt.history import HISTORY_LENGTH, Stamp, noted
from receipt.model import Applied, Attempt, Failure, Installed, Receipt, Refusal, Span, Waiver
from receipt.reports import DEFAULT_DEADLINE, complete, fail, progress, reset, start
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

REFUSED_REVISIONS = 500
_SPENT_WAIVERS = 500


def check_owner(receipt: Receipt, bundle: Bundle) -> Unreadable | None:
    if receipt.stack in (None, bundle.stack):
        return None
    return Unreadable(
        f"The receipt is that of the stack {receipt.stack!r}, and the bundle is for {bundle.stack!r}.",
        "Give each stack its own instance name. If the stack was renamed, correct the receipt's key 'stack'.",
    )


def write(
    receipt: Receipt,
    stamp: Stamp,
    bundle: Bundle,
    *,
    marker: str | None = None,
    gated: bool = False,
    seen: Seen | None = None,
) -> Receipt:
    """Records the bundle's version if it is wholly in place. Otherwise it leaves an attempt open, with what lags.

    `marker` names the release's marker. With `gated`, a move that no gate has allowed is recorded only if it is safe.
    `seen` is what the members show. It is None where there is no cluster, and then they are taken on trust.
    """
    if problem := check_owner(receipt, bundle):
        raise problem
    target = bundle.version
    if gated and (objection := passage.objection_to_recording(receipt, bundle)):
        raise Refused(
            f"No gate allowed the move to {target}, and it {objection}. The next upgrade will say what to do."
        )
    release = completion.release_of(receipt, bundle, marker)
    declared = ledger.declare(replace(receipt, writer_failure=None), bundle)
    new = ledger.go_back(ledger.note_new_form(declared, bundle), stamp, receipt.highest, target, bundle.migration_ids)
    new = ledger.go_up(new, target, bundle.migration_ids, after_tasks=True)

    lagging = completion.lagging(new, replace(release, members={}) if seen is None else release, seen or {})
    if not lagging:
        new = _with_release(new, release, _component_tags(bundle))
        return receipt if new == receipt else noted(new, stamp, "applied", target)
    if receipt.version and completion.nothing_moved(declared, release, seen or {}):
        return _withdrawn(declared, stamp, receipt.version, target)
    return _left_open(new, stamp, bundle, release, lagging)


def close_if_done(receipt: Receipt, stamp: Stamp, seen: Seen, applied: Version | None = None) -> Receipt:
    """For the gate, since no tool runs the writer again when a task ends. `applied` is what the marker says."""
    attempt = receipt.attempt
    if not (attempt and attempt.release) or applied not in (None, attempt.to):
        return receipt
    if not _shows_it_was_applied(receipt, attempt) or completion.lagging(receipt, attempt.release, seen):
        return receipt
    new = _with_release(receipt, attempt.release, attempt.brings_components)
    return noted(new, stamp, "applied", attempt.to, reason="the next gate found it in place")


def _shows_it_was_applied(receipt: Receipt, attempt: Attempt) -> bool:
    """True if the writer has run, or if some member would look different had nothing happened."""
    before = receipt.release.members if receipt.release else {}
    after = attempt.release.members if attempt.release else {}
    return bool(attempt.lagging) or any(not new.unchecked and new != before.get(key) for key, new in after.items())


def note_failure(receipt: Receipt, stamp: Stamp, summary: str) -> Receipt:
    """Some tools show nothing of a hook that succeeded, so the writer's trouble must last."""
    return replace(receipt, writer_failure=Failure(at=stamp.at, summary=summary[:1000]))


def _with_release(receipt: Receipt, release: Installed, component_tags: Mapping[str, str]) -> Receipt:
    """Closes the attempt, and uses up the waivers for that version."""
    target = release.version
    if receipt.lock and receipt.version != target:
        receipt = replace(receipt, lock=replace(receipt.lock, previous=receipt.version or receipt.lowest))
    return replace(
        _spend_waivers(receipt, target),
        version=receipt.version if receipt.version == target else target,
        digest=release.digest,
        installed=release,
        components=_components(receipt, target, component_tags),
        attempt=None,
    )


def _withdrawn(receipt: Receipt, stamp: Stamp, recorded: Version, target: Version) -> Receipt:
    if not receipt.attempt:
        return receipt
    new = ledger.go_back(receipt, stamp, receipt.highest, recorded.core)
    return noted(replace(new, attempt=None), stamp, "withdrew", target, reason="no release had changed")


def _left_open(receipt: Receipt, stamp: Stamp, bundle: Bundle, release: Installed, lagging: dict[str, str]) -> Receipt:
    target = bundle.version
    attempt = receipt.attempt or Attempt(
        lowest=receipt.version, highest=receipt.version or target, to=target, started_at=stamp.at
    )
    # While a member lags, so may the components that it brings.
    keeps_tags = attempt.release == release and lagging.keys() & release.members.keys()
    tags = attempt.brings_components if keeps_tags else _component_tags(bundle)
    attempt = _aimed(attempt, bundle, release, attempt.lowest, attempt.highest)
    return replace(receipt, attempt=replace(attempt, brings_components=tags, lagging=lagging))


def _aimed(
    attempt: Attempt, bundle: Bundle, release: Installed, lowest: Version | None, highest: Version | None
) -> Attempt:
    """The attempt with the bundle's release as its target, from a cluster between two versions."""
    target = bundle.version
    return replace(
        attempt,
        lowest=lowest and min(lowest, target),
        highest=max(highest or target, target),
        to=target,
        components=_component_spans(attempt, bundle),
        downgrade=strictest(attempt.downgrade, bundle.policy.downgrade),
        brings=release,
        brings_components=_component_tags(bundle),
        lagging=attempt.lagging if attempt.release == release else {},
    )


def begin(
    receipt: Receipt,
    stamp: Stamp,
    bundle: Bundle,
    *,
    lowest: Version | None,
    highest: Version | None,
    fresh: bool = False,
    waivers: Sequence[Waiver] = (),
    revision: str | None = None,
    previous: Version | None = None,
    marked: bool = False,
    downgrade: str | None = None,
    marker: str | None = None,
) -> Receipt:
    """Records that the gate allowed a move to the bundle's version, from a cluster between two others.

    `previous` is what the marker says, `marked` is true if that release and the target both have one, and `downgrade`
    is the policy under which the move was judged. `marker` names the target's marker.
    """
    target = bundle.version
    receipt = replace(receipt, refused_revisions=_refused_but(receipt, revision))
    if not waivers and highest in (None, target) and _is_recorded(receipt, bundle):
        return receipt

    receipt = ledger.declare(receipt, bundle)
    if fresh:
        receipt = _start_over(receipt, bundle)
    receipt = use_waivers(receipt, stamp, target, waivers)
    receipt = ledger.go_back(receipt, stamp, highest, target, bundle.migration_ids)
    receipt = ledger.go_up(receipt, target, bundle.migration_ids, after_tasks=False)

    attempt = receipt.attempt
    if fresh or not attempt:
        attempt = Attempt(highest=target, to=target, fresh=fresh, started_at=stamp.at)
    release = completion.release_of(receipt, bundle, marker)
    attempt = _aimed(attempt, bundle, release, target if fresh else lowest, highest)
    attempt = replace(
        attempt,
        downgrade=strictest(attempt.downgrade, downgrade),
        # A retry finds the marker of its own first try.
        previous=attempt.previous if previous == target else previous,
        marked=target if marked else None,
        waivers=tuple(waivers) or tuple(waiver for waiver in attempt.waivers if waiver.to == target),
    )
    return noted(replace(receipt, attempt=attempt), stamp, "began", target)


def use_waivers(receipt: Receipt, stamp: Stamp, target: Version, waivers: Sequence[Waiver]) -> Receipt:
    for waiver in waivers:
        receipt = noted(receipt, stamp, "waived", target, waiver.name, waiver.reason)
        if waiver.code == "migration-irreversible" and waiver.subject:
            # The operator says that the data is as it was before.
            receipt = ledger.forget(receipt, [waiver.subject])
    return receipt


def refuse(
    receipt: Receipt,
    stamp: Stamp,
    target: Version,
    summary: str,
    revision: str | None = None,
    *,
    rollback: bool = False,
) -> Receipt:
    """Keeps the last refusal for the operator, and its revision for the rollback gate."""
    refused = _refused_but(receipt, revision)
    if revision:
        refused[revision] = target
    refusal = Refusal(to=target, at=stamp.at, summary=summary[:1000], rollback=rollback)
    return replace(receipt, refusal=refusal, refused_revisions=dict(list(refused.items())[-REFUSED_REVISIONS:]))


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


def _is_recorded(receipt: Receipt, bundle: Bundle) -> bool:
    """True if applying the bundle would change nothing that the receipt holds."""
    if receipt.attempt or (receipt.version, receipt.digest) != (bundle.version, bundle.digest):
        return False
    if bundle.members:
        # Its components are recorded as they were observed.
        return bool(receipt.release) and receipt.release == completion.release_of(receipt, bundle)
    return receipt.components == _components(receipt, bundle.version, _component_tags(bundle))


def _refused_but(receipt: Receipt, revision: str | None) -> dict[str, Version]:
    return {key: version for key, version in receipt.refused_revisions.items() if key != revision}


def _start_over(receipt: Receipt, bundle: Bundle) -> Receipt:
    """A first install that left nothing behind may still have reported on migrations that this one lacks."""
    unknown = [
        key
        for key, entry in receipt.declared.items()
        if not ledger.has_migration(bundle.version, bundle.migration_ids, key, entry.introduced_in)
    ]
    return ledger.note_new_form(ledger.forget(receipt, unknown), bundle, fresh=True)


def _spend_waivers(receipt: Receipt, target: Version) -> Receipt:
    """A waiver in the receipt goes. One in values cannot be removed from here, so it is remembered."""
    used = receipt.attempt.waivers if receipt.attempt else ()
    spent = [*receipt.spent_waivers, *(waiver.fingerprint for waiver in used if waiver.to == target)]
    return replace(
        receipt,
        waivers={key: waiver for key, waiver in receipt.waivers.items() if waiver.to != target},
        spent_waivers=tuple(dict.fromkeys(spent))[-_SPENT_WAIVERS:],
    )


def _component_tags(bundle: Bundle) -> dict[str, str]:
    return {component.name: component.tag for component in bundle.components}


def _components(receipt: Receipt, stack_version: Version, tags: Mapping[str, str]) -> dict[str, Applied]:
    """One that is switched off keeps its record, since its data may outlive it."""
    records = dict(receipt.components)
    for name, tag in tags.items():
        extra = records.pop(name).extra if name in records else {}
        if version := Version.from_tag(tag):
            records[name] = Applied(version=version, stack_version=stack_version, extra=extra)
    return records


def _component_spans(attempt: Attempt, bundle: Bundle) -> dict[str, Span]:
    spans = dict(attempt.components)
    for component in bundle.components:
        if version := component.version:
            span = spans.get(component.name) or Span(lowest=version, highest=version)
            spans[component.name] = replace(span, lowest=min(span.lowest, version), highest=max(span.highest, version))
    return spans
