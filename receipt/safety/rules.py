"""The rules on versions and migrations. Each is a function from a move to its findings."""

from collections.abc import Callable, Iterator
from functools import lru_cache

from receipt.bundle import Migration
from receipt.downgrade import RULE_IN_WORDS
from receipt.model import Declared
from receipt.policy import Barrier, Blocked, Stop
from receipt.safety import tasks
from receipt.safety.baseline import Fresh, Undetermined, Unversioned
from receipt.safety.move import Finding, Move
from receipt.safety.ranges import (
    Range,
    crossed_barriers,
    goes_too_far_back,
    line_of,
    name_lines,
    passed_lines,
    range_of,
    skipped_lines,
)
from receipt.safety.route import way_up
from receipt.text import because
from receipt.version import Version

_FOLLOW_ROUTE = "Install each release of the route in turn."
# A longer jump is more likely a change of numbering, as to calendar versions.
_MAJORS_IN_A_LIFETIME = 50


def barriers(move: Move) -> Iterator[Finding]:
    """Refuses a move across a barrier."""
    if move.floor and not move.stays:
        for barrier in crossed_barriers(move.policy, move.floor, move.target):
            yield barrier_finding(move, barrier, barrier.name, move.bundle.stack)


def barrier_finding(move: Move, barrier: Barrier, subject: str, software: str) -> Finding:
    """Words the finding for a barrier, which may be the stack's or a component's."""
    work = "Do the manual work that the vendor describes" + (f" at {barrier.url}" if barrier.url else "")
    waive = f"Once it is done, waive this:{move.commands.waive('barrier-crossed', move.target, subject)}"
    return Finding(
        "barrier-crossed",
        "refusal",
        f"{software} needs manual work before {barrier.name} or later{because(barrier.reason)}.",
        f"{_nearer_goal(move)}{work}\n{waive}",
        subject,
        f"needs manual work to take {software} to {barrier.name}",
        "follow the vendor's steps",
        voids_route=True,
        url=barrier.url,
    )


def _nearer_goal(move: Move) -> str:
    """Names the route's first hop. A barrier hides the route, and nobody should learn of it after the manual work."""
    jumps = [finding for finding in required_ranges(move) if finding.ranges]
    if not (hop := next(way_up(move, [one for finding in jumps for one in finding.ranges]), None)):
        return ""
    return f"This move also {jumps[0].summary}. Before any manual work, try an upgrade to {hop}.\n"


def required_ranges(move: Move) -> Iterator[Finding]:
    """Refuses a move that jumps over a line, a stop or a migration, or that leaves a migration unfinished.

    Each of those is a range of releases. It comes with the finding for a move that jumps over it.
    """
    if not move.floor:
        return
    for jump, migration in (*_lines(move, move.floor), *_stops(move), *_unfinished_migrations(move)):
        # A prerelease of `introducedIn` has run the migration if there is a report.
        has_reported = migration is not None and move.receipt.has_report(migration.id)
        start = move.floor
        if has_reported and start.reaches(jump.ranges[0].at_least):
            start = max(start, jump.ranges[0].at_least)
        if jump.ranges[0].is_jumped(start, move.target):
            yield jump
        elif migration and jump.ranges[0].is_left(start, move.target):
            yield tasks.incomplete(move, migration)


def _lines(move: Move, floor: Version) -> Iterator[tuple[Finding, None]]:
    policy = move.policy
    if move.stays or not (rows := tuple(skipped_lines(policy, floor, move.target))):
        return
    message = f"Each {policy.step} must be installed in order."
    if policy.max_steps > 1:
        message = f"One upgrade may advance at most {policy.max_steps} {policy.step}s."
    message += f" A skipped one may prepare data that {move.target} needs."
    if not policy.lines and move.target.major - floor.major > _MAJORS_IN_A_LIFETIME:
        message += " If most of these were never released, the vendor must list the others in `policy.lines`."
    passed = passed_lines(policy, floor, move.target)
    summary = f"skips {name_lines(policy, passed[0], passed[-1])}"
    yield Finding(f"{policy.step}-skipped", "refusal", message, _FOLLOW_ROUTE, summary=summary, ranges=rows), None


def _stops(move: Move) -> Iterator[tuple[Finding, None]]:
    return ((_jump_over_stop(stop), None) for stop in (() if move.stays else move.policy.stops))


def _unfinished_migrations(move: Move) -> Iterator[tuple[Finding, Migration]]:
    """The migrations that the data needs, and that are not complete."""
    for migration in move.bundle.migrations:
        if move.receipt.task(migration.id).state == "complete":
            continue
        is_in_use = migration.enabled and not move.was_never_on(migration.when, migration.required_before)
        if is_in_use or move.receipt.has_started(migration.id):
            yield _jump_over_migration(migration), migration


# A matrix asks for the same few findings, thousands of times.
@lru_cache(maxsize=4096)
def _jump_over_stop(stop: Stop) -> Finding:
    required, summary = range_of(stop), f"skips the required stop {stop.name}"
    message = f"{required.reason}."
    return Finding("stop-skipped", "refusal", message, _FOLLOW_ROUTE, stop.name, summary, "", (required,), url=stop.url)


@lru_cache(maxsize=4096)
def _jump_over_migration(migration: Migration) -> Finding:
    name, start, end = migration.id, migration.introduced_in, migration.required_before
    return Finding(
        "migration-skipped",
        "refusal",
        f"{name} runs only in releases from {start} and below {end}, and {end} needs it.{migration.aside}",
        f"{_FOLLOW_ROUTE} Let {name} finish on the way.",
        name,
        f"skips the migration {name}",
        ranges=(Range(start, end, f"runs {name}"),),
        url=migration.url,
    )


def downgrade(move: Move) -> Iterator[Finding]:
    """Refuses a move that goes back further than the policy allows."""
    baseline, attempt = move.baseline, move.receipt.attempt
    if not baseline.highest or move.stays or baseline.abandons_attempt(move.target):
        return
    # An attempt that began on an unknown version can be rolled back to whichever that was.
    if move.is_rollback and isinstance(baseline, Unversioned) and attempt and attempt.highest == baseline.highest:
        return
    if not goes_too_far_back(move.policy, baseline.highest, move.target):
        return
    yield Finding(
        "downgrade",
        "refusal",
        f"{baseline.highest} may have changed the data. {RULE_IN_WORDS[move.policy.downgrade]}",
        f"Stay on {baseline.highest}, or install a later release.\n"
        f"If you have restored the data as it was under {move.target}, "
        f"waive this:{move.commands.waive('downgrade', move.target)}",
        summary="goes back too far",
        step=f"choose {baseline.highest} or later",
    )


def irreversible(move: Move) -> Iterator[Finding]:
    """Refuses a move to a release that lacks an irreversible migration which has changed the data."""
    if isinstance(move.baseline, Fresh):
        return
    bundle, receipt = move.bundle, move.receipt
    entries = {name: entry for name, entry in receipt.declared.items() if entry.irreversible}
    entries |= {one.id: Declared(introduced_in=one.introduced_in) for one in bundle.migrations if one.irreversible}
    for name, entry in entries.items():
        says_what_it_has = move.target == bundle.version or name in bundle.migration_ids
        if entry.is_in(move.target, bundle.migration_ids if says_what_it_has else None, name):
            continue
        if _is_in_new_form(move, name, entry.introduced_in) or receipt.has_started(name):
            yield _reversal(move, name, entry.introduced_in)


def _is_in_new_form(move: Move, name: str, since: Version) -> bool:
    """A gate that waives the finding may leave `new_form` set, so the flag counts only above its migration."""
    declared, highest = move.receipt.declared.get(name), move.baseline.highest
    return bool(declared and declared.new_form and highest and highest.reaches(since))


def _reversal(move: Move, name: str, since: Version) -> Finding:
    lacking, cure = f"releases below {since} cannot use it", f"{since} or later"
    if move.target >= since:
        lacking, cure = f"{move.target} does not have it", f"a later release, which has {name}"
    return Finding(
        "migration-irreversible",
        "refusal",
        f"{name} has changed the data, and {lacking}.",
        f"Install {cure}.\nIf you have restored the data from before {name}, waive this:"
        + move.commands.waive("migration-irreversible", move.target, name),
        name,
        f"goes back across the irreversible migration {name}",
        f"choose {cure}",
        url=next((migration.url for migration in move.bundle.migrations if migration.id == name), None),
    )


def blocked(move: Move) -> Iterator[Finding]:
    """Refuses a move to a release that its vendor has recalled."""
    entry = move.policy.block_on(move.target)
    is_there_already = move.stays or move.baseline.abandons_attempt(move.target)
    if entry and not (is_there_already or isinstance(move.baseline, Undetermined)):
        yield Finding(
            "version-blocked",
            "refusal",
            f"{move.target} is blocked{because(entry.reason)}.",
            _way_on(entry, move.target),
            summary="installs a blocked release",
            step="choose a later release",
            url=entry.url,
        )


def running_blocked(move: Move) -> Iterator[Finding]:
    """Warns if the cluster runs a release that is blocked by now."""
    running = move.baseline.last_applied or move.baseline.highest
    if running and (entry := move.policy.block_on(running)):
        remedy = _way_on(entry, running) if entry.holds(move.target) else ""
        message = f"This cluster runs {running}, which is blocked{because(entry.reason)}."
        yield Finding("running-blocked", "warning", message, remedy, url=entry.url)


def _way_on(entry: Blocked, version: Version) -> str:
    return f"Install {entry.end} or later." if entry.end else f"Install a later release than {version}."


def first_line(move: Move) -> Range | None:
    """The line that writes a cluster's first receipt. None if the bundle does not say which that is."""
    since = move.policy.receipts_since
    return line_of(move.policy, since, "writes the first receipt") if since else None


def needs_receipt(move: Move) -> bool:
    """True if the move starts from an unknown version, and does more than enter the line of the first receipt."""
    if not isinstance(move.baseline, Unversioned) or move.baseline.abandons_attempt(move.target):
        return False
    line = first_line(move)
    return line is None or move.target.reaches(line.below)


Rules = tuple[Callable[[Move], Iterator[Finding]], ...]

UPWARD: Rules = (barriers, required_ranges)
DOWNWARD: Rules = (downgrade, irreversible)
RECALLS: Rules = (blocked, running_blocked)


def harm_to_data(move: Move) -> list[Finding]:
    """What the move would do wrong to the data. A recall is not among it: a later bundle may block a safe move."""
    return [finding for rule in (*UPWARD, irreversible, downgrade) for finding in rule(move)]
