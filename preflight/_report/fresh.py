"""Says what was looked at before a cluster was called fresh."""

from preflight._verdict.move import Move


def sought(move: Move) -> list[str]:
    """What else would have shown an installation."""
    facts, owns_release = move.facts, move.facts.marker_sought and move.question.owns_its_release
    reads_records = owns_release and move.question.marker is None and not (move.question.is_hook or facts.not_run)
    was_sought = {
        "receipt with a version": True,
        "marker": facts.marker_sought,
        "legacy marker": move.bundle.legacy_marker,
        "workload of the release": owns_release and "the release's own workloads" not in facts.not_run,
        "deployed revision": move.question.deployed is not None or reads_records,
    }
    return [name for name in was_sought if was_sought[name]]
