"""The marker: an ordinary ConfigMap of the release, which says what was last applied even where no hook ran."""

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from receipt._text import parse_time
from receipt.errors import Unreadable
from receipt.model import Receipt
from receipt.version import Version

if TYPE_CHECKING:
    from receipt._state.prechecks import Precheck

MARKER_SUFFIX = "-upgrade-marker"
FINISHED_SUFFIX = "-upgrade-finished"
# The entries of the history that set the receipt's version.
_RECORDING = ("applied", "adopted", "found")
# The reason of an entry for a release that has only the precheck, and so has a marker too.
BY_THE_PRECHECK = "the precheck allowed it"


class Marker(NamedTuple):
    version: Version
    written_at: datetime | None = None
    # What its release's bundle says, since an older bundle and a receipt that was passed by cannot know it.
    downgrade: str | None = None
    irreversible: tuple[str, ...] = ()
    precheck: "Precheck | None" = None
    mode: str = "enforce"

    @classmethod
    def from_manifest(cls, manifest: Mapping[str, Any]) -> "Marker":
        metadata, data = manifest["metadata"], manifest.get("data") or {}

        def version(key: str) -> Version:
            try:
                return Version.parse(data.get(key, ""))
            except ValueError as error:
                raise Unreadable(
                    f"The marker, ConfigMap {metadata['namespace']}/{metadata['name']}: {key}: {error}",
                    "Set that key to the version that is installed.",
                ) from None

        precheck = None
        if data.get("precheckedAfter"):
            from receipt._state.prechecks import precheck_in

            precheck = precheck_in(data, version)
        writes = [entry.get("time") for entry in metadata.get("managedFields") or []]
        written_at = max(map(parse_time, filter(None, writes)), default=None)
        irreversible = tuple(data.get("irreversible", "").split())
        mode = data.get("mode", "enforce")
        return cls(version("version"), written_at, data.get("downgrade"), irreversible, precheck, mode)


def finished_name(marker: str) -> str:
    """The name of the ConfigMap in which a chart that has only the precheck says that its upgrade has finished."""
    return marker.removesuffix(MARKER_SUFFIX) + FINISHED_SUFFIX


def marker_name(receipt: Receipt | None, instance: str) -> str:
    """For a command that no chart has told."""
    recorded = receipt.installed.marker if receipt and receipt.installed else None
    return recorded or instance + MARKER_SUFFIX


def is_leftover(marker: Marker, receipt: Receipt) -> bool:
    """Helm never removes what a failed release created, so a later release with no marker leaves the old one."""
    if marker.version == receipt.version or (receipt.release and receipt.release.marker) or expects_marker(receipt):
        return False
    recordings = [event for event in receipt.history if event.action in _RECORDING]
    if not (recordings and marker.written_at) or recordings[-1].version != receipt.version:
        return False
    return recordings[-1].reason != BY_THE_PRECHECK and marker.written_at < recordings[-1].at


def expects_marker(receipt: Receipt) -> bool:
    """True if every release that may be running has one."""
    if receipt.attempt:
        return receipt.attempt.marked == receipt.attempt.to
    return bool(receipt.release and receipt.release.marker)
