"""Reads a bundle's `legacyMarker`, which is one mapping or a list of them."""

import re
from dataclasses import replace

from receipt._legacy_markers import AnyLegacyMarker, LegacyField, LegacyImage, LegacyLabel, LegacyMarker, LegacyRecord
from receipt._parse.fields import Fields
from receipt.bundle import Bundle


def with_legacy_markers(bundle: Bundle, root: Fields) -> Bundle:
    is_list = isinstance(root.raw["legacyMarker"], list)
    first, *more = map(_legacy_marker, root.entries("legacyMarker") if is_list else [root.child("legacyMarker")])
    return replace(bundle, legacy_marker=first, more_legacy_markers=tuple(more))


def _legacy_marker(entry: Fields) -> AnyLegacyMarker:
    raw = entry.raw
    if "label" in raw:
        entry.has_just(["label"])
        return LegacyLabel(raw["label"])
    if "image" in raw:
        entry.has_just(["image"])
        return LegacyImage(image_pattern(entry))
    if "helm" in raw:
        entry.has_just(["helm"])
        return LegacyRecord(raw["helm"])
    if raw.keys() & {"configMap", "key"} or raw.keys() == {"namespace"}:
        entry.has_just(["configMap", "key"], "namespace")
        return LegacyMarker(entry.namespace(), entry.name("configMap"), entry.text("key"))
    entry.has_just(["apiVersion", "resource", "objectName", "field"], "namespace", "clusterScoped")
    field = raw["field"] if isinstance(raw["field"], str) else tuple(raw["field"])
    return LegacyField(raw["apiVersion"], raw["resource"], entry.scope(), entry.name("objectName"), field)


def image_pattern(entry: Fields) -> str:
    """Reads the key `image`: a regular expression whose first group finds a version. Components have one too."""
    example = "Write one such as 'acme/server:(.+)'."
    try:
        pattern = re.compile(entry.raw["image"])
    except re.error as error:
        raise entry.error("image", f"is not a regular expression: {error}. {example}") from None
    if not pattern.groups:
        raise entry.error("image", f"has no group. Put the version in parentheses. {example}")
    return str(pattern.pattern)
