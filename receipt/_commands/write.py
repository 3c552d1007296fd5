"""`stack-receipt write`: look at what is in place, record it, and say what is not."""

import argparse
import hashlib
from contextlib import suppress
from dataclasses import replace

from receipt._commands import show
from receipt._commands.exit_status import explain, warn
from receipt._commands.flags import from_chart
from receipt._commands.session import Session
from receipt._kube.cluster import Cluster
from receipt._kube.components import load_workload, mark_of_workload, version_in_mark
from receipt._kube.events import announce
from receipt._kube.members import read_members
from receipt._live_checks import Component
from receipt._lock.hook import Locking
from receipt._state import recording
from receipt._state.completion import Seen
from receipt._state.store import once
from receipt.bundle import Bundle
from receipt.errors import GateError, Refused, Unreadable
from receipt.model import Receipt


def write(args: argparse.Namespace) -> int:
    session = None
    try:
        session = Session(args)
        _write(session, args)
    except Exception as error:
        if session and (args.best_effort or from_chart("JOB")):
            _record_failure(session, error)
        if not args.best_effort:
            raise
        warn(f"WARNING: the receipt was not written. {explain(error)}")
        if not isinstance(error, Refused):
            warn("Once that is fixed, apply this version again to record it.")
    return 0


def _write(session: Session, args: argparse.Namespace) -> None:
    bundle, stamp = session.read_bundle(), session.stamp()
    locking = Locking(session, bundle) if args.lock == "on" else None
    if locking:
        locking.check_applied()
    seen: Seen | None = None
    if bundle.members and session.cluster:
        # A member that cannot be read must leave time to record that.
        with session.cluster.sparing(session.timeout / 3):
            seen = read_members(session.cluster, bundle.members, session.settings.helm_records)
            bundle = replace(bundle, components=tuple(_as_observed(session.cluster, c) for c in bundle.components))
    elif bundle.members:
        warn("WARNING: there is no cluster, so the bundle's releases were not checked.")
    if bundle.inputs and session.cluster:
        shown = [_hash_of_workload(session.cluster, session.namespace, one) for one in bundle.components]
        bundle = replace(bundle, inputs=" ".join([bundle.inputs, *shown]))

    def change(receipt: Receipt) -> Receipt:
        return recording.write(receipt, stamp, bundle, marker=args.marker, gated=args.gated, seen=seen)

    receipt = session.store.update(once(stamp.id, change))
    if locking:
        locking.narrow(receipt)
    if receipt.attempt or receipt.version != bundle.version:
        text = _not_recorded(bundle, receipt)
        announce(session, from_chart("JOB"), "UpgradeUnfinished", text)
    else:
        text = f"Recorded {bundle.stack} {bundle.version} in {session.store.where}."
    session.say(text, show.as_json(receipt))


def _as_observed(cluster: Cluster, component: Component) -> Component:
    """The component with the version that its workload has, which in a stack another release decides."""
    try:
        workload = load_workload(cluster, component)
        version = workload and version_in_mark(component, mark_of_workload(component, workload))
    except Unreadable as error:
        warn(f"WARNING: {component.name} is recorded as the bundle has it. {error}")
        return component
    if not version or (component.version and version.overlaps(component.version)):
        return component
    warn(f"WARNING: {component.workload} has {component.name} {version}, and the bundle says {component.tag}.")
    return replace(component, tag=str(version))


def _hash_of_workload(cluster: Cluster, namespace: str, component: Component) -> str:
    """Hashes what a workload shows, as `_shortcut.tpl` does. Gives "unsure" unless that is the bundle's version."""
    with suppress(Unreadable), cluster.sparing(cluster.time_left * 2 / 3):
        workload = load_workload(cluster, component) if component.workload.namespace == namespace else None
        version = workload and version_in_mark(component, mark_of_workload(component, workload))
        if workload and version and component.version and version.overlaps(component.version):
            pod = workload["spec"]["template"]
            images = [one["image"] for one in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])]
            labels = [(one["metadata"].get("labels") or {}).get(component.label, "") for one in (workload, pod)]
            return hashlib.sha256("\n".join([*images, *labels, ""]).encode()).hexdigest()[:8]
    return "unsure"


def _not_recorded(bundle: Bundle, receipt: Receipt) -> str:
    head = f"{bundle.stack} {bundle.version} is not recorded"
    if not receipt.attempt:
        return f"{head}: no release has changed, so the receipt stays at {receipt.version}. Check your selector."
    lines = [f"  {name} {why}" for name, why in receipt.attempt.lagging.items()]
    advice = "Apply the rest. If `helmfile apply` skips a release, as it does a failed one, use `sync`."
    if not bundle.members:
        advice = "The next gate records it once that is complete."
    return "\n".join([f"{head} yet, because it is not wholly in place:", *lines, advice])


def _record_failure(session: Session, error: Exception) -> None:
    # Otherwise it is the receipt itself that cannot be written, or that belongs to another stack.
    if not isinstance(error, Unreadable):
        with suppress(GateError):
            session.store.update(lambda receipt: recording.note_failure(receipt, session.stamp(), explain(error)))
    announce(session, from_chart("JOB"), "ReceiptNotWritten", f"The receipt was not written. {explain(error)}")
