"""What a vendor declares about one release. `receipt._parse.bundle` builds it."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from receipt.version import Version

if TYPE_CHECKING:
    from receipt._legacy_markers import AnyLegacyMarker
    from receipt._live_checks import Component, Health, Member, Requirement

CHART_LABEL = "helm.sh/chart"
WORKLOAD_KINDS = ("Deployment", "StatefulSet", "DaemonSet")

Downgrade = Literal["within-major", "within-minor", "never"]
_LOOSEST_FIRST: tuple[Downgrade, ...] = get_args(Downgrade)


def strictest(*policies: str | None) -> Downgrade:
    """Of several releases' `downgrade`. A word that only a later program knows counts as the strictest."""
    ranks = [_LOOSEST_FIRST.index(word) if word in _LOOSEST_FIRST else 2 for word in policies if word]
    return _LOOSEST_FIRST[max(ranks, default=0)]


@dataclass(frozen=True)
class Stop:
    """Releases from `version` on, of which every cluster must run one."""

    name: str
    version: Version
    reason: str = ""
    # The first version past it, if that is not the next minor.
    end: Version | None = None
    when: str | None = None
    url: str | None = None

    @property
    def below(self) -> Version:
        return self.end or self.version.next_minor


@dataclass(frozen=True)
class Barrier:
    """No move goes from below `version` to it or above, until an operator has done some manual work."""

    name: str
    version: Version
    reason: str = ""
    url: str | None = None
    when: str | None = None


@dataclass(frozen=True)
class Blocked:
    """One release that its vendor has recalled or, with an `end`, all from `version` up to that."""

    version: Version
    reason: str = ""
    url: str | None = None
    end: Version | None = None
    # The last release or line of the range, as the bundle has it.
    through: str = ""

    def holds(self, version: Version) -> bool:
        return self.version <= version.core < self.end if self.end else version == self.version


class Line(NamedTuple):
    """A major or a minor."""

    start: Version
    end: Version
    name: str


@dataclass(frozen=True)
class Policy:
    """How a version line may be travelled."""

    step: Literal["major", "minor", "any", "none"] = "major"
    downgrade: Downgrade = "within-major"
    stops: tuple[Stop, ...] = ()
    blocked: tuple[Blocked, ...] = ()
    receipts_since: Version | None = None
    max_steps: int = 1
    # The lines that exist, lowest first. Empty if every number is taken to be one.
    lines: tuple[Line, ...] = ()
    ignores_suffixes: bool = False
    barriers: tuple[Barrier, ...] = ()
    # The page that says how to cross a major under `step: none`.
    url: str | None = None

    def rank(self, version: Version) -> Version:
        """Where a version stands under this policy."""
        return version.core if self.ignores_suffixes else version

    def block_on(self, version: Version) -> Blocked | None:
        return next((entry for entry in self.blocked if entry.holds(version)), None)


@dataclass(frozen=True)
class Migration:
    id: str
    introduced_in: Version
    required_before: Version
    irreversible: bool = False
    description: str = ""
    enabled: bool = True
    # The var that decides `enabled`.
    when: str | None = None
    # The very release that brings it needs it.
    blocking: bool = False
    url: str | None = None

    @property
    def aside(self) -> str:
        """Its description, to put after a sentence."""
        return f" ({self.description.rstrip('.')}.)" if self.description else ""

    def runs_in(self, version: Version) -> bool:
        return self.enabled and self.introduced_in <= version.core < self.required_before


@dataclass(frozen=True)
class Footprint:
    namespace: str
    selector: str
    # Both are None for workloads and volume claims.
    api_version: str | None = None
    resource: str | None = None
    is_cluster_scoped: bool = False

    def __str__(self) -> str:
        place = "" if self.is_cluster_scoped else f" in the namespace {self.namespace}"
        return f"{self.selector}{place}" + (f" (as {self.resource})" if self.resource else "")


@dataclass(frozen=True)
class Bundle:
    """A release's declarations for one customer: vars are filled in, and entries that do not apply are left out."""

    stack: str
    version: Version
    digest: str
    policy: Policy = Policy()
    migrations: tuple[Migration, ...] = ()
    # None if the bundle declares none; empty if none applies to this customer.
    footprint: tuple[Footprint, ...] | None = None
    legacy_marker: "AnyLegacyMarker | None" = None
    components: tuple["Component", ...] = ()
    requires: tuple["Requirement", ...] = ()
    health: tuple["Health", ...] = ()
    members: tuple["Member", ...] = ()
    # The names of the members whose `when` is false.
    members_off: tuple[str, ...] = ()
    # The label that the lock guards.
    version_label: str = CHART_LABEL
    # The chart's hash of all that it gave the hooks.
    inputs: str | None = None
    # Each var that is true or false, with its value.
    switches: tuple[tuple[str, bool], ...] = ()
    # Those to try if `legacy_marker` gives no version.
    more_legacy_markers: tuple["AnyLegacyMarker", ...] = ()
    former_stacks: tuple[str, ...] = ()
    former_charts: tuple[str, ...] = ()
    # For `lint`: each object that a hook of the vendor's takes across a version.
    handled: tuple[tuple[str, Version], ...] = ()

    @property
    def legacy_markers(self) -> tuple["AnyLegacyMarker", ...]:
        return (self.legacy_marker, *self.more_legacy_markers) if self.legacy_marker else ()

    @property
    def stack_names(self) -> tuple[str, ...]:
        return (self.stack, *self.former_stacks)

    @cached_property
    def migration_ids(self) -> frozenset[str]:
        return frozenset(migration.id for migration in self.migrations)

    @property
    def needs_cluster(self) -> tuple[str, ...]:
        """The names of the fields that cannot be checked without a cluster."""
        fields = {"footprint": self.footprint, "legacyMarker": self.legacy_marker, "releases": self.members}
        checks = {"components": self.components, "requires": self.requires, "health": self.health}
        return tuple(name for name, declared in (*fields.items(), *checks.items()) if declared)

    def with_blocked(self, more: tuple[Blocked, ...]) -> "Bundle":
        """With the block list of a newer release too, since a release cannot know that it is bad."""
        return replace(self, policy=replace(self.policy, blocked=(*more, *self.policy.blocked)))

    # Its name in 0.1.0.
    blocking = with_blocked


def __getattr__(name: str) -> object:
    """Gives the classes that 0.1.0 had here, and that a plain verdict does not need."""
    if name not in ("Workload", "Component", "Requirement", "Health", "LegacyMarker"):
        raise AttributeError(name)
    return getattr(import_module("receipt._legacy_markers" if name == "LegacyMarker" else "receipt._live_checks"), name)
