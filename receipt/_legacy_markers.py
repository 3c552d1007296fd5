"""The places where releases from before the gate may show their version."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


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
    # Keys with dots between them, or the keys themselves.
    field: str | tuple[str, ...]


class LegacyImage(NamedTuple):
    """A pattern whose first group finds the version in the images of the footprint's workloads."""

    pattern: str


class LegacyRecord(NamedTuple):
    """Helm's own record of the release."""

    version_of: Literal["chart", "app"]


AnyLegacyMarker = LegacyMarker | LegacyLabel | LegacyField | LegacyImage | LegacyRecord
