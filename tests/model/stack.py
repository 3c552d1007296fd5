"""A stack under helmfile: a small model of its members, with the real gate and writer.

Each step checks the receipt and the verdict against what the members really run.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

from preflight._check.record import recorded
from preflight._verdict.decide import decide
from preflight._verdict.facts import Facts, Question
from receipt._state import history, recording, reports
from receipt._state.completion import Sighting
from receipt.model import Receipt
from receipt.settings import Settings
from tests.world import NOW, V, bundle

VERSIONS = ["1.0.0", "1.1.0", "2.0.0", "2.1.0", "3.0.0", "4.0.0"]
# In the order in which helmfile applies them.
DATA, APPS = ["cache", "db", "schema"], ["api", "legacy", "web", "site", "search"]
BLOCKING = {"id": "add-tenants", "introducedIn": "2.0.0", "blocking": True}


@cache
def release(version, search=False):
    """`legacy` is removed in 2, and `web` is renamed in 3. The chart of `cache` changes only once."""
    major = V(version).major
    members = [{"name": "cache", "version": "7.0.0" if major < 3 else "8.0.0", "verify": "helm"}]
    members += [{"name": name, "verify": "helm"} for name in ("db", "schema")]
    members += [{"name": "api"}, {"name": "web" if major < 3 else "site"}, {"name": "search", "when": "search"}]
    members += [{"name": "legacy"}] if major == 1 else []
    fields = {"vars": {"search": False}, "releases": members, "migrations": [BLOCKING] if major > 1 else []}
    return bundle(version, {"search": search}, **fields)


@dataclass
class Live:
    """One Helm release."""

    # The version on its workloads, which change before a post-upgrade hook runs.
    label: object = None
    deployed: object = None
    # The version of its newest revision, if that one failed.
    failed: object = None

    def sightings(self, member):
        if member.verify == "label":
            return (Sighting("a workload", member.chart, self.label),) if self.label else ()
        revisions = {"failed": self.failed, "deployed": self.deployed}
        return tuple(Sighting("a revision", member.chart, at, None, state) for state, at in revisions.items() if at)

    def runs(self, member):
        if member.verify == "label":
            return self.label == member.version
        return self.deployed == member.version and not self.failed


@dataclass
class Stack:
    receipt: Receipt = field(default_factory=Receipt)
    live: dict = field(default_factory=dict)
    search: bool = False
    # The newest Job of the blocking migration.
    task: str | None = None
    # The highest version that the gate has allowed since the stack was last at rest.
    highest: object = None
    has_old_data: bool = False
    decision: object = None
    clock: int = 0

    def stamp(self):
        self.clock += 1
        return history.Stamp(str(self.clock), NOW + timedelta(seconds=self.clock), "helmfile")

    def seen(self, target):
        return {m.key: self.live.get(m.name, Live()).sightings(m) for m in target.members}

    def is_in_place(self, target):
        is_migrated = target.version.major != 2 or self.task == "complete"
        return is_migrated and all(self.live.get(m.name, Live()).runs(m) for m in target.members)

    def helmfile(self, version, verb="sync", selected=(*DATA, *APPS), failure=None, task="complete", waivers=()):
        """True if it exits 0. `failure` is a member, and "before" or "after" for the hook that fails."""
        target = release(version, self.search)
        if not self.gate(target, waivers):
            return False
        members = {member.name: member for member in target.members}
        for name in set(selected) - members.keys():
            self.live.pop(name, None)
        for name in (name for name in (*DATA, *APPS) if name in selected and name in members):
            if name == "api" and target.version.major == 2 and self.task != "complete":
                return False
            if not self._upgrade(members[name], verb, failure):
                return False
            if name == "schema":
                self.has_old_data |= target.version.major < 3
                self._start_task(target, task)
        self.writer(target)
        return True

    def gate(self, target, waivers=()):
        stamp, footprint = self.stamp(), "a workload" if self.live else None
        question = Question(target, target.version, stamp.at, Settings(waivers=waivers), marker="")
        self.decision = decide(question, Facts(self.receipt, footprint, members=self.seen(target)))
        is_allowed = self.decision.verdict == "allowed"
        if not waivers:
            self._check_verdict(target, is_allowed)
        self._store(recorded(self.receipt, stamp, self.decision), waivers)
        if is_allowed:
            self.highest = max(self.highest or target.version, target.version)
        return is_allowed

    def writer(self, target):
        waivers = self.receipt.attempt.waivers if self.receipt.attempt else ()
        self._store(recording.write(self.receipt, self.stamp(), target, seen=self.seen(target)), waivers)
        if self.is_in_place(target):
            assert (self.receipt.version, self.receipt.attempt) == (target.version, None), "a whole one is not recorded"
        if not self.receipt.attempt:
            self.highest = self.receipt.version
            for key, pinned in self.receipt.release.members.items() if not waivers else ():
                label = self.live.get(key.rpartition("/")[2], Live()).label
                assert label in (None, pinned.version), "the receipt is at rest, and a member is elsewhere"

    def end_task(self, outcome):
        if self.task == "running":
            self.task = outcome
            report = reports.complete if outcome == "complete" else reports.fail
            self.receipt = report(self.receipt, self.stamp(), "add-tenants", None)

    def switch_search(self):
        self.search = not self.search

    def destroy(self, name):
        self.live.pop(name, None)

    def _upgrade(self, member, verb, failure):
        live = self.live.setdefault(member.name, Live())
        if verb == "apply" and (live.failed or live.deployed) == member.version:
            return True
        if failure != (member.name, "before"):
            live.label = member.version
        if failure and failure[0] == member.name:
            live.failed = member.version
            return False
        live.deployed, live.failed = member.version, None
        return True

    def _start_task(self, target, outcome):
        if target.version.major == 2 and self.receipt.task("add-tenants").state != "complete":
            self.task, self.receipt = "running", reports.start(self.receipt, self.stamp(), "add-tenants")
            if outcome != "running":
                self.end_task(outcome)

    def _store(self, receipt, waivers):
        news = [event for event in receipt.history if event.id == str(self.clock) and event.action == "applied"]
        if news and not waivers:
            has_search = "default/search" in receipt.release.members
            assert self.is_in_place(release(str(receipt.version), has_search)), "it records what is not running"
        self.receipt = receipt

    def _check_verdict(self, target, is_allowed):
        if is_allowed:
            # The versions of `cache` are its own, and `search` may have been left behind while it was off.
            for name, live in self.live.items():
                is_stepped = name not in ("cache", "search") and any(m.name == name for m in target.members)
                if is_stepped and live.label:
                    assert target.version.major - live.label.major < 2, "a member skips a major"
            if target.version.major > 2 and self.has_old_data:
                assert self.task == "complete", "3.0 runs without the migration"
            return
        whole = release(str(self.highest), self.search) if self.highest else None
        is_next = whole and whole.version <= target.version and target.version.major - whole.version.major < 2
        was_asked = self.receipt.attempt and "default/search" in self.receipt.attempt.release.members
        waits_for_search = was_asked and not self.is_in_place(release(str(self.highest), True))
        assert not (is_next and self.is_in_place(whole) and not waits_for_search), "a safe move is refused"
