"""Words for people: durations, times, suggestions, and other people's text made safe to print."""

import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches

_UNITS = {"day": 86400, "hour": 3600, "minute": 60, "second": 1}
# The library chart has the same grammar. A number with no unit is seconds.
_DURATION = re.compile(r"([0-9]{1,9}(\.[0-9]+)?[dhms])*([0-9]{1,9}(\.[0-9]+)?)?")
_LONGEST = timedelta(days=20_000)


def parse_duration(text: str) -> timedelta:
    """Reads 90, 90s, 15m, 1h30m or 2d."""
    if not text.strip() or not _DURATION.fullmatch(text.strip()):
        raise ValueError(f"{text!r} is not a duration. Write one such as 90s, 15m, 1h30m or 2d.")
    units = {name[0]: seconds for name, seconds in _UNITS.items()}
    seconds = sum(float(number) * units[unit or "s"] for number, unit in re.findall("([0-9.]+)([dhms]?)", text))
    if seconds > _LONGEST.total_seconds():
        raise ValueError(f"{text!r} is not a duration that ends. Write one below {_LONGEST.days}d.")
    return timedelta(seconds=seconds)


def parse_time(text: str) -> datetime:
    """Reads an RFC 3339 time. One with no offset is in UTC."""
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time. Write one such as 2030-01-31T09:00:00Z.") from None


def format_time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def ago(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    for name, unit in _UNITS.items():
        if (count := int(seconds // unit)) >= 1:
            return f"{count} {name}{'s' if count > 1 else ''} ago"
    return "just now"


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known word, or all of them when none is near."""
    choices = sorted(known)
    if nearest := get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Known: {', '.join(choices) or 'none'}."


def because(reason: str) -> str:
    """A vendor's reason, to put before the full stop of a sentence. A bundle words each to follow "it"."""
    return f": it {reason.rstrip('.')}" if reason else ""


def one_line(text: str) -> str:
    """Joins a text into one line, so that someone else's text cannot look like lines of ours."""
    return " ".join(text.split())


def printable(text: str) -> str:
    """Spells out the characters that a terminal would obey."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]
