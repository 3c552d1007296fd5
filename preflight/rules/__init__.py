"""The rules. Each is a function from a move to findings, and `preflight.decide` says which of them a move meets.

installed   whether the origin can be read, is recorded, and agrees with the cluster
versions    barriers, lines, stops, going back, blocked releases and refused revisions
migration   migrations that a move would skip or cut short
stack       a stack's members, and blocking migrations
component   software with a version line of its own
live        other stacks, health and maintenance windows
lock        a move that the lock would deny
"""

from preflight.rules.installed import receipt_missing, receipt_warnings, unreadable
from preflight.rules.migration import migrations
from preflight.rules.versions import blocked, downgrade, irreversible, lines_in_order, refused_revision, stops

# The names that this module had in 0.1.0.
__all__ = [
    "blocked",
    "downgrade",
    "irreversible",
    "lines_in_order",
    "migrations",
    "receipt_missing",
    "receipt_warnings",
    "refused_revision",
    "stops",
    "unreadable",
]
