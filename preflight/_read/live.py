"""Reads the facts that few bundles need: a stack's members, components, other stacks and health."""

from dataclasses import replace
from functools import partial
from itertools import count

from preflight._read import health
from preflight._read.components import running
from preflight._verdict.decide import decide
from preflight._verdict.facts import Facts, Question
from preflight._verdict.move import Move
from receipt._kube.cluster import Cluster
from receipt._kube.members import read_members
from receipt._state.store import ConfigMapStore
from receipt.errors import Unreadable, fact
from receipt.model import Receipt

_SECONDS_TO_RECORD = 10
_LAST_MOMENT = 2


def with_members(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    members = question.bundle.members
    has_attempt = isinstance(facts.receipt, Receipt) and facts.receipt.attempt is not None
    seen = read_members(cluster, members, question.settings.helm_records, with_status=has_attempt)
    unread = ("releases with verify: helm",) if any(m.verify and m.key not in seen for m in members) else ()
    has_version = isinstance(facts.receipt, Receipt) and facts.receipt.version is not None
    if facts.footprint is None and not has_version:
        # A member that is there proves an installation, whatever the footprint misses.
        there = [f"the release {key}" for key, found in seen.items() if isinstance(found, tuple) and found]
        facts = replace(facts, footprint=next(iter(there), None))
    return replace(facts, members=seen, not_run=(*facts.not_run, *unread))


def with_live_checks(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    move = Move(question, facts)
    facts = _with_components_and_peers(move, facts, cluster)
    return _with_health(question, facts, cluster) if question.bundle.health and move.needs_health else facts


def _with_components_and_peers(move: Move, facts: Facts, cluster: Cluster) -> Facts:
    bundle = move.bundle
    if move.target != bundle.version:
        # The bundle of one release does not say what another brings or needs.
        skipped = [name for name in bundle.needs_cluster if name in ("components", "requires")]
        return replace(facts, not_run=(*facts.not_run, *skipped))
    components = {c.name: fact(partial(running, cluster, c)) for c in bundle.components}
    needs = () if move.stays else bundle.requires
    peers = {need: fact(ConfigMapStore(cluster, need.namespace, need.instance).load) for need in needs}
    return replace(facts, components=components, peers=peers)


def _with_health(question: Question, facts: Facts, cluster: Cluster) -> Facts:
    """All checks must pass in one round. Rounds repeat only while waiting could change the verdict."""
    with cluster.sparing(min(cluster.timeout / 5, _SECONDS_TO_RECORD)):
        for rounds in count():
            outcomes = {c.name: fact(partial(health.failure, cluster, c)) for c in question.bundle.health}
            # A round that the deadline cut short says less than the one before it.
            cut = cluster.time_left < _LAST_MOMENT and any(isinstance(o, Unreadable) for o in outcomes.values())
            if rounds == 0 or not cut:
                facts = replace(facts, health=outcomes)
            if decide(question, facts).blocking != {"health-failed"} or not cluster.pause(rounds, at_least=1):
                break
    return facts
