"""Says whether a move between two versions is safe. The gate, the writer and the lock all ask here.

A new rule on versions is a function here, and its words in `preflight._rules`.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from receipt._policy import checkpoints
from receipt._policy.baseline import Baseline, Fresh, Undetermined, Unversioned
from receipt._policy.checkpoints import Checkpoint
from receipt.bundle import Barrier, Blocked, Bundle, Migration, Policy, Stop, strictest
from receipt.model import Declared, Receipt
from receipt.version import Version


class Violation(NamedTuple):
    code: str
    # What the move does wrong, such as "skips major 2".
    summary: str
    subject: str | None = None
    # The ranges of releases that the move skips.
    checkpoints: tuple[Checkpoint, ...] = ()
    # The entry of the bundle that forbids the move, or the lowest version to which it may go.
    cause: Barrier | Stop | Migration | Blocked | Version | None = None


def violations(baseline: Baseline, bundle: Bundle, target: Version) -> Iterator[Violation]:
    """Gives all that is wrong with a move, by the bundle's policy and by what the receipt says of the data."""
    policy, stays = policy_on(baseline, bundle), baseline.stays_at(target)
    floor = baseline.floor(policy)
    if isinstance(baseline, Unversioned) and not baseline.abandons_attempt(target):
        yield from _unknown_start(policy, target)
    if floor and not stays:
        yield from _skipped_releases(bundle.stack, policy, floor, target)
    if floor:
        yield from _unfinished_work(baseline.receipt, bundle, floor, target)
    if not isinstance(baseline, Fresh):
        yield from _reversed_migrations(baseline, bundle, target)
    is_return = stays or baseline.abandons_attempt(target)
    if baseline.highest and not is_return and checkpoints.goes_too_far_back(policy, baseline.highest, target):
        yield Violation("downgrade", "goes back too far", cause=baseline.highest)
    if not (stays or isinstance(baseline, Undetermined)) and (entry := policy.block_on(target)):
        yield Violation("version-blocked", "installs a blocked release", cause=entry)


def harm_to_data(baseline: Baseline, bundle: Bundle, target: Version) -> tuple[str, ...]:
    """Gives the same for a release that has run already. A later bundle may block it, but that move was safe."""
    return tuple(found.summary for found in violations(baseline, bundle, target) if found.code != "version-blocked")


def policy_on(baseline: Baseline, bundle: Bundle) -> Policy:
    """The bundle's policy on one cluster: with the strictest `downgrade` there, and only what its data needs."""
    policy, receipt = bundle.policy, baseline.receipt
    installed = receipt.release.downgrade if receipt.release else None
    attempted = receipt.attempt.downgrade if receipt.attempt else None
    downgrade = strictest(policy.downgrade, installed, attempted, baseline.downgrade)
    stops = tuple(stop for stop in policy.stops if not (stop.when and _was_never_on(receipt, stop.when, stop.below)))
    barriers = tuple(one for one in policy.barriers if not _was_never_on(receipt, one.when, one.version))
    if (downgrade, len(stops), len(barriers)) == (policy.downgrade, len(policy.stops), len(policy.barriers)):
        return policy
    return replace(policy, downgrade=downgrade, stops=stops, barriers=barriers)


def _unknown_start(policy: Policy, target: Version) -> Iterator[Violation]:
    """A cluster of unknown version may only enter the line that writes its first receipt."""
    if not policy.receipts_since:
        yield Violation("receipt-missing", "starts from an unknown version")
        return
    first_line = checkpoints.line_of(policy, policy.receipts_since, "writes the first receipt")
    if target.core >= first_line.below:
        yield Violation("receipt-missing", "starts from an unknown version", checkpoints=(first_line,))


def _skipped_releases(stack: str, policy: Policy, floor: Version, target: Version) -> Iterator[Violation]:
    for barrier in checkpoints.crossed_barriers(policy, floor, target):
        summary = f"needs manual work to take {stack} to {barrier.name}"
        yield Violation("barrier-crossed", summary, barrier.name, cause=barrier)
    if skipped := tuple(checkpoints.skipped_lines(policy, floor, target)):
        passed = checkpoints.passed_lines(policy, floor, target)
        summary = f"skips {checkpoints.name_lines(policy, passed[0], passed[-1])}"
        yield Violation(f"{policy.step}-skipped", summary, checkpoints=skipped)
    for stop, point in checkpoints.stops_between(policy, floor, target):
        yield Violation("stop-skipped", f"skips the required stop {stop.name}", stop.name, (point,), stop)


def _unfinished_work(receipt: Receipt, bundle: Bundle, floor: Version, target: Version) -> Iterator[Violation]:
    """The migrations that the target needs, and that are not complete."""
    low, high = floor.core, target.core
    for migration in bundle.migrations:
        name = migration.id
        if not low < migration.required_before <= high:
            continue
        is_in_use = migration.enabled and not _was_never_on(receipt, migration.when, migration.required_before)
        if not (is_in_use or receipt.has_started(name)) or receipt.task(name).state == "complete":
            continue
        # A prerelease of `introducedIn` has run the migration if there is a report.
        start = low if receipt.has_report(name) else floor
        if start < migration.introduced_in:
            yield _skipped_migration(migration)
        else:
            yield Violation("migration-incomplete", f"needs the migration {name}", name, cause=migration)


# A matrix asks for the same few, thousands of times.
@lru_cache(maxsize=4096)
def _skipped_migration(migration: Migration) -> Violation:
    point = Checkpoint(migration.introduced_in, migration.required_before, f"runs {migration.id}")
    return Violation("migration-skipped", f"skips the migration {migration.id}", migration.id, (point,), migration)


def _was_never_on(receipt: Receipt, switch: str | None, below: Version) -> bool:
    """True if the receipt shows that no release below a version has run with this var, so it left no data."""
    if not (switch and receipt.release):
        return False
    attempted = receipt.attempt.brings if receipt.attempt else None
    if attempted and attempted.version.core < below and attempted.switches.get(switch):
        return False
    return receipt.release.switches.get(switch) is False


def _reversed_migrations(baseline: Baseline, bundle: Bundle, target: Version) -> Iterator[Violation]:
    """The irreversible migrations that have changed the data, and that the target lacks."""
    receipt, highest = baseline.receipt, baseline.highest
    entries = {m.id: Declared(introduced_in=m.introduced_in) for m in bundle.migrations if m.irreversible}
    entries = {name: entry for name, entry in receipt.declared.items() if entry.irreversible} | entries
    for name, entry in entries.items():
        version = entry.introduced_in
        says_what_it_has = target == bundle.version or name in bundle.migration_ids
        if entry.is_in(target, bundle.migration_ids if says_what_it_has else None, name):
            continue
        # An older gate that waives the finding leaves `new_form` set, so the flag counts only above its migration.
        declared = receipt.declared.get(name)
        is_in_new_form = declared and declared.new_form and highest and highest.core >= version
        if is_in_new_form or receipt.has_started(name):
            summary = f"goes back across the irreversible migration {name}"
            yield Violation("migration-irreversible", summary, name, cause=version)
