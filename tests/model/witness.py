"""Holds each verdict against the truth. It knows what the gate could have seen, and nothing of how the gate works."""

from tests.model.hooks import LEGACY_READ
from tests.model.releases import (
    IRREVERSIBLE,
    NEVER_BACK,
    crosses_the_barrier,
    goes_too_far_back,
    newly_needed,
    skips_a_range,
)


class Witness:
    def __init__(self):
        # The releases that were applied or allowed since the last record, the recorded one first.
        self.span = ()
        # What was running when each unfinished move began. Going back there abandons it.
        self.left = frozenset()
        # Every release that a gate has allowed, or has allowed a move from.
        self.allowed = frozenset()
        # The migrations whose completion is on record.
        self.reported = frozenset()
        # How many releases were applied with no gate since a hook last saw the cluster.
        self.unseen = 0
        # The releases that were applied with no gate since the last record. No way back to one of them is promised.
        self.unchecked = frozenset()
        # An unsafe move that no gate saw, and the release from which it began.
        self.jump = None
        # Evidence is gone for good: the receipt was replaced, or one unseen move hid another.
        self.blind = False
        # Something happened that only an operator can put right.
        self.harmed = False
        # The release to which an operator has allowed one downgrade.
        self.permitted, self.was_waived = None, False
        # The releases whose waiver of the barrier has not yet served its move.
        self.cleared = frozenset()

    def judge(self, world, target, decision, rollback, unreadable=None):
        self._check_reads(world, decision, unreadable)
        if decision.verdict != "allowed":
            if decision.verdict == "refused" and not rollback:
                self._check_refusal(world, target, decision)
            return
        self.was_waived = bool(decision.waivers)
        self.allowed |= {*self.span, world.running, target}
        vouched = {waiver.code for waiver in decision.waivers} - {"downgrade", "barrier-crossed"}
        if vouched or decision.move.origin.source == "adoption":
            self.jump, self.blind = None, True
        elif world.running and target != world.running:
            self._check_versions(world, target)
            self._check_data(world, target, rollback)
        if self.jump and not (rollback and target == world.running):
            # An older release may not know what was skipped, and going back to it undoes the jump.
            assert target == self.jump or target.version < world.running.version, "an unchecked jump is let stand"
        if not (rollback and target == world.running):
            self.span, self.left, self.unseen = (*self.span, target), self.left | {world.running}, 0
            self.reported = frozenset(migration for migration in self.reported if target.has(migration))

    def check_block_list(self, world, target, decision):
        """The check had the newest block list. A release that may be running already is not installed by this move."""
        if "version-blocked" in decision.blocking:
            assert target.is_blocked, "a sound release is called blocked"
            assert self.harmed or {*self.span, world.running} != {target}, "a blocked release cannot be applied again"
        elif target.is_blocked and decision.verdict == "allowed":
            may_run = target in (world.running, *self.span) or (self.blind and self._is_in_receipt(world, target))
            assert may_run, "a blocked release is allowed"

    def check_automatic_rollback(self, world, target, allowed):
        reverses = IRREVERSIBLE in world.touched and not target.has(IRREVERSIBLE)
        # A downgrade that was applied before it failed may have undone what the newer release needs.
        undone = world.running and world.running != target and not self._is_on_record(world.running, target)
        excused = reverses or undone or self.harmed or self.unseen or target in self.unchecked
        assert allowed or excused, "Helm's own rollback is refused"

    def check_lock(self, world, release, gated):
        """A policy is in force, and the workloads' label is about to change."""
        if world.was_denied:
            knows_the_lock = gated and not release.old_library and not self.blind
            assert not knows_the_lock, "the lock denies what the gate has allowed"
        elif not (gated or self.blind or release == world.running or release in self.span):
            assert release in self.allowed, "the lock admits what no gate has"
            # A writer with the lock turned off does not narrow it.
            narrowed = world.wants_lock
            assert self._is_safe(world, world.running, release) or not narrowed, "the lock admits an unsafe move"

    def applying(self, world, release, gated):
        start = world.running
        if gated and release != start:
            self.jump = None
        if world.extras.legacy_marker and not (start or self.span or release.has_writer):
            # A customer from before the gate, who has done nothing wrong and whose version shows.
            self.span = (release,)
        elif not gated and release != start:
            was_true = world.receipt and start and world.receipt.version == start.version and not world.receipt.attempt
            unsafe = start is None or not self._is_safe(world, start, release)
            hides = self.unseen or len(self.span) > 1 or not release.has_marker or not (start and start.has_marker)
            self.blind |= bool(hides)
            self.jump = start if unsafe and was_true and not self.blind and release.has_gate else None
            self.harmed |= unsafe or bool(hides) or not self._is_on_record(start, release)
            self.unseen += 1
            self.unchecked |= {release}
            self.span += (release,)
        self.reported = frozenset(migration for migration in self.reported if release.has(migration))

    def writer_ran(self, world, release):
        recorded = world.receipt and world.receipt.version == release.version and not world.receipt.attempt
        assert not (recorded and self.jump), "an unchecked jump becomes a clean record"
        assert recorded or self.harmed or self.unseen or release in self.unchecked, "a checked move is not recorded"
        if recorded:
            self.span, self.left, self.unseen, self.unchecked = (release,), frozenset(), 0, frozenset()
            if self.permitted == release.name and self.was_waived:
                self.permitted = None
            self.cleared -= {release}

    def task_ran(self, migration, outcome):
        # While an older release may be running, a report is void.
        counts = outcome == "complete" and all(release.has(migration) for release in self.span)
        self.reported = self.reported | {migration} if counts else self.reported - {migration}

    def receipt_replaced(self):
        self.blind = self.harmed = True
        self.jump = None

    def uninstalled(self, world):
        # The marker goes with the release, and it alone shows a jump that has not been undone.
        if self.unseen or self.jump or (world.marker and len(self.span) > 1):
            self.receipt_replaced()
        # So does the label, which is all that an old release has.
        if world.running and not world.running.has_writer:
            self.receipt_replaced()

    def _check_reads(self, world, decision, unreadable):
        is_fresh = decision.move.origin.source == "fresh"
        assert not (is_fresh and world.running), "an installation is called fresh"
        assert not (is_fresh and unreadable), "a cluster that could not be read is called fresh"
        assert unreadable or decision.verdict != "undecided", "a gate that could read everything is undecided"
        if unreadable and decision.verdict == "allowed":
            # An attempt or an operator's word may say what the legacy marker would have.
            is_told = (world.receipt and world.receipt.attempt) or decision.waivers or world.values.adoption
            assert unreadable == LEGACY_READ, "a failed read is passed over"
            assert is_told or world.running.has_marker, "an old release is passed over"

    def _check_versions(self, world, target):
        start = world.running
        shows_label = world.extras.legacy_marker and not world.marker
        shows = (start.has_marker or shows_label) and world.has_workloads and target.has_marker
        if self.blind and not shows:
            return
        returns = target in self.left or target in self.span or (self.blind and self._is_in_receipt(world, target))
        assert not skips_a_range(start, target) or returns, "a skipped checkpoint is allowed"
        # A receipt that was restored may bring back a waiver that has served.
        is_prepared = target in (world.prepared if self.blind else self.cleared)
        assert not crosses_the_barrier(start, target) or returns or is_prepared, "a barrier is crossed with no work"
        waived = self.permitted == target.name
        assert not goes_too_far_back(start, target) or returns or waived, "a downgrade is allowed"

    def _check_data(self, world, target, rollback):
        if self.blind:
            return
        changed = IRREVERSIBLE in world.touched and world.running.has(IRREVERSIBLE)
        assert not changed or target.has(IRREVERSIBLE), "an irreversible migration is reversed"
        # Where the running release has no marker, a rollback cannot be told from Helm's own after a refusal.
        looks_automatic = rollback and not (world.running.has_marker and target.has_marker)
        if not (looks_automatic and any(release.version >= target.version for release in self.span)):
            assert newly_needed(world.running, target) <= world.done, "an unfinished migration is passed"

    def _check_refusal(self, world, target, decision):
        if self.harmed or not (world.running and (world.running.has_writer or world.extras.legacy_marker)):
            return
        starts = {*self.span, world.running}
        if "barrier-crossed" in decision.blocking:
            assert any(crosses_the_barrier(start, target) for start in starts), "needless manual work is asked for"
            assert target not in self.cleared, "the printed waiver does not lift the barrier"
        safe = all(self._is_safe(world, start, target) and self._is_on_record(start, target) for start in starts)
        # A move that was allowed and never applied may still have reached the data, for all that the gate knows.
        may_reverse = not target.has(IRREVERSIBLE) and any(start.has(IRREVERSIBLE) for start in starts)
        strict = any(goes_too_far_back(start, target) for start in self.span)
        # The installed release's policy holds until another is recorded.
        goes_back = any(target.version < start.version for start in self.span)
        strict |= goes_back and any(start.version == NEVER_BACK for start in self.span)
        codes = sorted(decision.blocking)
        assert not safe or may_reverse or strict, f"a safe move is refused: {codes}"

    def _is_safe(self, world, start, end):
        reverses = IRREVERSIBLE in world.touched and start.has(IRREVERSIBLE) and not end.has(IRREVERSIBLE)
        unfinished = newly_needed(start, end) - world.done
        if crosses_the_barrier(start, end):
            # Only a gate can take a waiver for it.
            return False
        return not (skips_a_range(start, end) or goes_too_far_back(start, end) or reverses or unfinished)

    def _is_on_record(self, start, end):
        return newly_needed(start, end) <= self.reported

    @staticmethod
    def _is_in_receipt(world, target):
        receipt = world.receipt
        return receipt and target.version in (
            receipt.version,
            receipt.lowest,
            receipt.attempt and receipt.attempt.previous,
        )
