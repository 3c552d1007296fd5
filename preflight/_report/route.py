"""Gives the route that a report prints. It never goes below what may be running, unless to finish that move."""

from collections.abc import Iterator

from preflight._verdict.move import Move
from receipt._policy.baseline import Drifted
from receipt._policy.checkpoints import Checkpoint
from receipt._policy.route import Hop, route


def way_up(move: Move, skipped: list[Checkpoint]) -> Iterator[Hop]:
    policy, floor, highest = move.bundle.policy, move.floor, move.baseline.highest
    if not (floor and skipped):
        return
    if highest and policy.rank(highest) != floor:
        if any(point.below <= highest.core for point in skipped):
            # The gate would refuse a hop to that range, as going back. The move that passed it must end first.
            yield from _after_the_open_move(move, skipped)
            return
        skipped = [point._replace(at_least=max(point.at_least, highest)) for point in skipped]
    # Applying a blocked release again does no more harm, and it may be the last of its line.
    yield from route(policy, floor, skipped, [entry for entry in policy.blocked if entry.version != highest])


def _after_the_open_move(move: Move, skipped: list[Checkpoint]) -> Iterator[Hop]:
    baseline, attempt, policy = move.baseline, move.receipt.attempt, move.bundle.policy
    end = baseline.unchecked if isinstance(baseline, Drifted) else attempt and attempt.to
    began_unmarked = not (move.receipt.digest or (attempt and attempt.previous) or move.baseline.last_applied)
    if end == move.target and move.floor and (began_unmarked or not move.receipt.version):
        # The release from which it began has no hook that could abandon it.
        yield from route(policy, move.floor, skipped, policy.blocked)
        return
    if end == move.target:
        # That very move is refused now, so it must be abandoned.
        end = baseline.lowest
    if end and end != move.target:
        yield Hop.exactly(end, "ends the move that is open")
        yield from route(policy, end, [point for point in skipped if end < point.at_least], policy.blocked)
