"""What was read. Each fact is present, absent (None) or Unreadable."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from receipt.bundle import Bundle, Requirement
from receipt.changes.completion import Seen
from receipt.errors import Unreadable
from receipt.marker import Marker
from receipt.model import JobState, Receipt, Task
from receipt.version import Version

# As `--from` takes them.
FRESH = "fresh"
UNRECORDED = "unrecorded"


class Running(NamedTuple):
    """What a component's workload runs: the versions, lowest first, and the images or labels that give none."""

    versions: tuple[Version, ...]
    unnumbered: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    receipt: Receipt | Unreadable | None = None
    # An object that proves an earlier installation.
    footprint: str | Unreadable | None = None
    # Read it as `legacy_version`. It has had this name since before a release had a marker of its own.
    marker: Version | Unreadable | None = None
    # These three hold no key for what was not read.
    components: Mapping[str, Running | Unreadable | None] = field(default_factory=dict)
    peers: Mapping[Requirement, Receipt | Unreadable | None] = field(default_factory=dict)
    # Why each health check fails. None if it passes.
    health: Mapping[str, str | Unreadable | None] = field(default_factory=dict)
    # Where the footprint was sought. Empty if it was not.
    looked_for: tuple[str, ...] = ()
    # True if these are the premises of a question, and were not read anywhere.
    supposed: bool = False
    not_run: tuple[str, ...] = ()
    # The release's own marker, and the name under which it was sought, if it was.
    applied: Marker | Unreadable | None = None
    marker_sought: str | None = None
    # False if the footprint is only volume claims, as after an uninstall.
    has_workloads: bool = False
    legacy_highest: Version | None = None
    # Whether the lock's policy is in force. None if nobody asked.
    locked: bool | Unreadable | None = None
    # What became of the Job of each unfinished task, where that could be read.
    jobs: Mapping[str, JobState] = field(default_factory=dict)
    members: Seen = field(default_factory=dict)
    # The marker of the last upgrade that finished with only the precheck.
    finished: Marker | None = None

    @property
    def legacy_version(self) -> Version | Unreadable | None:
        """What the bundle's `legacyMarker` says. Of several versions, the lowest."""
        return self.marker

    @property
    def legacy_span(self) -> tuple[Version, Version] | None:
        lowest = self.legacy_version
        return (lowest, self.legacy_highest or lowest) if isinstance(lowest, Version) else None

    def with_legacy(self, versions: list[Version] | Unreadable) -> "Facts":
        if isinstance(versions, Unreadable):
            return replace(self, marker=versions)
        return replace(self, marker=min(versions, default=None), legacy_highest=max(versions, default=None))


def suppose(origin: Version | str, bundle: Bundle) -> Facts:
    """A cluster that runs a version and has finished its migrations, or a FRESH or an UNRECORDED one."""
    if isinstance(origin, str):
        return Facts(footprint="an existing installation" if origin == UNRECORDED else None, supposed=True)
    done = Task(state="complete")
    migrations = {m.id: done for m in bundle.migrations if m.enabled and m.introduced_in <= bundle.policy.rank(origin)}
    return Facts(Receipt(version=origin, migrations=migrations), supposed=True)
