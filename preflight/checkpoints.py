"""Where `receipt.checkpoints` stood in 0.1.0."""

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
