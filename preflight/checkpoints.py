"""Another name for `receipt.checkpoints`, which the writer needs too."""

from receipt.checkpoints import (
    MAX_LINES,
    Checkpoint,
    Hop,
    goes_too_far_back,
    line_of,
    route,
    skipped_checkpoints,
    skipped_lines,
    skipped_stops,
)

__all__ = [
    "MAX_LINES",
    "Checkpoint",
    "Hop",
    "goes_too_far_back",
    "line_of",
    "route",
    "skipped_checkpoints",
    "skipped_lines",
    "skipped_stops",
]
