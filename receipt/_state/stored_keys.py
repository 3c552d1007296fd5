"""Every key and field of a stored receipt. A rename in `receipt.model` changes a right-hand side here, and no key."""

from collections.abc import Callable
from typing import Any, NamedTuple

from receipt import model
from receipt._text import parse_time
from receipt.version import Version


class ByName(NamedTuple):
    """A JSON object whose values are all of one kind."""

    kind: Any


class InOrder(NamedTuple):
    """A JSON list whose items are all of one kind."""

    kind: Any


def _tag(text: str) -> Version:
    if not (version := Version.from_tag(text)):
        raise ValueError(f"{text[:80]!r} does not start with a number.")
    return version


# How a value is read: as it is, by a parser, as a record, or as a collection of those.
Kind = Callable[..., Any] | ByName | InOrder | None
_VERSION, _TIME = Version.parse, parse_time

# The keys of the ConfigMap, each with its attribute of Receipt and its kind. A key that ends in a dot is a prefix.
KEYS: dict[str, tuple[str, Kind]] = {
    "stack": ("stack", None),
    "version": ("version", _VERSION),
    "digest": ("digest", None),
    "installed": ("installed", model.Installed),
    "declared": ("declared", ByName(model.Declared)),
    "attempt": ("attempt", model.Attempt),
    "refusal": ("refusal", model.Refusal),
    "lock": ("lock", model.Lock),
    "writerFailure": ("writer_failure", model.Failure),
    "refusedRevisions": ("refused_revisions", ByName(_VERSION)),
    "spentWaivers": ("spent_waivers", InOrder(None)),
    "mode": ("mode", None),
    "passed": ("passed", InOrder(model.Passed)),
    "history": ("history", InOrder(model.Event)),
    "migration.": ("migrations", model.Task),
    "waiver.": ("waivers", model.Waiver),
    "component.": ("components", model.Applied),
}

# The JSON fields of each record, in the same form.
FIELDS: dict[Any, dict[str, tuple[str, Kind]]] = {
    model.Task: {
        "state": ("state", None),
        "percent": ("percent", None),
        "message": ("message", None),
        "startedAt": ("started_at", _TIME),
        "updatedAt": ("updated_at", _TIME),
        "deadline": ("deadline", _TIME),
        "by": ("by", None),
        "job": ("job", None),
        "reason": ("reason", None),
        "restarted": ("restarted", None),
        "heartbeat": ("heartbeat", None),
    },
    model.Declared: {
        "introducedIn": ("introduced_in", _VERSION),
        "requiredBefore": ("required_before", _VERSION),
        "irreversible": ("irreversible", None),
        "undone": ("undone", None),
        "newForm": ("new_form", None),
    },
    model.Applied: {"version": ("version", _tag), "stackVersion": ("stack_version", _VERSION)},
    model.Span: {"lowest": ("lowest", _tag), "highest": ("highest", _tag)},
    model.Waiver: {
        "code": ("code", None),
        "subject": ("subject", None),
        "to": ("to", _VERSION),
        "reason": ("reason", None),
    },
    model.Pinned: {
        "chart": ("chart", None),
        "version": ("version", _VERSION),
        "label": ("label", None),
        "unchecked": ("unchecked", None),
        "stackVersion": ("stack_version", _VERSION),
    },
    model.Installed: {
        "version": ("version", _VERSION),
        "digest": ("digest", None),
        "downgrade": ("downgrade", None),
        "componentDowngrade": ("component_downgrade", None),
        "marker": ("marker", None),
        "members": ("members", ByName(model.Pinned)),
        "turnedOff": ("turned_off", ByName(model.Pinned)),
        "blocking": ("blocking", InOrder(None)),
        "switches": ("switches", None),
        "inputs": ("inputs", None),
        "runs": ("runs", InOrder(None)),
    },
    model.Attempt: {
        "lowest": ("lowest", _VERSION),
        "highest": ("highest", _VERSION),
        "to": ("to", _VERSION),
        "fresh": ("fresh", None),
        "startedAt": ("started_at", _TIME),
        "components": ("components", ByName(model.Span)),
        "downgrade": ("downgrade", None),
        "waivers": ("waivers", InOrder(model.Waiver)),
        "previous": ("previous", _VERSION),
        "marked": ("marked", _VERSION),
        "brings": ("brings", model.Installed),
        "bringsComponents": ("brings_components", None),
        "lagging": ("lagging", None),
        "seen": ("seen", None),
    },
    model.Refusal: {
        "to": ("to", _VERSION),
        "at": ("at", _TIME),
        "summary": ("summary", None),
        "rollback": ("rollback", None),
        "applied": ("applied", _VERSION),
    },
    model.Passed: {"code": ("code", None), "subject": ("subject", None), "to": ("to", _VERSION)},
    model.Guard: {
        "stackVersion": ("stack_version", _VERSION),
        "namespace": ("namespace", None),
        "release": ("release", None),
        "chart": ("chart", None),
        "label": ("label", None),
        "value": ("value", None),
    },
    model.Lock: {
        "guards": ("guards", InOrder(model.Guard)),
        "namespaces": ("namespaces", InOrder(None)),
        "marker": ("marker", None),
        "previous": ("previous", _VERSION),
    },
    model.Failure: {"at": ("at", _TIME), "summary": ("summary", None)},
    model.Event: {
        "id": ("id", None),
        "at": ("at", _TIME),
        "by": ("by", None),
        "action": ("action", None),
        "version": ("version", _VERSION),
        "subject": ("subject", None),
        "reason": ("reason", None),
    },
}
