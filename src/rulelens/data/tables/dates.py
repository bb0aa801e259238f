"""Columns of dates and durations, to seconds and back to the type that a model takes."""

import re
from datetime import timezone
from typing import TYPE_CHECKING, Any

import numpy as np

from rulelens.errors import DataError
from rulelens.rules.clock import Clock
from rulelens.rules.spelling import spelling_key

if TYPE_CHECKING:
    import pandas as pd

    from rulelens.data.tables.columns import Column

ISO = re.compile(
    r"(?P<time>\d{4}[-/]\d\d(?:[-/]\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d{3}|\.\d{6})?)?)?)?)"
    r"(?P<zone>(?<=:\d\d)(?:Z|[-+]\d\d:\d\d)|(?<=\.\d{3})Z|(?<=\.\d{6})(?:Z|[-+]\d\d:\d\d))?"
)
DATES = ("datetime64", "datetime", "date", "period")
DURATIONS = ("timedelta64", "timedelta")
MICROSECONDS = 10**6


def time_fields(present: "pd.Series", inferred: str, gaps: bool) -> dict[str, Any] | None:
    """The fields of the `Column` for these cells, if they are dates or durations."""
    if inferred in DURATIONS:
        return {"kind": "duration"}
    if not len(present) or inferred not in (*DATES, "string"):
        return None
    if inferred != "string":
        form = type(present.iloc[0]).__name__ if present.dtype == object else ""
        return {"kind": "date", "zone": _zone(present.iloc[0]), "form": form}
    # Only texts that can be written again exactly: of one layout and offset, and one kind of gap.
    forms, blanks = set(), []
    for text in present.unique():
        if spelling_key(text):
            forms.add(_layout(text))
        else:
            blanks.append(text)
        if "" in forms or len(forms) > 1 or len(blanks) + gaps > 1:
            return None
    if not forms:
        return None
    form, blank = forms.pop(), next(iter(blanks), None)
    zone = _parts(form)[1].replace("Z", "UTC")
    return {"kind": "date", "zone": zone, "form": form, "blank": blank}


def as_seconds(column: "Column", cells: "pd.Series") -> np.ndarray:
    import pandas as pd

    clock = column.clock
    assert clock
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.start_time
    if cells.dtype.kind == ("M" if clock.kind == "date" else "m"):
        if zoned := getattr(cells.dtype, "tz", None) is not None:
            cells = cells.dt.tz_convert(None) if clock.zone else cells.dt.tz_localize(None)
        if isinstance(cells.dtype, np.dtype) and (zoned or not clock.zone):
            ticks = cells.to_numpy().astype(f"{cells.dtype.kind}8[us]")
            whole, part = np.divmod(ticks.view(np.int64), MICROSECONDS)
            return np.where(np.isnat(ticks), np.nan, whole + part / MICROSECONDS)
    positions, distinct = cells.factorize()
    seconds = np.full(len(distinct) + 1, np.nan)
    for at, cell in enumerate(distinct):
        try:
            seconds[at] = _seconds(column, clock, cell)
        except ValueError as error:
            example = "2024-01-31" if clock.kind == "date" else "3 days"
            raise DataError(
                f"Column {column.name!r} must hold {clock.kind}s such as {example}, but row "
                f"{np.argmax(positions == at)} has {str(cell)[:40]!r}."
            ) from error
    return seconds[positions]


def as_times(column: "Column", seconds: np.ndarray) -> "pd.Series":
    import pandas as pd

    clock, gaps = column.clock, np.isnan(seconds)
    assert clock
    whole, part = np.divmod(np.where(gaps, 0, seconds).astype(np.float64), 1)
    ticks = whole.astype(np.int64) * MICROSECONDS + np.rint(part * MICROSECONDS).astype(np.int64)
    cells = pd.Series(ticks.view("M8[us]" if clock.kind == "date" else "m8[us]")).mask(gaps)
    if clock.zone:
        cells = cells.dt.tz_localize("UTC").dt.tz_convert(clock.tzinfo)
    if column.dtype.startswith("period"):
        return cells.dt.to_period(pd.api.types.pandas_dtype(column.dtype).freq)
    if column.form == "date":
        cells = cells.dt.date
    elif column.form == "datetime":
        cells = pd.Series(np.asarray(cells.array.to_pydatetime()), dtype=object)
    elif ISO.fullmatch(column.form):
        cells = pd.Series(_texts(cells.dt.tz_localize(None), column.form), dtype=object)
        cells = cells.mask(gaps, np.nan if column.blank is None else column.blank)
    if clock.zone and column.dtype.startswith("datetime64"):
        return cells.dt.as_unit(column.dtype.removeprefix("datetime64[").partition(",")[0])
    return cells.astype(column.dtype)


def _seconds(column: "Column", clock: Clock, cell: Any) -> float:
    import pandas as pd

    if not (key := spelling_key(cell)):
        return np.nan
    if clock.kind == "duration":
        if not re.search("[a-z:]", key):
            raise ValueError("a bare number has no unit")
        return pd.Timedelta(cell) / pd.Timedelta(seconds=1)
    if isinstance(cell, str) and column.dtype.startswith("period") and not ISO.fullmatch(cell):
        # Quarters print as 2024Q1, and weeks as their first and last day.
        cell = pd.Period(cell, pd.api.types.pandas_dtype(column.dtype).freq)
    return clock.seconds(cell.start_time if isinstance(cell, pd.Period) else cell)


def _zone(date: Any) -> str:
    if (zone := getattr(date, "tzinfo", None)) is None:
        return ""
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    return date.isoformat()[-6:] if isinstance(zone, timezone) and date.utcoffset() else "UTC"


def _layout(text: str) -> str:
    """A date's text with zeros for its digits, but for its offset. Empty if it is no date."""
    if not ISO.fullmatch(text):
        return ""
    try:
        Clock("date").seconds(text)
    except ValueError:
        return ""
    time, zone = _parts(text)
    return re.sub(r"\d", "0", time) + zone


def _parts(text: str) -> tuple[str, str]:
    match = ISO.fullmatch(text)
    assert match
    return match["time"], match["zone"] or ""


def _texts(dates: "pd.Series", form: str) -> list[str]:
    time, zone = _parts(form)
    marks = str.maketrans({"-": time[4], "T": time[10:11]})
    full = np.datetime_as_string(dates.to_numpy(), "us").tolist()
    return [text[: len(time)].translate(marks) + zone for text in full]
