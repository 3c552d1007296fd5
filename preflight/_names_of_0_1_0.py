"""What stays only because 0.1.0 offered it. No other code of this project uses this module."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from preflight._report.commands import CommandBuilder
from preflight._verdict.facts import Facts
from preflight._verdict.reconcile import declared
from receipt._policy.baseline import Source
from receipt._policy.checkpoints import Checkpoint, stops_between
from receipt.bundle import Bundle, Policy
from receipt.errors import Unreadable
from receipt.model import Receipt
from receipt.settings import Adoption
from receipt.version import Version

# Each module of 0.1.0 that has moved, with the modules that now hold its names. A package has none.
MODULES = {
    "preflight.charts": ["preflight._helm.charts"],
    "preflight.check": ["preflight._check.command"],
    "preflight.checkpoints": [__name__, "receipt._policy.checkpoints", "receipt._policy.route"],
    "preflight.ci": [],
    **{f"preflight.ci.{name}": [f"preflight._ci.{name}"] for name in ("lint", "problems", "releases", "series")},
    "preflight.ci.matrix": [__name__, "preflight._ci.matrix"],
    "preflight.ci.bundle_lints": ["preflight._ci.lints.bundle"],
    "preflight.ci.helmfile": ["preflight._ci.lints.helmfile_layout"],
    "preflight.ci.series_lints": ["preflight._ci.lints.series"],
    "preflight.decide": ["preflight._verdict.supposed", "preflight._verdict.decide"],
    "preflight.expressions": ["preflight._read.expressions"],
    "preflight.facts": ["preflight._verdict.supposed", "preflight._verdict.facts"],
    "preflight.health": ["preflight._read.health"],
    "preflight.live_rules": ["preflight._rules.live", "preflight._rules.components"],
    "preflight.move": ["preflight._verdict.move"],
    "preflight.observe": [__name__, "receipt.errors", "preflight._read.receipt_alone", "preflight._read.observe"],
    "preflight.origin": [__name__],
    "preflight.record": ["receipt._kube.events", "preflight._check.record"],
    "preflight.remedies": [__name__, "preflight._report.commands"],
    "preflight.report": ["preflight._report.json_report", "preflight._report.report"],
    "preflight.rules": [
        f"preflight._rules.{name}"
        for name in ("adoption", "rollback", "installed", "unreadable", "going_back", "versions", "migrations")
    ]
    + ["preflight._rules.blocked"],
    "preflight.upgrade": [],
    **{
        f"preflight.upgrade.{name}": [f"preflight._upgrade.{name}"]
        for name in ("command", "outcome", "plan", "repository", "walk")
    },
    "preflight.upgrade.helm": ["preflight._helm.runner"],
    "preflight.upgrade.hooks": ["preflight._helm.hooks"],
    "preflight.workloads": ["receipt._kube.components", "preflight._read.components"],
}

Place = CommandBuilder
Moves = dict[tuple[str, str], dict[str, Any]]


class Origin(NamedTuple):
    source: Source
    installed: Version | None = None
    lowest: Version | None = None
    highest: Version | None = None

    @property
    def unrecorded(self) -> bool:
        return self.lowest is None and self.source not in ("fresh", "unknown")


def resolve(facts: Facts, adoption: Adoption | None) -> Origin:
    if isinstance(facts.receipt, Unreadable):
        return Origin("unknown")
    baseline = declared(facts.receipt or Receipt(), facts, adoption)
    return Origin(baseline.source, baseline.installed, baseline.lowest, baseline.highest)


def skipped_stops(policy: Policy, installed: Version, target: Version) -> Iterator[tuple[str, Checkpoint]]:
    return ((stop.name, point) for stop, point in stops_between(policy, installed, target))


def needs_cluster(bundle: Bundle) -> tuple[str, ...]:
    return bundle.needs_cluster
