"""What a vendor declares about one release. `bundle_file` builds it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from receipt.labels import CHART_LABEL
from receipt.version import Version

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


@dataclass(frozen=True)
class Blocked:
    version: Version
    reason: str = ""
    url: str | None = None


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

    def runs_in(self, version: Version) -> bool:
        return self.enabled and self.introduced_in <= version.core < self.required_before


@dataclass(frozen=True)
class Footprint:
    namespace: str
    selector: str


@dataclass(frozen=True)
class LegacyMarker:
    namespace: str
    config_map: str
    key: str


@dataclass(frozen=True)
class LegacyLabel:
    """A label of the footprint's workloads."""

    label: str


@dataclass(frozen=True)
class LegacyField:
    api_version: str
    resource: str
    # None for a resource that has no namespace.
    namespace: str | None
    object_name: str
    field: str


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    container: str | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Component:
    """Software in the stack that has a version line of its own."""

    name: str
    tag: str
    policy: Policy
    workload: Workload
    # The label that holds its version, if the image's tag does not.
    label: str | None = None
    # The customer chose the tag.
    pinned: bool = False
    # A regular expression whose first group finds its version in the image's name, if the tag does not hold it.
    image_pattern: str | None = None

    @cached_property
    def version(self) -> Version | None:
        return Version.from_tag(self.tag)


@dataclass(frozen=True)
class Member:
    """One Helm release of a stack."""

    name: str
    namespace: str
    chart: str
    version: Version
    # Where its live version is read. None if it is not checked.
    verify: Literal["label", "helm"] | None = "label"
    label: str = CHART_LABEL

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"


@dataclass(frozen=True)
class Requirement:
    instance: str
    namespace: str
    at_least: Version


@dataclass(frozen=True)
class Health:
    """A check on the objects with a name or a selector. With neither, on all of that resource."""

    name: str
    api_version: str
    resource: str
    # None for a resource that has no namespace.
    namespace: str | None
    object_name: str = ""
    selector: str = ""
    expression: str | None = None
    # Where the expression stands, for an error in it.
    source: str = ""
    # It passes only when nothing matches.
    absent: bool = False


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
    legacy_marker: LegacyMarker | LegacyLabel | LegacyField | None = None
    components: tuple[Component, ...] = ()
    requires: tuple[Requirement, ...] = ()
    health: tuple[Health, ...] = ()
    members: tuple[Member, ...] = ()
    # The label that the lock guards.
    version_label: str = CHART_LABEL
    # The chart's hash of all that it gave the hooks.
    inputs: str | None = None
    # Each var that is true or false, with its value.
    switches: tuple[tuple[str, bool], ...] = ()

    @cached_property
    def migration_ids(self) -> frozenset[str]:
        return frozenset(migration.id for migration in self.migrations)

    def with_blocked(self, more: tuple[Blocked, ...]) -> "Bundle":
        """With the block list of a newer release too, since a release cannot know that it is bad."""
        return replace(self, policy=replace(self.policy, blocked=(*more, *self.policy.blocked)))

    # Its name in 0.1.0.
    blocking = with_blocked
