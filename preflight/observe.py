"""Reads the facts that a request allows. Nothing here judges them."""

from dataclasses import replace
from functools import partial

from preflight import footprint
from preflight.facts import Facts, Present, Running
from preflight.legacy import first_shown, read_legacy_marker
from preflight.request import Request
from preflight.rollouts import unfinished_rollouts
from receipt.changes.completion import check_owner
from receipt.errors import Unreadable, fact
from receipt.jobs import job_states
from receipt.live_checks import Component
from receipt.marker import Marker, finished_name, load_marker, marker_name
from receipt.members import read_members
from receipt.model import Receipt
from receipt.objects import Manifest, Reader, Resource, labels_of
from receipt.probes import CHART_LABEL, LegacyProbe, Probe, Reading
from receipt.store import Source, load_receipt

_PLACES_OF_THE_CHART = (LegacyProbe(label=CHART_LABEL), LegacyProbe(helm="chart"))
_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def observe(request: Request, store: Source, reader: Reader | None, *, live: bool = True) -> Facts:
    """Reads the receipt, and then all that the cluster has to say, apart from its health.

    Without `live`, it reads only what is installed and whether that has run, which a saved file shows too.
    """
    receipt = fact(store.load)
    if isinstance(receipt, Receipt):
        receipt = check_owner(receipt, request.bundle) or receipt
    if isinstance(receipt, Unreadable):
        # A rollback still needs the mode in the marker.
        marker = _with_marker(request, Facts(), reader).marker if reader and request.is_rollback else None
        return Facts(receipt, marker=marker)
    if reader is None:
        return from_receipt_alone(request, store.where, receipt)

    facts = Facts(receipt)
    for step in (_with_marker, _with_what_is_present, _with_finished, _with_legacy_marker):
        facts = step(request, facts, reader)
    if request.is_rollback:
        return facts
    for step in _LIVE_READS if live else (_with_rollouts,):
        facts = step(request, facts, reader)
    return facts


def from_receipt_alone(request: Request, where: str, receipt: Receipt | None) -> Facts:
    """Gives the facts where there is no cluster."""
    facts = Facts(receipt, not_run=request.bundle.needs_cluster)
    if (receipt and receipt.version) or request.adoption:
        return facts
    if receipt and receipt.attempt:
        return replace(facts, present=Present("what the open attempt may have left"))
    if receipt and receipt.refusal and "(no receipt) ->" in receipt.refusal.summary:
        marker = Marker(receipt.refusal.applied) if receipt.refusal.applied else None
        return replace(facts, present=Present("an installation when the gate last ran"), marker=marker)
    error = Unreadable(
        f"{where} records no version, and there is no cluster in which to look for an installation.",
        "Say what is there with --from VERSION, --from fresh or --from unrecorded, in place of --receipt.",
    )
    return replace(facts, present=error)


def _recorded(facts: Facts) -> Receipt:
    return facts.receipt if isinstance(facts.receipt, Receipt) else Receipt()


def _with_marker(request: Request, facts: Facts, reader: Reader) -> Facts:
    name = marker_name(_recorded(facts), request.commands.instance) if request.marker is None else request.marker
    if not name:
        return facts
    return replace(facts, marker=fact(partial(load_marker, reader, request.commands.namespace, name)), marker_name=name)


def _with_what_is_present(request: Request, facts: Facts, reader: Reader) -> Facts:
    """Looks for the footprint. Unless that or the marker shows the release, it looks for the release itself too."""
    if request.is_rollback:
        return replace(facts, present=Present("the release that is being rolled back", is_workload=True))
    found = fact(partial(footprint.first_match, reader, request))
    facts = replace(facts, present=found, looked_for=tuple(map(str, request.bundle.footprint or ())))
    is_explained = facts.marker or facts.has_workloads or isinstance(found, Unreadable)
    if is_explained or not request.owns_its_release:
        return facts
    # A person's right to Helm's records is needed only where the receipt has no version.
    reads_records = bool(request.deployed) or not _recorded(facts).version
    return replace(facts, present=fact(partial(footprint.own_release, reader, request, reads_records)) or found)


def _with_finished(request: Request, facts: Facts, reader: Reader) -> Facts:
    """Reads what the precheck alone has left. No marker shows whether a gate has taken that in."""
    if not facts.marker_name:
        return facts
    finished = fact(partial(load_marker, reader, request.commands.namespace, finished_name(facts.marker_name)))
    if not isinstance(finished, Unreadable):
        return replace(facts, finished=finished)
    if isinstance(facts.marker, Unreadable):
        remedies = dict.fromkeys([facts.marker.remedy, finished.remedy])
        return replace(facts, marker=Unreadable(str(facts.marker), "\n".join(remedies)))
    return replace(facts, marker=finished)


def _with_legacy_marker(request: Request, facts: Facts, reader: Reader) -> Facts:
    """Reads the legacy marker, which only releases with no marker need."""
    if facts.marker is not None:
        return facts
    return replace(facts, legacy=fact(partial(read_legacy_marker, reader, request, facts.has_workloads)))


def _with_other_releases(request: Request, facts: Facts, reader: Reader) -> Facts:
    if request.may_install or facts.present or facts.marker or _recorded(facts).version:
        return facts
    return replace(facts, other_releases=footprint.releases_of_the_chart(reader, request))


def _with_rollouts(request: Request, facts: Facts, reader: Reader) -> Facts:
    """Reads the workloads whole, for their status and their images."""
    # After an uninstall nothing shows what has run. Beside a marker, the release's own workloads were not sought yet.
    if not (facts.has_workloads or facts.marker):
        return facts
    is_legacy = bool(facts.legacy_span) and not (_recorded(facts).highest or request.under_other_names)
    try:
        workloads = footprint.workloads(reader, request, whole=True)
        rollouts = unfinished_rollouts(reader, request, workloads, is_legacy=is_legacy)
    except Unreadable as error:
        # With a pinned digest, every move depends on these workloads.
        return replace(facts, rollouts=error, present=error if request.image_digest else facts.present)
    pinned = (str(one) for one in workloads if request.image_digest and _has_digest(one.manifest, request.image_digest))
    return replace(facts, rollouts=rollouts, runs_the_digest=next(pinned, None))


def _has_digest(workload: Manifest, digest: str) -> bool:
    return any(reading.text.endswith(f"@{digest}") for reading in Probe().readings(workload))


def _with_members(request: Request, facts: Facts, reader: Reader) -> Facts:
    members, receipt = request.bundle.members, _recorded(facts)
    seen = read_members(reader, members, request.settings, with_status=receipt.attempt is not None)
    if any(member.verify and member.key not in seen for member in members):
        facts = replace(facts, not_run=(*facts.not_run, "releases with verify: helm"))
    if facts.present is None and not receipt.version:
        # A member that is there proves an installation, whatever the footprint misses.
        there = (Present(f"the release {key}") for key, found in seen.items() if isinstance(found, tuple) and found)
        facts = replace(facts, present=next(there, None))
    return replace(facts, members=seen)


def _with_jobs(request: Request, facts: Facts, reader: Reader) -> Facts:
    tasks = {name: task for name, task in _recorded(facts).migrations.items() if name in request.bundle.migration_ids}
    return replace(facts, jobs=job_states(reader, tasks))


def _with_components_and_peers(request: Request, facts: Facts, reader: Reader) -> Facts:
    bundle = request.bundle
    if request.target != bundle.version:
        # The bundle of one release does not say what another brings or needs.
        skipped = [name for name in bundle.needs_cluster if name in ("components", "requires")]
        return replace(facts, not_run=(*facts.not_run, *skipped))
    components = {component.name: fact(partial(running, reader, component)) for component in bundle.components}
    peers = {need: fact(partial(load_receipt, reader, need.namespace, need.instance)) for need in bundle.requires}
    return replace(facts, components=components, peers=peers)


def _with_chart_versions(request: Request, facts: Facts, reader: Reader) -> Facts:
    """Reads which chart is installed: from the marker, or else from labels or Helm's record, or else the receipt."""
    bundle, marker, recorded = request.bundle, facts.marker, _recorded(facts).release
    if not bundle.chart_barriers:
        return facts
    if not bundle.chart_version or request.target != bundle.version:
        return replace(facts, not_run=(*facts.not_run, "chartBarriers"))
    if isinstance(marker, Marker) and marker.chart_version:
        return replace(facts, chart_versions=(marker.chart_version,))
    shown = fact(partial(first_shown, reader, request, _PLACES_OF_THE_CHART, facts.has_workloads or bool(marker)))
    last_recorded = (recorded.chart_version,) if recorded and recorded.chart_version else ()
    return replace(facts, chart_versions=shown or last_recorded)


_LIVE_READS = (
    _with_members,
    _with_other_releases,
    _with_rollouts,
    _with_jobs,
    _with_components_and_peers,
    _with_chart_versions,
)


def running(reader: Reader, component: Component) -> Running | None:
    """What a component runs. None if it is not there."""
    if not (readings := _readings(reader, component)):
        return None
    versions = sorted(reading.numbers for reading in readings if reading.numbers)
    unnumbered = sorted((reading for reading in readings if not reading.numbers), key=lambda reading: reading.text)
    return Running(tuple(versions), tuple(unnumbered))


def _readings(reader: Reader, component: Component) -> set[Reading]:
    """What its running pods say, since they can lag the template. With none, what its workload or its object says."""
    if not component.workload:
        return set(filter(None, [component.in_object(reader)]))
    workload = component.workload.load(reader)
    if workload is None:
        return set()
    selector = _selector(workload["spec"]["selector"])
    pods = reader.objects(Resource("v1", "pods", component.workload.namespace), selector=selector)
    own_pods = [pod for pod in pods if pod["status"].get("phase") == "Running" and _owns(workload, pod)]
    in_pods = [component.in_pod(workload, pod) for pod in own_pods]
    return {reading for reading in in_pods if reading and reading.text} or {component.in_workload(workload)}


def _selector(selector: Manifest) -> str:
    terms = [f"{key}={value}" for key, value in selector.get("matchLabels", {}).items()]
    for term in selector.get("matchExpressions", []):
        terms.append(_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values", []))))
    return ",".join(terms)


def _owns(workload: Manifest, pod: Manifest) -> bool:
    """A backup Job's pod often carries the same labels. A Deployment's pods belong to its ReplicaSets."""
    kind, name = workload["kind"], workload["metadata"]["name"]
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-{labels_of(pod).get('pod-template-hash')}"
    return any((owner["kind"], owner["name"]) == (kind, name) for owner in pod["metadata"].get("ownerReferences", []))
