"""The route that a report prints. It never goes below a version that may be running, unless to finish that move."""

from collections.abc import Iterator

from preflight.move import Finding, Move
from receipt.checkpoints import Checkpoint, Hop, route
from receipt.version import Version


def way_up(move: Move, refusals: list[Finding]) -> Iterator[Hop]:
    skipped = [point for finding in refusals for point in finding.checkpoints]
    floor, highest = move.floor, move.origin.highest
    if not (floor and skipped):
        return
    if highest and move.policy.rank(highest) != floor:
        if any(point.below <= highest.core for point in skipped):
            # The gate would refuse a hop to that range, as going back. The move that passed it must end first.
            yield from _after_the_open_move(move, skipped)
            return
        skipped = [_not_below(point, highest) for point in skipped]
    yield from route(move.bundle.policy, floor, skipped, move.bundle.policy.blocked)


def _after_the_open_move(move: Move, skipped: list[Checkpoint]) -> Iterator[Hop]:
    attempt, policy = move.receipt.attempt, move.bundle.policy
    unrecorded = move.origin.unseen or (attempt.to if attempt else None)
    if unrecorded == move.target:
        # That very move is refused now, so it must be abandoned.
        unrecorded = move.origin.lowest
    if not unrecorded or unrecorded == move.target:
        return
    yield Hop.exactly(unrecorded, "ends the move that is open")
    ahead = [point for point in skipped if unrecorded < point.at_least]
    yield from route(policy, unrecorded, ahead, policy.blocked)


def _not_below(point: Checkpoint, version: Version) -> Checkpoint:
    return point._replace(at_least=max(point.at_least, version))
