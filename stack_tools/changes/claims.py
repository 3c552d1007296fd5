"""The claims that an upgrade leaves behind with their data, while the product starts on something empty."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from preflight.footprint import CLAIM
from stack_tools.changes.parts import Container, Lasting, Name


class _Use(NamedTuple):
    """Which software uses a claim, and at which paths. Both are empty if no workload shows that."""

    software: frozenset[str] = frozenset()
    paths: frozenset[str] = frozenset()

    def plus(self, containers: list[Container], claims: tuple[str, ...]) -> "_Use":
        users = [one for one in containers if not one.mounts or any(name in claims for name, _ in one.mounts)]
        paths = {path for one in users for name, path in one.mounts if name in claims}
        return _Use(self.software | {one.software for one in users}, self.paths | paths)

    def may_be_like(self, other: "_Use") -> bool:
        is_known = self.software and other.software
        return not is_known or bool(self.software & other.software or self.paths & other.paths)


def replaced_claims(before: Lasting, after: Lasting) -> Iterator[tuple[Name, Name]]:
    """Each claim or StatefulSet whose data is no longer used, with the object that starts without that data."""
    old, new = _stores(before), _stores(after)
    for name, use in sorted(old.items()):
        if _is_still_used(name, before, new, was_mounted=bool(use.software)):
            continue
        # A claim that the chart only names was made by somebody else, who may have filled it.
        successors = [one for one in new if one in after and one not in old and use.may_be_like(new[one])]
        if not successors:
            heirs = (one for one in after if _may_need(name, one, before))
            successors = [one for one in heirs if _runs_without_claims(after, one, use)]
        if successors:
            yield name, max(sorted(successors), key=lambda one: SequenceMatcher(None, name.name, one.name).ratio())


def _stores(parts: Lasting) -> dict[Name, _Use]:
    """Every claim that a release makes or mounts. A StatefulSet stands for the claims that it makes."""
    stores = {name: _Use() for name in parts if name.kind == CLAIM}
    for name, part in parts.items():
        if part.has_claims:
            stores[name] = _Use().plus(part.containers_with_data, part.claim_templates)
        for claim in part.claims:
            key = Name(CLAIM, name.namespace, claim)
            stores[key] = stores.get(key, _Use()).plus(part.containers_with_data, (claim,))
    return stores


def _is_still_used(name: Name, before: Lasting, new: dict[Name, _Use], *, was_mounted: bool) -> bool:
    if name in new:
        return bool(new[name].software) or not was_mounted
    if name.kind == CLAIM:
        return False
    # A StatefulSet's claims are called TEMPLATE-NAME-NUMBER, and another workload can mount one by that name.
    own = "|".join(re.escape(f"{template}-{name.name}-") + "[0-9]+" for template in before[name].claim_templates)
    return any(one.namespace == name.namespace and re.fullmatch(own, one.name) for one in new)


def _may_need(store: Name, workload: Name, before: Lasting) -> bool:
    """True for a workload that mounted this claim, or that is new where a StatefulSet goes."""
    if store.kind == CLAIM:
        return workload in before and workload.namespace == store.namespace and store.name in before[workload].claims
    return workload not in before


def _runs_without_claims(parts: Lasting, name: Name, use: _Use) -> bool:
    part = parts[name]
    return not part.containers_with_data and any(one.software in use.software for one in part.containers)
