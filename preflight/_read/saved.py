"""Reads the facts from a file. If it is a List with more than the receipt, its other objects count too."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from preflight._read.label_selectors import matches
from preflight._read.observe import observe
from preflight._verdict.facts import Facts, Question
from receipt._kube.cluster import Cluster, Resource
from receipt._parse.document import read_document
from receipt._parse.names import RECEIPT_SUFFIX
from receipt._state.store import ConfigMapStore, Store
from receipt.errors import BadInput, Unreadable
from receipt.model import Receipt


class _SavedCluster(Cluster):
    """Answers reads from the objects that `kubectl get -o yaml` has saved."""

    def __init__(self, items: list[dict[str, Any]]) -> None:
        self._items = items

    def get(self, resource: Resource, name: str) -> dict[str, Any] | None:
        return next(self.objects(resource, name=name), None)

    def objects(self, resource: Resource, *, selector: str = "", name: str = "", **_: Any) -> Iterator[dict[str, Any]]:
        for item in self._items:
            metadata, kind = item["metadata"], str(item.get("kind", "ConfigMap")).lower()
            is_there = (
                resource.plural.startswith(kind.removesuffix("y")) and metadata.get("namespace") == resource.namespace
            )
            if (
                is_there
                and name in ("", metadata["name"])
                and (not selector or matches(selector, metadata.get("labels") or {}))
            ):
                yield item


def observe_saved(question: Question, store: Store, path: str) -> Facts:
    items, alone = _items(path), observe(question, store, None)
    receipts = [item for item in items if item["metadata"]["name"].endswith(RECEIPT_SUFFIX)]
    if len(receipts) == len(items) or (receipts and isinstance(alone.receipt, Unreadable)):
        return alone
    cluster, namespace = _SavedCluster(items), question.commands.namespace
    if not receipts:
        store = ConfigMapStore(cluster, namespace, question.commands.instance)
    # A file says nothing of what was not saved, so no live check runs, and an absent Job or workload means nothing.
    bundle = replace(question.bundle, components=(), requires=(), health=(), members=())
    facts = observe(replace(question, bundle=bundle), store, cluster)
    not_run = tuple(name for name in question.bundle.needs_cluster if name not in bundle.needs_cluster)
    facts = replace(facts, jobs={}, not_run=not_run)
    if facts.footprint:
        return facts
    has_version = isinstance(facts.receipt, Receipt) and facts.receipt.version
    footprint = None if has_version or facts.applied else alone.footprint if receipts else _nothing_in(path, namespace)
    return replace(facts, footprint=footprint, looked_for=(), not_run=("footprint", *not_run))


def _items(path: str) -> list[dict[str, Any]]:
    """The named objects of a List. The store says what is wrong with any other file."""
    try:
        content = read_document(path).value
    except BadInput:
        return []
    items = content.get("items") if isinstance(content, dict) else None
    objects = [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    return [
        one for one in objects if isinstance(one.get("metadata"), dict) and isinstance(one["metadata"].get("name"), str)
    ]


def _nothing_in(path: str, namespace: str) -> Unreadable:
    return Unreadable(
        f"{path}: this List holds no receipt, and nothing of the footprint in the namespace {namespace}.",
        "Name the customer's namespace with -n and their release with --instance, or ask with --from.",
    )
