"""Maintenance windows: a cron start, a duration and a time zone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

from receipt._text import parse_duration


@dataclass(frozen=True)
class Window:
    """Open from each start for `duration` of real time, whatever the clocks do meanwhile. Get one from `parse`."""

    start: str
    duration: timedelta
    zone: tzinfo

    @classmethod
    def parse(cls, start: str, duration: str, zone: str = "UTC") -> "Window":
        """Raises ValueError, with a message for the user."""
        from zoneinfo import ZoneInfo

        from cronsim import CronSimError

        length = parse_duration(duration)
        try:
            window = cls(" ".join(start.split()), length, ZoneInfo(zone))
        except (KeyError, OSError, ValueError):
            raise ValueError(f"{zone[:80]!r} is not a time zone. Write one such as Europe/Berlin or UTC.") from None
        if window.duration < timedelta(minutes=1):
            raise ValueError(f"{duration!r} is shorter than a minute. Give it a unit, as in 4h.")
        try:
            if len(start.split()) == 5 and next(window._starts(datetime(2000, 1, 1, tzinfo=UTC)), None):
                return window
        except CronSimError:
            pass
        raise ValueError(f"{start[:80]!r} is not a cron start that ever comes. Write five fields, as in '0 2 * * SAT'.")

    @classmethod
    def parse_words(cls, text: str) -> "Window":
        """Reads "0 2 * * SAT 4h Europe/Berlin", in which the zone may be left out."""
        if len(words := text.split()) not in (6, 7):
            raise ValueError(f"{text[:80]!r} is not a window. Write one such as '0 2 * * SAT 4h Europe/Berlin'.")
        return cls.parse(" ".join(words[:5]), *words[5:])

    def opening(self, now: datetime) -> datetime | None:
        """In UTC, the start of the window that is open now, or else of the next one."""
        return next(self._starts(now.astimezone(UTC) - self.duration), None)

    def _starts(self, after: datetime) -> Iterator[datetime]:
        from cronsim import CronSim

        starts = (start.astimezone(UTC) for start in CronSim(self.start, after.astimezone(self.zone)))
        # In an hour that the clocks repeat, the library can answer with a time from its first run.
        return (start for start in starts if start > after)
