"""The rules that a version counts only if it runs: its pods have started, and its tag decides its image."""

from collections.abc import Iterator

from preflight.facts import Unfinished
from preflight.move import ObservedMove, Rules
from preflight.rules.members import live_versions
from receipt.errors import Unreadable
from receipt.safety.commands import Commands
from receipt.safety.move import Finding, undecided
from receipt.safety.ranges import Range, range_of, skipped_lines, skipped_stops
from receipt.version import Version

_NAMES_SHOWN = 3


def rollout_unfinished(move: ObservedMove) -> Iterator[Finding]:
    """Refuses to leave a required range if no release of it has run."""
    rollouts, installed = move.facts.rollouts, move.baseline.lowest
    if not (rollouts and move.baseline.has_run and (required := next(_ranges_left_unrun(move), None))):
        return
    waive = move.commands.waive("rollout-unfinished", move.target)
    if isinstance(rollouts, Unreadable):
        error = Unreadable(
            str(rollouts), f"{rollouts.remedy}\nIf you know that {installed} has run, waive this:{waive}"
        )
        yield undecided("rollout-unfinished", f"nothing shows that {installed} has run", error)
        return
    shown = rollouts[:_NAMES_SHOWN]
    has_failed = any(one.in_failed_revision for one in rollouts)
    remedy = _how_to_finish(move.commands, shown)
    if has_failed:
        remedy = f"Apply {installed} again, or a later release below {required.below}, until Helm says `deployed`."
    yield Finding(
        "rollout-unfinished",
        "refusal",
        f"{installed} was applied, and nothing shows that it has run: {'; '.join(map(str, shown))}. "
        f"It may prepare data that {move.target} needs.",
        f"{remedy}\nIf you know that {installed} has run here, waive this:{waive}",
        summary=f"finds that {installed} has not rolled out",
        step=f"let {installed} roll out",
        clears_with_time=not has_failed,
    )


def _ranges_left_unrun(move: ObservedMove) -> Iterator[Range]:
    """The ranges that hold all that may be installed, and that a move from the version which last ran would skip."""
    policy, highest = move.policy, move.baseline.highest
    if not (move.floor and highest):
        return
    if move.baseline.source == "adoption":
        # With no attempt on record, only a stack's members show that the pods may be those of a later release.
        in_step = (member for member in move.bundle.members if member.has_stack_version)
        highest = max([highest, *(version for member in in_step for version in live_versions(move, member))])
    # With no receipt, the release that was applied may lie below the floor.
    floor = min(move.floor, policy.rank(highest))
    # If nothing says what ran before, it is taken to be below each range.
    start = move.ran or Version.of(0)
    near_start = start if policy.lines else max(start, Version.of(max(floor.major - policy.max_steps, 0)))
    stops = map(range_of, skipped_stops(policy, start, move.target))
    for required in (*skipped_lines(policy, near_start, move.target), *stops):
        if required.at_least <= floor and not highest.reaches(required.below):
            yield required


def _how_to_finish(commands: Commands, rollouts: tuple[Unfinished, ...]) -> str:
    advice = "Wait for the rollout. If it is stuck, remove the cause, or install a patch of that version:"
    for one in rollouts:
        advice += commands.kubectl_in(one.namespace, "describe", one.kind.lower(), one.name)
    if any(one.kind != "Deployment" for one in rollouts):
        advice += (
            "\nA StatefulSet does not replace a stuck pod, and under OnDelete nothing replaces an old one. "
            "Delete such pods, and lower any `partition` to 0."
        )
    return advice


def digest_stays(move: ObservedMove) -> Iterator[Finding]:
    """Refuses a new tag beside the digest that runs already. The digest decides, so the new version would never run."""
    baseline, holder = move.baseline, move.facts.runs_the_digest
    may_be_running = (baseline.lowest, baseline.highest, baseline.last_applied)
    if holder and baseline.has_run and baseline.highest and move.target not in may_be_running:
        yield Finding(
            "version-unknown",
            "refusal",
            f"The tag says {move.target}, but the digest is the one that {holder} has under {baseline.highest}. "
            "The digest decides what runs.",
            f"In your values, set the digest of {move.target}, or remove the digest.",
            summary="changes the tag and keeps the digest",
            step="change the digest too",
            voids_route=True,
        )


RULES: Rules = (digest_stays, rollout_unfinished)
