"""The operator's settings, as a chart hands them to its hooks."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import getitem
from typing import TYPE_CHECKING

from receipt._parse.document import Document
from receipt._parse.schema import parse_field, tidied
from receipt.model import Waiver
from receipt.version import Version

if TYPE_CHECKING:
    from receipt._policy.windows import Window


@dataclass(frozen=True)
class Adoption:
    """An operator's word that `version` is installed, good for the move to `to` alone."""

    version: Version
    to: Version
    reason: str


@dataclass(frozen=True)
class Settings:
    variables: Mapping[str, str | bool] = field(default_factory=dict)
    waivers: tuple[Waiver, ...] = ()
    adoption: Adoption | None = None
    windows: tuple["Window", ...] = ()
    # Where these settings stand in the release's values, for remedies that name them.
    values_key: str = "upgradeGate"
    # For each member with `verify: helm`, the revisions that the chart found. None if it could not look.
    helm_records: Mapping[str, tuple[str, ...] | None] = field(default_factory=dict)

    @property
    def in_subchart(self) -> bool:
        return "." in self.values_key


def parse_settings(document: Document) -> Settings:
    document = tidied(replace(document, value=document.value or {}), "settings")
    raw = document.value

    def version(*path: str | int) -> Version:
        return parse_field(document, path, Version.parse, reduce(getitem, path, raw))

    def window(index: int, entry: dict[str, str]) -> "Window":
        from receipt._policy.windows import Window

        parse = partial(Window.parse, duration=entry["duration"], zone=entry.get("timeZone") or "UTC")
        return parse_field(document, ("windows", index), parse, entry["start"])

    adopt, records = raw.get("adopt"), raw.get("helmRecords", {})
    return Settings(
        variables=raw.get("vars", {}),
        waivers=tuple(
            Waiver(code=w["code"], subject=w.get("subject") or None, to=version("waivers", i, "to"), reason=w["reason"])
            for i, w in enumerate(raw.get("waivers", []))
        ),
        adoption=adopt and Adoption(version("adopt", "version"), version("adopt", "to"), adopt["reason"]),
        windows=tuple(window(index, entry) for index, entry in enumerate(raw.get("windows", []))),
        values_key=raw.get("valuesKey", "upgradeGate"),
        helm_records={key: None if text == "?" else tuple(text.split()) for key, text in records.items()},
    )
