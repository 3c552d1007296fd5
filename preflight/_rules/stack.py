"""The rules on whether a release is wholly in place: a stack's members, and blocking migrations."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, undecided
from receipt._live_checks import Member
from receipt._state import completion
from receipt._state.release import pinned_of
from receipt.errors import Unreadable
from receipt.model import Pinned
from receipt.version import Version


def members(move: Move) -> Iterator[Finding]:
    """Only those that the recorded release and this one both have. The others have nothing to be compared with."""
    recorded = move.receipt.release
    if not recorded:
        return
    goes_up = move.target > recorded.version
    for member in move.bundle.members:
        pinned, live = recorded.members.get(member.key), move.facts.members.get(member.key)
        if pinned is None or pinned.unchecked or live is None:
            continue
        if isinstance(live, Unreadable):
            finding = undecided("release-mismatch", f"the release {member.key} is unreadable", live, member.name)
            yield finding if goes_up else finding._replace(severity="warning")
        elif pinned.label == pinned_of(member).label:
            # A revision that failed counts too, since it may have changed the workloads first.
            versions = [one.version for one in completion.sightings_of(pinned, live)]
            yield from _compared(move, member, pinned, sorted(versions), goes_up)


def _compared(move: Move, member: Member, pinned: Pinned, live: list[Version], goes_up: bool) -> Iterator[Finding]:
    attempt = move.receipt.attempt
    attempted = attempt.release.members.get(member.key) if attempt and attempt.release else None
    said = f"The receipt says {pinned.version}."
    if not live and not attempt:
        yield Finding("release-mismatch", "warning", f"{member.key} was not found. {said}", subject=member.name)
    strays = [version for version in live if version not in (pinned.version, attempted and attempted.version)]
    if not strays:
        return
    message = f"{member.key} is at {strays[0]}. {said}"
    floor = _lowest_expected(move, pinned, attempted)
    is_behind = floor is not None and strays[0] < floor
    # A member that is at its goal skips nothing.
    if not (goes_up and is_behind and strays[0] != member.version):
        yield Finding("release-mismatch", "warning", message, subject=member.name)
        return
    yield Finding(
        "release-mismatch",
        "refusal",
        message,
        f"Apply {move.receipt.version} again, at least for {member.name}.\n"
        f"If {strays[0]} is intended, waive this:{move.commands.waive('release-mismatch', move.target, member.name)}",
        member.name,
        f"finds the release {member.name} behind the receipt",
        f"apply {move.receipt.version} again first",
    )


def _lowest_expected(move: Move, pinned: Pinned, attempted: Pinned | None) -> Version | None:
    """An open attempt that went down may have taken the member along. None if the receipt no longer says how far."""
    attempt = move.receipt.attempt
    if move.baseline.lowest == move.receipt.version:
        return pinned.version
    if attempt and attempted and attempt.to == move.baseline.lowest:
        return min(pinned.version, attempted.version)
    return None
