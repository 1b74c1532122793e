"""Calendar years, quarters, months and days in UTC, for date filters and the charts. No I/O."""

import math
import re
from calendar import timegm
from contextlib import suppress
from datetime import MAXYEAR, date
from typing import NamedTuple, Self

from revtrail.formatting import DAY, parse_time

MONTH, QUARTER, YEAR = 1, 3, 12
_NAME = re.compile(r"(?P<year>[1-9][0-9]{3})(?:-(?:[Qq](?P<quarter>[1-4])|(?P<month>0[1-9]|1[0-2])))?")


def _get_month_start(months: int) -> int:
    year, month = divmod(months, YEAR)
    if year > MAXYEAR:
        return _get_month_start(MAXYEAR * YEAR + 11) + 31 * DAY
    return timegm((year, month + 1, 1, 0, 0, 0))


class Period(NamedTuple):
    # Counted from January of the year 0.
    first_month: int
    months: int

    @classmethod
    def from_name(cls, name: str) -> Self | None:
        if not (match := _NAME.fullmatch(name)):
            return None
        months = QUARTER if match["quarter"] else MONTH if match["month"] else YEAR
        index = int(match["quarter"] or match["month"] or 1) - 1
        return cls(int(match["year"]) * YEAR + index * months, months)

    @classmethod
    def from_month(cls, month: int, months: int) -> Self:
        return cls(month - month % months, months)

    @property
    def name(self) -> str:
        year, month = divmod(self.first_month, YEAR)
        if self.months == YEAR:
            return str(year)
        return f"{year}-Q{month // QUARTER + 1}" if self.months == QUARTER else f"{year}-{month + 1:02}"

    @property
    def start(self) -> int:
        return _get_month_start(self.first_month)

    @property
    def stop(self) -> int:
        return _get_month_start(self.first_month + self.months)


class TimeSpan(NamedTuple):
    """The seconds that a date filter's value covers. `first` and `start` differ only for a fraction of a second."""

    start: int
    first: int
    last: int

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse a period's name, a day or a time in ISO 8601. Raises `ValueError`."""
        if period := Period.from_name(text):
            return cls(period.start, period.start, period.stop - 1)
        with suppress(ValueError):
            midnight = timegm(date.fromisoformat(text).timetuple())
            return cls(midnight, midnight, midnight + DAY - 1)
        # Git writes a space before the offset.
        seconds = parse_time(re.sub(r" (?=[+-]\d\d:?\d\d$)", "", text))
        return cls(math.floor(seconds), math.ceil(seconds), math.floor(seconds))
