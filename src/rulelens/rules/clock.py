"""Dates and durations as numbers of seconds: reading them, rounding them and printing them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal
from zoneinfo import ZoneInfo

EPOCH = datetime(1970, 1, 1)
# Seconds to the years 2 and 9998, between which Python's dates work in any zone.
EARLIEST, LATEST = -62_104_060_800.0, 253_339_228_800.0
UNITS = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
ROUND_MONTHS = (12, 3, 1)
ROUND_SECONDS = (86_400, 21_600, 3600, 900, 60, 1)
ROUND_DAYS = (1000, 100, 10)


@dataclass(frozen=True)
class Clock:
    """Says that a feature's values are seconds: since 1970-01-01, or of a duration."""

    kind: Literal["date", "duration"]
    zone: str = ""
    """Such as "Europe/Zurich" or "+01:00". With one, seconds count from 1970 in UTC, and a date
    without an offset is in this zone. Without one, dates count as written, whatever their offset.
    """

    def __post_init__(self) -> None:
        try:
            self.tzinfo  # noqa: B018
        except (KeyError, OSError) as error:
            raise ValueError(f"the time zone {self.zone!r} is not known") from error

    @property
    def tzinfo(self) -> tzinfo | None:
        if self.zone.startswith(("+", "-")):
            return datetime.strptime(self.zone, "%z").tzinfo
        return UTC if self.zone == "UTC" else ZoneInfo(self.zone) if self.zone else None

    def seconds(self, date: Any) -> float:
        """Of a date, or its text with the year first. Anything else is a ValueError.

        >>> Clock("date").seconds("1970-01-02"), Clock("date", "+01:00").seconds("1970-01")
        (86400.0, -3600.0)
        """
        text = str(date).strip().replace("/", "-").removesuffix(" UTC")
        moment = datetime.fromisoformat(text + "-01" * bool(re.fullmatch(r"\d{4}-\d\d", text)))
        if not self.zone:
            return (moment.replace(tzinfo=None) - EPOCH).total_seconds()
        return moment.replace(tzinfo=moment.tzinfo or self.tzinfo).timestamp()

    def text(self, seconds: float) -> str:
        """
        >>> Clock("date").text(1704067200), Clock("date", "Europe/Zurich").text(1704067200)
        ('2024-01-01', '2024-01-01 01:00+01:00')
        >>> Clock("duration").text(172_800), Clock("duration").text(5400)
        ('2 days', '90 minutes')
        """
        if self.kind == "duration":
            unit = next((name for name, size in UNITS.items() if not seconds % size), "second")
            count = float(seconds) / UNITS[unit]
            return f"{count:.15g} {unit}{'s' * (count != 1)}"
        moment = self._moment(seconds)
        text = moment.isoformat(" ", "auto" if moment.second or moment.microsecond else "minutes")
        return text.removesuffix(" 00:00")

    def round_between(self, low: float, high: float) -> float | None:
        """The roundest time above `low` and up to `high`: a new year, a month's start, and so on.

        >>> clock = Clock("date")
        >>> clock.text(clock.round_between(*map(clock.seconds, ("2023-11-20", "2024-01-03"))))
        '2024-01-01'
        """
        middle = low / 2 + high / 2
        for pair in self._round_about(middle):
            if inside := [seconds for seconds in pair if low < seconds <= high]:
                return min(inside, key=lambda seconds: abs(seconds - middle))
        return None

    def _round_about(self, seconds: float) -> Iterator[list[float]]:
        """The round times before and after one, from the coarsest to the finest."""
        if self.kind == "duration":
            for step in (*(days * UNITS["day"] for days in ROUND_DAYS), *ROUND_SECONDS):
                yield [(seconds // step + up) * step for up in (0, 1)]
            return
        local = self._moment(seconds).replace(tzinfo=None)
        for step in ROUND_MONTHS:
            months = (((12 * local.year + local.month - 1) // step + up) * step for up in (0, 1))
            yield [self.seconds(datetime(month // 12, month % 12 + 1, 1)) for month in months]
        for size in (timedelta(seconds=step) for step in ROUND_SECONDS):
            yield [self.seconds(EPOCH + ((local - EPOCH) // size + up) * size) for up in (0, 1)]

    def _moment(self, seconds: float) -> datetime:
        moment = EPOCH + timedelta(seconds=min(max(seconds, EARLIEST), LATEST))
        return moment.replace(tzinfo=UTC).astimezone(self.tzinfo) if self.zone else moment
