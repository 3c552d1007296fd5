"""Reads what only the rollback hook of a chart from before markers needs."""

from contextlib import suppress
from dataclasses import replace

from preflight._read.legacy_marker import footprint_workloads
from preflight._verdict.facts import Facts, Question
from receipt._kube.cluster import Cluster
from receipt._parse.labels import split_label, version_in_label
from receipt.bundle import CHART_LABEL
from receipt.errors import Unreadable
from receipt.model import Receipt

_USUAL_LABELS = (CHART_LABEL, "chart", "app.kubernetes.io/version")


def with_usual_labels(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """Adds the versions in the labels that most charts have. They are only a hint, so a failed read changes nothing."""
    follows_a_refusal = isinstance(facts.receipt, Receipt) and facts.receipt.refusal
    if question.marker is None and facts.applied is None and follows_a_refusal:
        with suppress(Unreadable):
            found = footprint_workloads(cluster, question)
            values = [workload.labels.get(key, "") for workload in found for key in _USUAL_LABELS]
            versions = (version_in_label(value, split_label(value)[0] or "") for value in values)
            return replace(facts, in_labels=tuple(filter(None, versions)))
    return facts
