"""What a move between two versions passes over. The gate words it as findings, and the writer heeds it too."""

from collections.abc import Iterator
from dataclasses import replace

from receipt.bundle import Bundle, Downgrade, Migration, Policy, strictest
from receipt.changes.ledger import has_migration
from receipt.checkpoints import crossed_barriers, goes_too_far_back, line_of, skipped_lines, skipped_stops
from receipt.model import Receipt
from receipt.version import Version


def unfinished_migrations(receipt: Receipt, bundle: Bundle, start: Version, end: Version) -> Iterator[Migration]:
    """Those that `end` needs, and that are not complete."""
    for migration in bundle.migrations:
        if not start.core < migration.required_before <= end.core:
            continue
        in_use = migration.enabled and not was_never_on(receipt, migration.when, migration.required_before)
        applies = in_use or receipt.has_started(migration.id)
        if applies and receipt.task(migration.id).state != "complete":
            yield migration


def was_never_on(receipt: Receipt, switch: str | None, below: Version) -> bool:
    """True if the receipt shows that no release below a version has run with this var, so it left no data."""
    if not (switch and receipt.release):
        return False
    attempted = receipt.attempt.brings if receipt.attempt else None
    if attempted and attempted.version.core < below and attempted.switches.get(switch):
        return False
    return receipt.release.switches.get(switch) is False


def reversed_migrations(
    receipt: Receipt, bundle: Bundle, highest: Version | None, end: Version
) -> Iterator[tuple[str, Version]]:
    """The irreversible migrations that have changed the data and that `end` lacks, each with its first release."""
    since = {name: entry.introduced_in for name, entry in receipt.declared.items() if entry.irreversible}
    since |= {m.id: m.introduced_in for m in bundle.migrations if m.irreversible}
    for name, version in since.items():
        if has_migration(end, bundle.migration_ids, name, version):
            continue
        # An older gate that waives the finding leaves `new_form` set, so the flag counts only above its migration.
        declared = receipt.declared.get(name)
        written_so = declared and declared.new_form and highest and highest.core >= version
        if written_so or receipt.has_started(name):
            yield name, version


def downgrade_policy(receipt: Receipt, bundle: Bundle) -> Downgrade:
    """The strictest of the bundle's own and those of the releases that may be running."""
    installed = receipt.release.downgrade if receipt.release else None
    attempted = receipt.attempt.downgrade if receipt.attempt else None
    return strictest(bundle.policy.downgrade, installed, attempted)


def policy_here(receipt: Receipt, bundle: Bundle, *others: str | None) -> Policy:
    """The bundle's policy as it holds on this cluster. `others` are more releases' `downgrade`."""
    policy = bundle.policy
    downgrade = strictest(downgrade_policy(receipt, bundle), *others)
    idle = [stop for stop in policy.stops if stop.when and was_never_on(receipt, stop.when, stop.below)]
    if downgrade == policy.downgrade and not idle:
        return policy
    return replace(policy, downgrade=downgrade, stops=tuple(stop for stop in policy.stops if stop not in idle))


def objection(receipt: Receipt, bundle: Bundle, lowest: Version, highest: Version, end: Version) -> str | None:
    """What is wrong with a move that no gate saw, such as "skips major 2". None if it was safe."""
    policy = policy_here(receipt, bundle)
    for barrier in crossed_barriers(policy, lowest, end):
        return f"crosses the barrier at {barrier.name}"
    for point in skipped_lines(policy, lowest, end):
        return f"skips {point.reason}"
    for name, _ in skipped_stops(policy, lowest, end):
        return f"skips the required stop {name}"
    for migration in unfinished_migrations(receipt, bundle, lowest, end):
        return f"needs the migration {migration.id}, which is not complete"
    for name, _ in reversed_migrations(receipt, bundle, highest, end):
        return f"goes back across the irreversible migration {name}"
    if goes_too_far_back(policy, highest, end):
        return "goes back too far"
    return None


def objection_to_recording(receipt: Receipt, bundle: Bundle) -> str | None:
    """Why the writer of a chart that has a gate must not record its version: an unchecked jump would look clean."""
    target, attempt = bundle.version, receipt.attempt
    if target == receipt.version or (attempt and target in (attempt.to, attempt.previous)):
        return None
    if receipt.lowest and receipt.highest:
        return objection(receipt, bundle, receipt.lowest, receipt.highest, target)
    since = bundle.policy.receipts_since
    if since and target.core < line_of(bundle.policy, since, "").below:
        return None
    return "starts from an unknown version"
