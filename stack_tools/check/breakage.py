"""What an upgrade would break in the objects of a release, as they are now."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace

from preflight.decide import decide
from preflight.facts import Facts, Running
from preflight.request import Request
from receipt.kube.cluster import Cluster
from receipt.live_checks import Component, Workload
from receipt.model import Receipt
from receipt.policy import LineRules
from receipt.safety.move import Finding
from receipt.settings import Settings
from receipt.version import Version
from stack_tools.catalogue import Rules, note_beyond_known, rules_for_image
from stack_tools.changes.comparison import Change, compare, image_changes
from stack_tools.changes.parts import Container, Lasting, Name, lasting_parts
from stack_tools.check.waivers import Waived, WaivingByFlag, for_the_rules, waive_flag
from stack_tools.helm.charts import bundle_with_no_rules
from stack_tools.helm.rendering import objects_in
from stack_tools.manifests import Manifest

_REMEDIES = {
    "immutable-field-changed": "Give values that keep the field as it is, or follow the vendor's notes.",
    "data-object-dropped": "Give values that keep it in use. If the new release needs its data, move that first.",
    "stored-version-dropped": "Store the objects in a later version, and take this one out of status.storedVersions.",
}


def live_objects(cluster: Cluster, manifest: str, namespace: str) -> list[Manifest]:
    """The present state of the objects in a manifest that must last. People change them by hand, and delete some."""
    found = []
    for named in objects_in(manifest, namespace):
        if lasting_parts([named]):
            cluster.restart_clock()
            body = cluster.get(named.resource, named.name)
            found += [named._replace(body=body)] if body else []
    return found


def breakage(before: Lasting, after: Lasting, request: Request, waived: Sequence[Waived]) -> Iterator[Finding]:
    """Compares the live objects with the rendered ones. An image that has rules is judged by those."""
    declared = (one.workload for one in request.bundle.components if one.workload)
    covered = {Name(workload.kind, workload.namespace, workload.name) for workload in declared}
    judged = set()
    for name, container, rules, old, new in _images_with_rules(before, after):
        judged.add((name, container))
        # A chart with no rules may well have the name of its database. Its bundle has no digest.
        is_judged_as_the_app = request.bundle.digest and rules.stack == request.bundle.stack
        if name not in covered and not is_judged_as_the_app:
            yield from _by_the_rules(name, rules, old, new, request, waived)
    for change in compare(before, after):
        image = change.image
        has_rules = image and (change.name in covered or (change.name, image.old.name) in judged)
        if not (has_rules or (image and _is_the_app(image.new.tag, request))):
            yield finding_of(change)


def notes_on_images(before: Lasting, after: Lasting) -> Iterator[str]:
    """A note for each image that goes beyond what its rules are known to hold for."""
    notes = (note_beyond_known(rules, target) for _, _, rules, _, target in _images_with_rules(before, after))
    return filter(None, dict.fromkeys(notes))


def finding_of(change: Change) -> Finding:
    message, subject = f"The move {change.harm}", str(change.name)
    if change.is_warning:
        return Finding(change.code, "warning", message, subject=subject)
    remedy = f"{_REMEDIES[change.code]}\nIf that is taken care of, waive this:{waive_flag(change.code, subject)}"
    summary = {"data-object-dropped": "loses the data of"}.get(change.code, "cannot be applied to")
    return Finding(change.code, "refusal", message, remedy, subject, f"{summary} {subject}")


def _is_the_app(tag: str, request: Request) -> bool:
    return request.bundle.policy.step != "any" and Version.from_tag(tag) == request.target


def _images_with_rules(before: Lasting, after: Lasting) -> Iterator[tuple[Name, str, Rules, Version, Version]]:
    """Each container with data whose image has rules: its workload, its name, the rules, and the two versions."""
    for name, (old, new) in image_changes(before, after, _is_the_same_software):
        rules = rules_for_image(new.repository) or rules_for_image(old.repository)
        start, target = Version.from_tag(old.tag), Version.from_tag(new.tag)
        if rules and start and target:
            yield name, old.name, rules, start, target


def _is_the_same_software(old: Container, new: Container) -> bool:
    """Charts move between builds of one database, as from bitnami/postgresql to postgres."""
    if old.software == new.software:
        return True
    rules = rules_for_image(old.repository)
    return rules is not None and rules.is_for_image(new.repository)


def _by_the_rules(
    name: Name, rules: Rules, start: Version, target: Version, request: Request, waived: Sequence[Waived]
) -> Iterator[Finding]:
    """Judges an image as a component of a release that stays as it is."""
    policy = rules.bundle_for(target).policy
    component = Component(
        name=rules.stack,
        workload=Workload(kind=name.kind, name=name.name, namespace=name.namespace),  # type: ignore[arg-type]
        version=target,
        tag=str(target),
        **{one.name: getattr(policy, one.name) for one in fields(LineRules)},
    )
    bundle = replace(bundle_with_no_rules(request.bundle.stack, request.target), components=(component,))
    settings = Settings(waivers=for_the_rules(waived, request.target))
    facts = Facts(Receipt(version=request.target), components={component.name: Running((start,))}, supposed=True)
    question = Request(bundle, request.target, request.now, settings=settings, commands=WaivingByFlag())
    for finding in decide(question, facts).findings:
        message = f"{name} goes from {start} to {target}. {finding.message}"
        severity = "warning" if rules.policy.advisory else finding.severity
        yield finding._replace(message=message, severity=severity, url=finding.url or rules.source, voids_route=False)
