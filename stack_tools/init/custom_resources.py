"""Finds the plural and the scope of a custom resource. Only its CRD knows them, so nothing here guesses."""

import re
from typing import NamedTuple

from receipt.errors import BadInput
from stack_tools.changes.parts import CRD
from stack_tools.helm.rendering import Rendering, render
from stack_tools.manifests import Manifest, dig


class Served(NamedTuple):
    plural: str
    is_cluster_scoped: bool


def served_as(custom: Manifest, usual: Rendering, given_plural: str | None) -> Served:
    """Reads the chart's CRD of an object. With none, it takes the vendor's word, and raises BadInput to ask for it."""
    known = Served("customresourcedefinitions", True) if custom.kind == CRD else _from_crd(custom, usual)
    if known and given_plural not in (None, known.plural):
        raise BadInput(f"The plural of {custom.kind} is {known.plural}. Leave out --plural.")
    if known:
        return known
    if not given_plural:
        raise BadInput(
            f"The footprint must name the resource of {custom.kind}, and the chart has no CRD that gives its plural. "
            f"Find it with `kubectl api-resources --api-group={custom.group}`, and give it as --plural NAME."
        )
    return Served(given_plural, bool(re.match("Cluster[A-Z]", custom.kind)))


def _from_crd(custom: Manifest, usual: Rendering) -> Served | None:
    flags = ["--include-crds"]
    whole = render(usual.chart, usual.values, release=usual.release, namespace=usual.namespace, cluster_flags=flags)
    for spec in (found.body.get("spec") for found in whole.objects if found.kind == CRD):
        is_its_crd = (dig(spec, "group"), dig(spec, "names", "kind")) == (custom.group, custom.kind)
        if is_its_crd and (plural := dig(spec, "names", "plural")):
            return Served(str(plural), dig(spec, "scope") == "Cluster")
    return None
