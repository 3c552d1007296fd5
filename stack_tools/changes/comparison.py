"""Compares the objects before an upgrade with those after it, in what must last: immutable fields, and data."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from preflight.footprint import CLAIM
from receipt.version import Version
from stack_tools.changes.claims import replaced_claims
from stack_tools.changes.immutable_fields import FILLED_IN, MAY_CHANGE
from stack_tools.changes.parts import Container, Lasting, Name, Part

_LONGEST_VALUE = 200
_HELM_FAILS = "The API server rejects that, so Helm fails halfway."


class ImageChange(NamedTuple):
    """A container that mounts a claim, before and after an upgrade."""

    old: Container
    new: Container


class Change(NamedTuple):
    """One thing that an upgrade would break. It never holds the content of a Secret or a ConfigMap."""

    code: str
    # The workload, the CRD or any other object.
    name: Name
    # It completes "The move ...".
    harm: str
    # Of `immutable-field-changed`: the field's path.
    field: str = ""
    # Of `image-major-changed`.
    image: ImageChange | None = None
    # Of `stored-version-dropped`: a version such as v1beta1.
    stored_version: str = ""

    @property
    def is_warning(self) -> bool:
        """True if the upgrade may well be safe."""
        return self.code in ("image-major-changed", "app-version-lowered")


class ChartVersions(NamedTuple):
    """What a chart says of itself."""

    name: str
    version: Version
    app_version: Version | None


def compare(before: Lasting, after: Lasting) -> Iterator[Change]:
    """Finds what Helm would fail on, the data that it would leave behind or delete, and new majors that read data."""
    yield from _changed_fields(before, after)
    yield from _dropped_data(before, after)
    yield from _dropped_versions(before, after)
    yield from _changed_majors(before, after)


def compare_versions(before: ChartVersions, after: ChartVersions) -> Iterator[Change]:
    """Finds a higher chart with a lower app version, which no object shows for certain."""
    old, new = before.app_version, after.app_version
    # What follows the numbers of an app version is often packaging, and not a prerelease.
    if old and new and before.version < after.version and new.core < old.core:
        harm = f"lowers the app version from {old} to {new}. The older app may not read the newer one's data."
        yield Change("app-version-lowered", Name("Chart", "", after.name), harm)


def _changed_fields(before: Lasting, after: Lasting) -> Iterator[Change]:
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        for field in sorted(old.fields.keys() & new.fields.keys()):
            value = new.fields[field]
            if old.is_live and field in FILLED_IN:
                value = _laid_over(old.fields[field], value)
            if _is_rejected(old, field, value):
                harm = f"changes {_what_changes(name, old, field, value)}. {_HELM_FAILS}"
                yield Change("immutable-field-changed", name, harm, field)


def _laid_over(live: Any, rendered: Any) -> Any:
    """A rendered value, with the live one wherever it says nothing."""
    if isinstance(live, dict) and isinstance(rendered, dict):
        return live | {key: _laid_over(live.get(key), value) for key, value in rendered.items()}
    if isinstance(live, list) and isinstance(rendered, list) and len(live) == len(rendered):
        return list(map(_laid_over, live, rendered))
    # The API server stores no zero and no false where that is the default.
    return live if rendered is None or not (live or rendered) else rendered


def _is_rejected(old: Part, field: str, value: Any) -> bool:
    if old.fields[field] == value:
        return False
    if field == "data":
        return old.is_frozen
    return not (field in MAY_CHANGE and MAY_CHANGE[field](old.fields[field], value))


def _what_changes(name: Name, old: Part, field: str, value: Any) -> str:
    if field == "data":
        return f"the content of {name}, which is marked immutable"
    place, was, becomes = _difference(field, old.fields[field], value)
    if old.is_live and field in ("spec.template", "parameters"):
        return f"{place} of {name}"  # An operator's password may be there.
    return f"{place} of {name} from {_shown(was)} to {_shown(becomes)}"


def _dropped_data(before: Lasting, after: Lasting) -> Iterator[Change]:
    harms = {}
    for name, successor in replaced_claims(before, after):
        verb = "drops" if name in before and name not in after else "stops using"
        start = "starts empty" if successor.kind == CLAIM else "starts on empty claims"
        if successor.kind != CLAIM and not after[successor].has_claims:
            start = "does not mount its claims"
        harms[name] = f"{verb} {name} and adds {successor}, which {start}."
        if successor in before:
            harms[name] = f"{verb} {name}, so {successor} starts without its data."
    for name in before.keys() - after.keys():
        if before[name].loses_data:
            harms[name] = f"drops {name}, so Helm deletes it with its data."
    return (Change("data-object-dropped", name, harm) for name, harm in sorted(harms.items()))


def _dropped_versions(before: Lasting, after: Lasting) -> Iterator[Change]:
    for name in sorted(before.keys() & after.keys()):
        for version in sorted(before[name].stored_versions - after[name].versions):
            harm = f"drops the version {version} of {name}, which objects have been stored in. {_HELM_FAILS}"
            yield Change("stored-version-dropped", name, harm, stored_version=version)


def _changed_majors(before: Lasting, after: Lasting) -> Iterator[Change]:
    for name, (old, new) in image_changes(before, after, lambda old, new: old.software == new.software):
        if None not in (old.major, new.major) and old.major != new.major:
            harm = (
                f"takes {name}, which mounts a claim, from {old.software} {old.tag} to {new.tag}. "
                "Another major may not read the data."
            )
            yield Change("image-major-changed", name, harm, image=ImageChange(old, new))


def image_changes(
    before: Lasting, after: Lasting, is_alike: Callable[[Container, Container], bool]
) -> Iterator[tuple[Name, ImageChange]]:
    """Each container with data that gets another tag. Of those that are alike, the one of its name succeeds it."""
    for name in sorted(before.keys() & after.keys()):
        for old in before[name].containers_with_data:
            alike = (one for one in after[name].containers_with_data if is_alike(old, one))
            new = min(alike, key=lambda one: one.name != old.name, default=None)
            if new and new.tag != old.tag:
                yield name, ImageChange(old, new)


def _difference(path: str, before: Any, after: Any) -> tuple[str, Any, Any]:
    """Narrows a change down to its first place. A selector is short, and is shown whole."""
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        index = next(index for index in range(len(before)) if before[index] != after[index])
        return _difference(f"{path}[{index}]", before[index], after[index])
    if isinstance(before, dict) and isinstance(after, dict) and not path.endswith("selector.matchLabels"):
        key = min(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
        return _difference(f"{path}.{key}", before.get(key), after.get(key))
    return path, before, after


def _shown(value: Any) -> str:
    text = "nothing" if value is None else repr(value)
    return text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
