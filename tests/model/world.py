"""A cluster and Helm. It keeps the truth apart from the receipt and the marker, and shows each verdict to a witness."""

import copy
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from receipt._lock import admitted
from receipt._state import history
from receipt._state.marker import Marker
from receipt.model import Receipt, Task, Waiver
from receipt.settings import Settings
from tests.model import customer, hooks
from tests.model.releases import IRREVERSIBLE, PLAIN, TASKS, VERSIONS, Release, release_named, versions_with
from tests.model.witness import Witness
from tests.world import NOW

# How an operation goes. The last three run no gate, or pass it and then fail.
WHOLE, NO_HOOKS, GATE_DELETED, FAILS_BEFORE, FAILS_AFTER = (
    "whole",
    "no hooks",
    "gate deleted",
    "fails before",
    "fails after",
)


class Revision(NamedTuple):
    release: Release
    # The number in its hooks, which a rollback copies.
    rendered_as: int
    succeeded: bool
    # What its hooks do with the lock.
    lock: str | None = None


class World:
    """Every attribute holds an immutable value, so a shallow copy is a world of its own."""

    def __init__(self, old_library=(), extras=PLAIN):
        self.extras = extras
        self.releases = {name: release_named(name, name in old_library, extras) for name in versions_with(extras)}
        self.clock = NOW
        self.revisions = ()
        self.values = Settings()
        self.receipt = self.backup = self.marker = None
        # The lock's value, and the labels that its policy admits. None while there is no policy.
        self.wants_lock, self.policy = False, None
        self.was_denied = False
        # The truth: the release that last ran on the data, and the work that was done and begun on it.
        self.running, self.has_workloads = None, False
        self.done = self.touched = frozenset()
        # The releases for which the customer has ever done the barrier's manual work.
        self.prepared = frozenset()
        # Tasks that were stopped with a report still on its way.
        self.stragglers = frozenset()
        self.witness = Witness()
        self.decision = None

    def copy(self):
        other = copy.copy(self)
        other.witness = copy.copy(self.witness)
        return other

    def use_todays_library(self):
        self.releases = {name: release_named(name, False, self.extras) for name in self.releases}

    def upgrade(self, name, how=WHOLE, atomic=False, unreadable=None):
        """`unreadable` is a read that fails for the gate of this one operation."""
        release = self.releases[name]
        good = [index for index, revision in enumerate(self.revisions) if revision.succeeded]
        base = self.revisions[good[-1]] if good else self._last()
        revision = Revision(release, len(self.revisions) + 1, False, self._lock_wish(release))
        allowed = self._operate(revision, base, how, unreadable, rollback=False)
        if atomic and good and how != NO_HOOKS and not self.revisions[-1].succeeded:
            refusal = self.decision
            self.rollback(good[-1] + 1, automatic=True)
            self.decision = refusal
        return allowed

    def rollback(self, number, how=WHOLE, unreadable=None, automatic=False):
        allowed = self._operate(self.revisions[number - 1], self._last(), how, unreadable, rollback=True)
        if automatic:
            self.witness.check_automatic_rollback(self, self.revisions[-1].release, allowed)
        if not allowed and not self.was_denied:
            self.revisions = self.revisions[:-1]  # The customer leaves pending-rollback, as printed.
        return allowed

    def upgrade_unattended(self, name, how=WHOLE):
        """As `stack-preflight upgrade` does: Helm runs only after a check with the newest release's block list."""
        release = self.releases[name]
        if release.has_gate:
            blocked = self.releases[VERSIONS[-1]].bundle.policy.blocked
            revision = Revision(release, len(self.revisions) + 1, False, self._lock_wish(release))
            self.decision, _ = hooks.gate(release, self._call(revision, rollback=False)._replace(blocked=blocked))
            self.witness.check_block_list(self, release, self.decision)
            if self.decision.verdict == "allowed":
                self.upgrade(name, how)

    def upgrade_with_manual_work(self, name, how=WHOLE, atomic=False):
        """If the gate asks for the barrier's work, the customer does it and tries again."""
        self.upgrade(name)
        if self.decision and "barrier-crossed" in self.decision.blocking:
            customer.do_the_manual_work(self, self.decision, name)
            self.upgrade(name, how, atomic)

    def uninstall(self):
        """The data stays in its claim."""
        if self._last() and self._last().release.has_marker:
            self.marker = None
        self.revisions, self.has_workloads, self.values = (), False, Settings()
        self.witness.uninstalled(self)

    def run_task(self, outcome="complete"):
        for migration in self.running.tasks if self.has_workloads else ():
            self._report("start", migration)
            if self.receipt.task(migration).state == "complete":
                continue
            self.touched |= {migration}
            self.witness.task_ran(migration, outcome)
            if outcome == "complete":
                self.done |= {migration}
                self._report("complete", migration)
            elif outcome == "failed":
                self._report("fail", migration, "it broke")

    def reset_task(self):
        for migration in self.running.tasks if self.receipt and self.running else ():
            self._report("reset", migration)
            self.witness.task_ran(migration, "reset")

    def late_report(self):
        """By a plain patch. One that lands after the gate has allowed the way back up cannot be told from a new one."""
        if self.receipt and all(self.receipt.is_undone(migration) for migration in self.stragglers):
            late = dict.fromkeys(self.stragglers, Task(state="complete"))
            self.receipt = replace(self.receipt, migrations=self.receipt.migrations | late)
        self.stragglers = frozenset()

    def back_up_receipt(self):
        self.backup = self.receipt

    def restore_receipt(self):
        if self.receipt != self.backup:
            self.receipt = self.backup
            self.witness.receipt_replaced()

    def delete_receipt(self):
        self.backup = None
        self.restore_receipt()

    def waive_downgrade(self, name):
        """In values, where it stays. The operator has restored the data for one such move."""
        waiver = Waiver(code="downgrade", to=self.releases[name].version, reason=f"restored at {self.clock}")
        self.values = Settings(waivers=(waiver,))
        self.witness.permitted = name
        self.upgrade(name)

    def toggle_lock(self):
        """In values, for the upgrades to come."""
        self.wants_lock = not self.wants_lock

    def lift_lock(self):
        self.policy = None

    def stamp(self):
        self.clock += timedelta(minutes=1)
        return history.Stamp("id", self.clock, "test")

    def _last(self):
        return self.revisions[-1] if self.revisions else None

    def _lock_wish(self, release):
        if not release.has_gate or release.old_library:
            return None
        if self.wants_lock:
            return "on"
        return "remove" if self.receipt and self.receipt.lock else None

    def _operate(self, revision, base, how, unreadable, rollback):
        """False if the gate or the lock stopped it."""
        release = revision.release
        self.revisions += (revision._replace(succeeded=False),)
        self.decision, self.was_denied = None, False
        gated = release.has_gate and how not in (NO_HOOKS, GATE_DELETED)
        if gated and not self._gate(revision, rollback, unreadable):
            return False
        if how == FAILS_BEFORE:
            return True
        if self.policy is not None and not (self.has_workloads and release == self.running):
            self.was_denied = release.name not in self.policy
            self.witness.check_lock(self, release, gated)
            if self.was_denied:
                return False
        self.witness.applying(self, release, gated)
        self._apply(release, base)
        if how == FAILS_AFTER:
            return True
        if release.has_writer and how != NO_HOOKS:
            self.receipt = hooks.writer(release, self.receipt, self.stamp())
            self.witness.writer_ran(self, release)
            if revision.lock == "on" and self.policy is not None and self.receipt and self.receipt.lock:
                self.receipt = hooks.narrow(release, self.receipt)
                self._enforce()
        self.revisions = (*self.revisions[:-1], revision._replace(succeeded=True))
        return True

    def _call(self, revision, rollback):
        footprint = "a workload" if self.has_workloads or rollback else "a claim" if self.running else None
        settings = Settings() if rollback else self.values
        call = hooks.Call(
            self.stamp(), str(revision.rendered_as), rollback, settings, self.receipt, self.marker, footprint
        )
        wish = None if rollback and revision.lock == "remove" else revision.lock
        if self.receipt and self.receipt.lock:
            call = call._replace(locked=self.policy is not None)
        return call._replace(lock=wish, label=self.running.version if self.has_workloads else None)

    def _gate(self, revision, rollback, unreadable):
        call = self._call(revision, rollback)
        if call.makes(unreadable, revision.release):
            call = call._replace(unreadable=unreadable)
        self.decision, receipt = hooks.gate(revision.release, call)
        allowed = self.decision.verdict == "allowed"
        if not allowed:
            again, _ = hooks.gate(revision.release, call._replace(receipt=receipt, stamp=self.stamp()))
            assert again.verdict == self.decision.verdict, "a refusal gives way when the command is repeated"
        self.witness.judge(self, revision.release, self.decision, rollback, call.unreadable)
        self.receipt = receipt if receipt != Receipt() else self.receipt
        if allowed and call.lock == "on":
            self.receipt = hooks.admit(revision.release, receipt, self.decision, self.stamp())
            self._enforce()
        elif allowed and call.lock == "remove":
            self.receipt, self.policy = admitted.with_lock(receipt, self.stamp(), None), None
        return allowed

    def _enforce(self):
        self.policy = frozenset(guard.value for guard in self.receipt.lock.guards)

    def _apply(self, release, base):
        if self.running is None:
            # A fresh install has nothing to migrate, and writes the newest form that it knows.
            self.done = frozenset(migration for migration in TASKS if release.needs(migration))
        if release.needs(IRREVERSIBLE) or (self.running is None and release.has(IRREVERSIBLE)):
            self.touched |= {IRREVERSIBLE}
        old = {migration for migration in TASKS if not release.has(migration)} - {IRREVERSIBLE}
        self.stragglers = (self.stragglers | (self.touched - self.done)) & old
        self.done, self.touched = self.done - old, self.touched - old
        self.running, self.has_workloads = release, True

        if release.has_marker and not (self.marker and self.marker.version == release.version):
            irreversible = (IRREVERSIBLE,) if release.has(IRREVERSIBLE) else ()
            self.marker = Marker(release.version, self.stamp().at, release.bundle.policy.downgrade, irreversible)
        elif not release.has_marker and base and base.release.has_marker:
            self.marker = None  # Helm removes only what the revision that it starts from had.

    def _report(self, verb, migration, *more):
        self.receipt = hooks.report(self.running, self.receipt, verb, self.stamp(), migration, *more)
