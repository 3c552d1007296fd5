"""The rules on what no receipt shows: components, other stacks, health and maintenance windows."""

from collections.abc import Iterator
from dataclasses import replace

from preflight.facts import Running
from preflight.move import Finding, Move, undecided
from preflight.rules import barrier_finding
from receipt.bundle import Component, Health, strictest
from receipt.checkpoints import crossed_barriers, goes_too_far_back, route, skipped_checkpoints, skipped_stops
from receipt.errors import Unreadable
from receipt.text import format_time, one_line
from receipt.version import Version


def components(move: Move) -> Iterator[Finding]:
    for component in move.bundle.components:
        name = component.name
        if name not in move.facts.components:
            continue
        if isinstance(live := move.facts.components[name], Unreadable):
            yield undecided("component-skipped", f"the version of {name} is unreadable", live, name)
            continue
        if unnumbered := [*(live.unnumbered if live else ()), *([] if component.version else [component.tag])]:
            message = f"{one_line(unnumbered[0])!r} has no version number, so that of {name} cannot be checked."
            remedy = "Use a tag that starts with the version."
            if component.image_pattern and live and live.unnumbered:
                remedy = f"Use an image whose name matches {one_line(component.image_pattern)}"
            yield Finding("component-skipped", "warning", message, remedy, name)
        if versions := live.versions if live else () if move.origin.source == "fresh" else _said(move, name):
            yield from _component_move(move, component, versions, "runs" if live else "last ran")
        if live and not component.pinned:
            yield from _drift(move, component, live)


def _said(move: Move, name: str) -> tuple[Version, ...]:
    """What the receipt and its open attempt say of a component, lowest first."""
    record, attempt = move.receipt.components.get(name), move.receipt.attempt
    span = attempt.components.get(name) if attempt else None
    return tuple(sorted([*([record.version] if record else []), *([span.lowest, span.highest] if span else [])]))


def _component_move(move: Move, component: Component, versions: tuple[Version, ...], runs: str) -> Iterator[Finding]:
    name, policy, target = component.name, component.policy, component.version
    others = [version for version in versions if target and not version.overlaps(target)]
    if not (target and others):
        return
    lowest, highest = others[0], others[-1]
    brings = f"{'its tag is set to' if component.pinned else 'this release brings'} {target}"
    for barrier in crossed_barriers(policy, lowest, target):
        yield barrier_finding(move, barrier, name, name)._replace(
            summary=f"takes {name} from {lowest} to {target}, which needs manual work"
        )
    if skipped := skipped_checkpoints(policy, lowest, target):
        stops = {stop for stop, _ in skipped_stops(policy, lowest, target)}
        hops = list(route(policy, lowest, skipped))
        step = f"bring {name} to {hops[0].name} first"
        yield Finding(
            "component-skipped",
            "refusal",
            f"{name} {runs} {lowest}, and {brings}. It must pass through {', then '.join(map(str, hops[:5]))}.",
            f"{'Set its tag to' if component.pinned else 'Install a release that brings'} {name} {hops[0]}, "
            f"and let every pod of {component.workload} restart on it.\nIf its data has been through that, or is gone, "
            f"waive this:{move.place.waive('component-skipped', move.target, name)}",
            name,
            f"takes {name} from {lowest} to {target}",
            step,
            url=next((stop.url for stop in policy.stops if stop.name in stops and stop.url), None),
        )
    release = move.receipt.release
    downgrade = strictest(policy.downgrade, release.component_downgrade.get(name) if release else None)
    if goes_too_far_back(replace(policy, downgrade=downgrade), highest, target):
        # Abandoning an attempt always passes, unless a migration is irreversible.
        record = move.receipt.components.get(name)
        abandons = move.stays and move.receipt.attempt and (record is None or record.version == target)
        yield Finding(
            "component-downgrade",
            "warning" if abandons else "refusal",
            f"{name} {runs} {highest}, and {brings}, which may not read its data.",
            f"Keep {name} at {highest} or later.\nIf you have restored its data as it was under {target}, waive this:"
            + move.place.waive("component-downgrade", move.target, name),
            name,
            f"takes {name} back from {highest} to {target}",
            f"keep {name} at {highest} or later",
        )


def _drift(move: Move, component: Component, live: Running) -> Iterator[Finding]:
    name, record = component.name, move.receipt.components.get(component.name)
    # A release that did not declare the component, or had it switched off, left the record as it was.
    if not record or record.stack_version != move.receipt.version:
        return
    said = _said(move, name)
    gaps = [(version, min(max(version, said[0]), said[-1])) for version in live.versions]
    if not (gaps := [(version, nearest) for version, nearest in gaps if not version.overlaps(nearest)]):
        return
    width = {"major": 1, "minor": 2, "any": 0, "none": 1}[component.policy.step]
    whole = [(version, nearest) for version, nearest in gaps if version.line[:width] != nearest.line[:width]]
    version, nearest = (whole or gaps)[0]
    mend = f"Apply {move.receipt.version} again, whole, and let every pod of {component.workload} restart."
    yield Finding(
        "receipt-drift",
        # Applying the installed version again is the cure.
        "refusal" if whole and not move.stays else "warning",
        f"{name} runs {version}, and the receipt says {nearest}.",
        (f"{mend}\n" if version < nearest else "")
        + f"If {version} is intended, waive this:{move.place.waive('receipt-drift', move.target, name)}",
        name,
        f"finds {name} at {version}, not at the recorded {nearest}",
        f"apply {move.receipt.version} again" if version < nearest else f"confirm that {name} {version} is intended",
    )


def requirements(move: Move) -> Iterator[Finding]:
    for need in move.bundle.requires:
        if move.stays or need not in move.facts.peers:
            continue
        if isinstance(peer := move.facts.peers[need], Unreadable):
            yield undecided("requirement-unmet", f"the receipt of {need.instance} is unreadable", peer, need.instance)
            continue
        attempted = peer.attempt.lowest if peer and peer.attempt else None
        lowest = min(peer.version, attempted or peer.version) if peer and peer.version else None
        if lowest is None or move.policy.rank(lowest) < need.at_least:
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
            look = move.place.kubectl_in(check.namespace, "describe", _resource(check), which)
            remedy = f"Mend it, then try again. A patch release is not held up. To look:{look}"
            summary = f"fails the health check {name}"
            yield Finding("health-failed", "refusal", f"{name} {failure}.", remedy, name, summary, f"mend {name}")


def _resource(check: Health) -> str:
    group = check.api_version.rpartition("/")[0]
    return f"{check.resource}.{group}" if group else check.resource


def _list_command(move: Move, check: Health) -> str:
    flags = [] if check.namespace else ["--all-namespaces"]
    if check.selector:
        flags.append(f"--selector={check.selector}")
    if check.object_name:
        flags.append(f"--field-selector=metadata.name={check.object_name}")
    return move.place.kubectl_in(check.namespace, "get", _resource(check), *flags)


def windows(move: Move) -> Iterator[Finding]:
    question = move.question
    if not question.settings.windows or move.stays or not move.has_run:
        return
    openings = [(start, window.zone) for window in question.settings.windows if (start := window.opening(question.now))]
    start, zone = min(openings, key=lambda opening: opening[0])
    if start > question.now:
        local = f"{start.astimezone(zone):%a %Y-%m-%d %H:%M} {zone}"
        yield Finding(
            "window-closed",
            "refusal",
            f"No maintenance window is open. The next opens at {format_time(start)} ({local}).",
            f"Try again then. If it cannot wait, waive this:{move.place.waive('window-closed', move.target)}",
            summary="is outside the maintenance windows",
            step=f"wait until {local}",
            clears_with_time=True,
        )
