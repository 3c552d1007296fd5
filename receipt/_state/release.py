"""What the receipt keeps of a release, worked out from its bundle."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from receipt.bundle import CHART_LABEL, Bundle
from receipt.errors import Unreadable
from receipt.model import Applied, Installed, Pinned, Receipt
from receipt.version import Version

if TYPE_CHECKING:
    from receipt._live_checks import Member


def release_of(receipt: Receipt, bundle: Bundle, marker: str | None = None) -> Installed:
    """What the receipt keeps about a bundle's release."""
    switches = dict(bundle.switches)
    for earlier in (receipt.installed, receipt.attempt.brings if receipt.attempt else None):
        for name, was_on in earlier.switches.items() if earlier else ():
            switches[name] = was_on or switches.get(name, False)
    turned_off = {}
    if bundle.members_off:
        from receipt._state.completion import members_turned_off

        turned_off = members_turned_off(receipt, bundle)
    return Installed(
        version=bundle.version,
        digest=bundle.digest,
        downgrade=bundle.policy.downgrade,
        component_downgrade={component.name: component.policy.downgrade for component in bundle.components},
        marker=marker or None,
        members={member.key: pinned_of(member) for member in bundle.members},
        turned_off=turned_off,
        blocking=tuple(m.id for m in bundle.migrations if m.blocking and m.runs_in(bundle.version)),
        switches=switches,
        inputs=bundle.inputs,
        runs=tuple(m.id for m in bundle.migrations if bundle.inputs and m.runs_in(bundle.version)),
    )


def pinned_of(member: "Member") -> Pinned:
    label = None if member.label == CHART_LABEL else member.label
    return Pinned(chart=member.chart, version=member.version, label=label, unchecked=not member.verify)


def component_tags(bundle: Bundle) -> dict[str, str]:
    return {component.name: component.tag for component in bundle.components}


def component_records(receipt: Receipt, stack_version: Version, tags: Mapping[str, str]) -> dict[str, Applied]:
    """One that is switched off keeps its record, since its data may outlive it."""
    records = dict(receipt.components)
    for name, tag in tags.items():
        extra = records.pop(name).extra if name in records else {}
        if version := Version.from_tag(tag):
            records[name] = Applied(version=version, stack_version=stack_version, extra=extra)
    return records


def check_owner(receipt: Receipt, bundle: Bundle) -> Unreadable | None:
    if receipt.stack in (None, *bundle.stack_names):
        return None
    return Unreadable(
        f"The receipt is that of the stack {receipt.stack!r}, and the bundle is for {bundle.stack!r}.",
        "Give each stack its own instance name. If the stack was renamed, the newer bundle must list the old name in "
        "`formerly`. To go back over a rename, correct the receipt's key 'stack'.",
    )
