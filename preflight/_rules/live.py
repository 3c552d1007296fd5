"""The rules on what no receipt shows: other stacks, health and maintenance windows."""

from collections.abc import Iterator

from preflight._verdict.move import Finding, Move, undecided
from receipt._live_checks import Health
from receipt._text import format_time
from receipt.errors import Unreadable


def requirements(move: Move) -> Iterator[Finding]:
    for need in move.bundle.requires:
        if move.stays or need not in move.facts.peers:
            continue
        peer = move.facts.peers[need]
        if isinstance(peer, Unreadable):
            yield undecided("requirement-unmet", f"the receipt of {need.instance} is unreadable", peer, need.instance)
            continue
        lowest = peer.lowest if peer and peer.version else None
        if lowest and move.policy.rank(lowest) >= need.at_least:
            continue
        state = f"is at {lowest}" if lowest else "has no receipt"
        yield Finding(
            "requirement-unmet",
            "refusal",
            f"{need.instance} in the namespace {need.namespace} {state}. This release needs {need.at_least}.",
            f"Install {need.instance} {need.at_least} or later first.",
            need.instance,
            f"needs {need.instance} {need.at_least}",
            f"bring {need.instance} to {need.at_least} first",
        )


def health(move: Move) -> Iterator[Finding]:
    for check in move.bundle.health if move.needs_health else ():
        name = check.name
        if isinstance(failure := move.facts.health.get(name), Unreadable):
            yield undecided("health-failed", f"the health check {name} could not be evaluated", failure, name)
        elif failure and check.absent:
            remedy = f"Migrate or remove them, then try again. This lists them:{_list_command(move, check)}"
            summary, step = f"fails the health check {name}", f"remove the {check.resource} that it names"
            yield Finding("health-failed", "refusal", f"{name} {failure}.", remedy, name, summary, step)
        elif failure:
            which = check.object_name or f"--selector={check.selector}"
            look = move.commands.kubectl_in(check.namespace, "describe", _resource(check), which)
            remedy = f"Fix it, then try again. A patch release is not held up. To look:{look}"
            summary = f"fails the health check {name}"
            yield Finding("health-failed", "refusal", f"{name} {failure}.", remedy, name, summary, f"fix {name}")


def _resource(check: Health) -> str:
    group = check.api_version.rpartition("/")[0]
    return f"{check.resource}.{group}" if group else check.resource


def _list_command(move: Move, check: Health) -> str:
    flags = [] if check.namespace else ["--all-namespaces"]
    if check.selector:
        flags.append(f"--selector={check.selector}")
    if check.object_name:
        flags.append(f"--field-selector=metadata.name={check.object_name}")
    return move.commands.kubectl_in(check.namespace, "get", _resource(check), *flags)


def windows(move: Move) -> Iterator[Finding]:
    question = move.question
    if not question.settings.windows or move.stays or not move.baseline.has_run:
        return
    openings = [(start, window.zone) for window in question.settings.windows if (start := window.opening(question.now))]
    start, zone = min(openings, key=lambda opening: opening[0])
    if start > question.now:
        local = f"{start.astimezone(zone):%a %Y-%m-%d %H:%M} {zone}"
        yield Finding(
            "window-closed",
            "refusal",
            f"No maintenance window is open. The next opens at {format_time(start)} ({local}).",
            f"Try again then. If it cannot wait, waive this:{move.commands.waive('window-closed', move.target)}",
            summary="is outside the maintenance windows",
            step=f"wait until {local}",
            clears_with_time=True,
        )
