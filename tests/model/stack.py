"""A stack under helmfile, Argo CD or Flux: a small model of its members, with the real gate and writer.

Each step checks the receipt and the verdict against what the members really run.
"""

import copy
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache

from preflight.decide import decide
from preflight.facts import Facts, Present
from preflight.record import recorded
from preflight.request import Request
from receipt.changes import history, recording, reports
from receipt.changes.completion import Sighting
from receipt.model import Receipt
from receipt.settings import Settings
from tests.world import NOW, V, bundle

VERSIONS = ["1.0.0", "1.1.0", "2.0.0", "2.1.0", "3.0.0", "4.0.0"]
# In the order in which helmfile applies them.
DATA, APPS = ["cache", "db", "schema"], ["api", "legacy", "web", "site", "search"]
BLOCKING = {"id": "add-tenants", "introducedIn": "2.0.0", "blocking": True}


@cache
def release(version, search=False, has_helm_records=True):
    """`legacy` is removed in 2, and `web` is renamed in 3. The chart of `cache` changes only once."""
    major = V(version).major
    members = [{"name": "cache", "version": "7.0.0" if major < 3 else "8.0.0", "verify": "helm"}]
    members += [{"name": name, "verify": "helm"} for name in ("db", "schema")]
    members += [{"name": "api"}, {"name": "web" if major < 3 else "site"}, {"name": "search", "when": "search"}]
    members += [{"name": "legacy"}] if major == 1 else []
    members = [member | ({} if has_helm_records else {"verify": "label"}) for member in members]
    fields = {"vars": {"search": False}, "releases": members, "migrations": [BLOCKING] if major > 1 else []}
    return bundle(version, {"search": search}, policy={"receiptsSince": "1.0.0"}, **fields)


@dataclass
class Live:
    """One Helm release."""

    # The version on its workloads, which change before a post-upgrade hook runs.
    label: object = None
    deployed: object = None
    # The version of its newest revision, if that one failed.
    failed: object = None
    is_ready: bool = True

    def sightings(self, member):
        if member.verify == "label":
            return (Sighting("a workload", member.chart, self.label, is_ready=self.is_ready),) if self.label else ()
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
    tool: str = "helmfile"
    # Under Argo CD and Flux: what the gate and the writer last passed with. Each runs only when that changes.
    synced: dict = field(default_factory=dict)
    has_lost_receipt: bool = False

    def release(self, version, search=None):
        return release(str(version), self.search if search is None else search, self.tool != "argo")

    def apply_whole(self, version):
        return self.helmfile(version) if self.tool == "helmfile" else self.commit(version)

    def commit(self, version, failure=None, task="complete"):
        """A commit under Argo CD or Flux. Each wave waits until the one before is ready. True if all have passed."""
        target = self.release(version)
        if self.synced.get("gate") != target:
            if not self.gate(target):
                return False
            self.synced["gate"] = target
        else:
            self.decision = decide(*self._request(target))
        members = {member.name: member for member in target.members}
        for name in set(self.live) - members.keys():
            del self.live[name]  # It is pruned.
        for name in (name for name in (*DATA, *APPS) if name in members):
            before = copy.copy(self.live.get(name))
            if name == "api" and target.version.major == 2 and self.task != "complete":
                return False
            is_unchanged = before and before.runs(members[name]) and before.is_ready
            if not (is_unchanged or self._upgrade(members[name], "sync", failure)):
                if self.tool == "flux" and before and before.deployed:
                    # Its remediation is a rollback.
                    self.live[name] = Live(before.deployed, before.deployed)
                return False
            if name == "schema":
                self.has_old_data |= target.version.major < 3
                self._start_task(target, task)
        if self.synced.get("writer") != target:
            self.writer(target)
            self.synced["writer"] = target
        return True

    def lose_receipt(self):
        self.receipt, self.has_lost_receipt = Receipt(), True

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
        target = self.release(version)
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

    def _request(self, target, waivers=()):
        request = Request(target, target.version, NOW, settings=Settings(waivers=waivers), marker="")
        return request, Facts(self.receipt, Present("a workload") if self.live else None, members=self.seen(target))

    def gate(self, target, waivers=()):
        stamp = self.stamp()
        self.decision = decide(*self._request(target, waivers))
        is_allowed = self.decision.verdict == "allowed"
        if not waivers:
            self._check_verdict(target, is_allowed)
        self._store(recorded(self.receipt, stamp, self.decision), waivers)
        if not self.receipt.attempt and self.receipt.version:
            self.highest = self.receipt.version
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
            live.label, live.is_ready = member.version, failure != (member.name, "hangs")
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
            assert self.is_in_place(self.release(receipt.version, has_search)), "it records what is not running"
        self.receipt = receipt

    def _check_verdict(self, target, is_allowed):
        if is_allowed:
            # The versions of `cache` are its own.
            for name, live in self.live.items():
                if name != "cache" and live.label and any(m.name == name for m in target.members):
                    assert target.version.major - live.label.major < 2, "a member skips a major"
                    is_blind = self.has_lost_receipt and not (self.receipt.version or self.receipt.attempt)
                    assert not (is_blind and target.version < live.label), "with no receipt, a member goes back"
            if target.version.major > 2 and self.has_old_data and not self.has_lost_receipt:
                assert self.task == "complete", "3.0 runs without the migration"
            return
        if self.has_lost_receipt:
            return
        whole = self.release(self.highest) if self.highest else None
        is_next = whole and whole.version <= target.version and target.version.major - whole.version.major < 2
        was_asked = self.receipt.attempt and "default/search" in self.receipt.attempt.release.members
        waits_for_search = was_asked and not self.is_in_place(self.release(self.highest, True))
        is_up = all(live.is_ready and not live.failed for live in self.live.values())
        assert not (is_next and self.is_in_place(whole) and is_up and not waits_for_search), "a safe move is refused"
