"""The rules on a stack's members."""

from collections.abc import Iterator

from preflight.move import ObservedMove, Rules
from receipt.changes import completion
from receipt.changes.completion import pinned_of
from receipt.errors import Unreadable
from receipt.live_checks import Member
from receipt.model import Installed, Pinned
from receipt.safety.commands import command
from receipt.safety.move import Finding, undecided
from receipt.safety.ranges import Range, crossed_barriers, skipped_ranges
from receipt.safety.route import Hop
from receipt.version import Version

_VERSION_KEY = ("--ignore-not-found", "-o", "jsonpath={.data.version}")


def members(move: ObservedMove) -> Iterator[Finding]:
    """Compares each member that the target has with the receipt or, where there is none, with the target."""
    recorded = move.receipt.release
    if not (move.receipt.version or move.receipt.attempt):
        yield from _ahead_of_target(move)
        yield from _behind_adoption(move)
    if not recorded:
        return
    yield from _turned_on_again(move, recorded)
    goes_up = move.target > recorded.version
    for member in move.bundle.members:
        pinned, live = recorded.members.get(member.key), move.facts.members.get(member.key)
        if pinned is None or pinned.unchecked or live is None:
            continue
        if isinstance(live, Unreadable):
            finding = _unreadable(member, live)
            yield finding if goes_up else finding._replace(severity="warning")
        elif pinned.label == pinned_of(member).label:
            # A revision that failed counts too, since it may have changed the workloads first.
            versions = [one.version for one in completion.sightings_of(pinned, live)]
            yield from _compared(move, member, pinned, sorted(versions), goes_up)


def _compared(
    move: ObservedMove, member: Member, pinned: Pinned, live: list[Version], goes_up: bool
) -> Iterator[Finding]:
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


def _lowest_expected(move: ObservedMove, pinned: Pinned, attempted: Pinned | None) -> Version | None:
    """An open attempt that went down may have taken the member along. None if the receipt no longer says how far."""
    attempt = move.receipt.attempt
    if move.baseline.lowest == move.receipt.version:
        return pinned.version
    if attempt and attempted and attempt.to == move.baseline.lowest:
        return min(pinned.version, attempted.version)
    return None


def _unreadable(member: Member, error: Unreadable) -> Finding:
    return undecided("release-mismatch", f"the release {member.key} is unreadable", error, member.name)


def live_versions(move: ObservedMove, member: Member) -> list[Version]:
    """The versions that a member shows, lowest first."""
    live = move.facts.members.get(member.key)
    found = completion.sightings_of(pinned_of(member), live) if isinstance(live, tuple) else []
    return sorted(one.version for one in found)


def _ahead_of_target(move: ObservedMove) -> Iterator[Finding]:
    """With no receipt, only the members show that a move would go back."""
    for member in move.bundle.members:
        if isinstance(error := move.facts.members.get(member.key), Unreadable):
            yield _unreadable(member, error)
        elif (live := live_versions(move, member)) and live[-1] > member.version:
            yield Finding(
                "release-mismatch",
                "refusal",
                f"{member.key} is at {live[-1]}, and {move.target} would take it back to {member.version}.",
                f"Do not go back. Apply the version that runs, or a later one. {_how_to_find(move)}"
                f"\nIf {member.name} may go back, waive this:"
                + move.commands.waive("release-mismatch", move.target, member.name),
                member.name,
                f"would take the release {member.name} back",
                "find the installed version",
                voids_route=True,
            )


def _behind_adoption(move: ObservedMove) -> Iterator[Finding]:
    """An adoption is held against each member whose version under the adopted release is known."""
    adopted = move.baseline.installed if move.baseline.source == "adoption" else None
    for member in move.bundle.members if adopted else ():
        expected = member.version if adopted == move.target else adopted if member.has_stack_version else None
        if expected and (live := live_versions(move, member)) and live[0] < expected:
            yield Finding(
                "release-mismatch",
                "refusal",
                f"The adoption says that {adopted} is installed, and {member.key} is at {live[0]}, not at {expected}.",
                f"Adopt the release of {move.bundle.stack} that has {member.name} {live[0]}, or keep {member.name} "
                "turned off.\nIf its data needs none of the releases between, waive this:"
                + move.commands.waive("release-mismatch", move.target, member.name),
                member.name,
                f"finds the release {member.name} behind the adopted version",
                "correct the adoption",
            )


def without_receipt(move: ObservedMove, finding: Finding, first_line: Range | None) -> Finding:
    """Completes `receipt-missing` for a stack. It gives a route only if the stack seems older than receipts."""
    live = {member: versions[-1] for member in move.bundle.members if (versions := live_versions(move, member))}
    stack_version = max((version for member, version in live.items() if member.has_stack_version), default=None)
    if live:
        shown = ", ".join(_as_seen(move, member) for member in list(live)[:5])
        message = f"No receipt says which version this is. Its releases are at {shown}{', ...' * (len(live) > 5)}."
        finding = finding._replace(message=message)
    state = f"Then add this to the upgrade:{move.commands.adopt(move.target, stack_version)}"
    adopt = f"{_how_to_find(move)}\n{state}"
    if first_line is None or (stack_version and stack_version >= first_line.at_least):
        return finding._replace(remedy=f"Do not go back. {adopt}", step="adopt the installed version", voids_route=True)
    first = f"install the latest {Hop(first_line.at_least, first_line.below).name} first: it writes the receipt"
    if stack_version:
        return finding._replace(remedy=f"It is older than {first_line.at_least}, so {first}.", ranges=(first_line,))
    if _seems_older_than_receipts(move, live):
        remedy = (
            f"If this stack is older than {first_line.at_least}, {first}.\n"
            f"If it is newer, the receipt was lost. Do not go back. {_how_to_list(move)}\n{state}"
        )
        return finding._replace(remedy=remedy, ranges=(first_line,))
    remedy = f"{adopt}\nOnly if that version is older than {first_line.at_least}, {first}."
    return finding._replace(remedy=remedy, step="find the installed version", voids_route=True)


def _as_seen(move: ObservedMove, member: Member) -> str:
    """A member with its version. After a failed revision it has two."""
    return f"{member.name} {' and '.join(map(str, dict.fromkeys(live_versions(move, member))))}"


def _seems_older_than_receipts(move: ObservedMove, live: dict[Member, Version]) -> bool:
    """True if a member is behind, and the gate is installed for the first time, so that it has allowed no release."""
    if not move.facts.members and (refusal := move.receipt.refusal):
        # A saved receipt shows no member. It has what the gate made of them.
        return "or adopt if the receipt was lost" in refusal.summary
    return move.request.is_install and any(version < member.version for member, version in live.items())


def _how_to_list(move: ObservedMove) -> str:
    releases = command("helm", "list", "--all-namespaces", *move.commands.cluster_flags("--kube-context"))
    return f"The installed version is that of the bundle which lists these releases:{releases}"


def _how_to_find(move: ObservedMove) -> str:
    commands, advice = move.commands, _how_to_list(move)
    if move.request.settings.in_subchart:
        return advice
    look = commands.kubectl_in(commands.namespace, "get", "configmap", f"{commands.release}-bundle", *_VERSION_KEY)
    return f"{advice}\nThis shows the last version that the gate allowed, if it ever allowed one:{look}"


def _turned_on_again(move: ObservedMove, recorded: Installed) -> Iterator[Finding]:
    """A member that stayed behind while it was turned off must not skip what the others went through."""
    policy = move.policy
    for member in move.bundle.members:
        left = recorded.turned_off.get(member.key)
        if not (left and left.stack_version and member.version > left.version):
            continue
        skipped = [point.reason for point in skipped_ranges(policy, left.stack_version, move.target)]
        skipped += [f"the barrier at {one.name}" for one in crossed_barriers(policy, left.stack_version, move.target)]
        live = live_versions(move, member)
        if skipped and isinstance(error := move.facts.members.get(member.key), Unreadable):
            yield _unreadable(member, error)
        elif skipped and live and live[-1] <= left.version:
            yield _left_behind(move, member, left.stack_version, live[-1], skipped[0])


def _left_behind(move: ObservedMove, member: Member, since: Version, live: Version, skipped: str) -> Finding:
    recorded = move.receipt.version or move.target
    step, way = f"keep {member.name} turned off", "Keep it turned off, or take its chart through the missed releases."
    if not (skipped_ranges(move.policy, since, recorded) or crossed_barriers(move.policy, since, recorded)):
        step, way = f"apply {recorded} again first", f"Apply {recorded} again, with {member.name} turned on."
    return Finding(
        "release-mismatch",
        "refusal",
        f"{member.key} was turned off after {since}, and is still at {live}. It has missed a step ({skipped}).",
        f"{way}\nIf its data does not need that, waive this:"
        + move.commands.waive("release-mismatch", move.target, member.name),
        member.name,
        f"turns on the release {member.name}, which stayed behind",
        step,
    )


RULES: Rules = (members,)
