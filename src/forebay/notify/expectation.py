"""`expect`: the times at which a schedule is due. Times are seconds since the epoch."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_SHORTHANDS = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@dataclass(frozen=True)
class Expectation:
    """A cron schedule in a time zone.

    A fixed time that the clocks skip is due when they change. One that they repeat is due only the first time.
    """

    schedule: str
    timezone: str
    grace: float

    def check(self) -> None:
        """Raises ValueError, with a message for the user."""
        if self.grace < 0:
            raise ValueError("The grace cannot be negative.")
        self.next_due(0)

    def next_due(self, now: float) -> float:
        """The first due time after `now`."""
        for due in self.after(now):
            return due
        raise ValueError(f'The schedule "{self.schedule}" is never due.')

    def due_between(self, start: float, end: float) -> list[float]:
        """The due times after `start`, up to and including `end`."""
        return list(takewhile(lambda due: due <= end, self.after(start)))

    def latest_due(self, start: float, end: float, enough: int) -> list[float]:
        """The same as `due_between`, but the earliest are left out if `enough` lie nearer to `end`."""
        # cronsim can walk backwards, but then sticks at a time that the clocks skipped.
        reach = 60.0 * enough
        while len(dues := self.due_between(max(start, end - reach), end)) < enough and end - reach > start:
            reach *= 4
        return dues

    def after(self, start: float) -> Iterator[float]:
        """Every due time after `start`."""
        from cronsim import CronSim, CronSimError

        try:
            zone = ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f'There is no time zone "{self.timezone}". Use a name such as Europe/Berlin.') from None
        schedule = _SHORTHANDS.get(self.schedule.strip().lower(), self.schedule)
        try:
            moments = CronSim(schedule, datetime.fromtimestamp(math.floor(start), zone))
        except CronSimError as error:
            raise ValueError(
                f'"{self.schedule}" is not a cron schedule ({str(error).lower()}). '
                'Give minute, hour, day, month and weekday, as in "0 6 * * MON-FRI".'
            ) from None
        # In an hour that is repeated, cronsim offers its first round again.
        return (due for moment in moments if (due := moment.timestamp()) > start)
