"""Columns of dates and timestamps, known by what they hold."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from qertify.base.arrays import FloatArray
from qertify.data.numbers import MISSING
from qertify.errors import InputError

_SAMPLE_CELLS = 200
_MONTH = r"[^\W\d]{3,10}\.?"
_NUMBERED = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)(?![\d.])")
_DATE = re.compile(
    r"([^\W\d]{2,10}\.?,? )?"  # a weekday
    r"([12]\d{3}[-/.年] ?\d\d?[-/.月] ?\d\d?日?|[12]\d{3}-[01]\d|[12]\d{7}(?=T)"
    rf"|\d\d?[-/]\d\d?[-/](\d{{4}}|\d\d)|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d"
    rf"|\d\d?(st|nd|rd|th|\.)?[- ]{_MONTH}[- ,]+(\d{{4}}|\d\d)"
    rf"|{_MONTH} \d\d?(st|nd|rd|th)?,? \d{{4}})"
    r"([T ,]+\d\d?:?\d\d.{0,30})?"
)
_OTHER_DATES = (
    *("%b %Y", "%B %Y", "%Y %b", "%Y %B", "%b %y", "%b %d", "%m %Y", "%Y %m", "%YM%m", "%Y M%m"),
    *("%G W%V %u", "%Y %b %d", "%d%b%Y", "%d%b%y", "%d%b%Y:%H:%M:%S", "%d %b %Y"),
    *("%d %b %Y:%H:%M:%S", "%a %b %d %H:%M:%S %Y", "%Y %b %d %H:%M:%S", "%b %d %H:%M:%S"),
)
"""As they read after ``_REWRITES``."""
_TIMES_OF_DAY = ("%H:%M", "%I:%M %p", "%I:%M:%S %p")
_REWRITES: dict[str, Any] = {
    r"(?<=:\d\d) ?([+-]\d{4}|[A-Z]{3,4})\b": "",  # a time zone
    r"[^\w:]+|_": " ",
    r"^ | $": "",
    r"(?i)^(Q[1-4]) ?(\d{4})$": r"\2\1",
    r"(?i)^(\d{4}) ?Q([1-4])$": lambda quarter: f"{quarter[1]} {3 * int(quarter[2]) - 2}",
    r"(?i)^(\d{4}) ?W(\d\d?)$": r"\1 W\2 1",
}
_MAY_BE_TIME = re.compile(r"(?s)(?=.*\d).{4}")
"""Every spelling has a digit and four characters."""
_YEARS = 1800, 2100
_FEWEST_YEARS = 10
_YEAR_NAME = re.compile(r"(?i)(\b|_)(year|yr|jahr|a[nñ]n?o|ann[eé]e)(\b|_)")
_DATE_NAME = re.compile(r"(?i)(\b|_)(dat[ea]|datum|fecha|timestamp)(\b|_)")
_STAMP_NAME = re.compile(r"(?i)(\b|_)(date|datum|fecha|timestamp|datetime)(\b|_)")
_TIME_NAME = re.compile(r"(?i)(unix.?)?time([ _(].*)?|ts|unix")
_UNIX_SECONDS = 6.3e8, 2.2e9
"""From 1990 to 2039."""
_SERIAL_DAYS = 25_569, 55_000
"""A spreadsheet's numbers for the days from 1970 to 2050."""


def holds_times(column: "pd.Series[Any]") -> bool:
    """Whether a column holds dates or timestamps, as such, as text or as numbers."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    if column.dtype.kind in "iuf":
        return numbers_as_times(_floats(column), column.name) is not None
    sample = _sample(column)
    if sample is None:
        return False
    if sample.str.fullmatch(r"\d{8,}").all():
        return numbers_as_times(sample.to_numpy(float), column.name) is not None
    return _spell_dates(tuple(sample))


@functools.lru_cache(maxsize=64)  # every candidate of a search asks about the same cells
def _spell_dates(cells: tuple[str, ...]) -> bool:
    sample = pd.Series(cells, dtype=object)
    return _mostly(sample.map(_DATE.fullmatch).notna()) or bool(_formats(sample, _OTHER_DATES))


def time_columns(table: Any) -> dict[Any, FloatArray]:
    """Each column of dates or timestamps in a DataFrame, as ``as_times`` gives it.

    Dates that may have the day or the month first are read in the way that keeps neighbours closer.
    """
    columns = table.items() if isinstance(table, pd.DataFrame) else ()
    readings = {name: _readings(column) for name, column in columns}
    return {name: min(found, key=_path_length) for name, found in readings.items() if found}


def possible_times(table: pd.DataFrame) -> dict[Any, FloatArray]:
    """Seconds for each column that may tell the time, but may as well be a feature.

    These are years, with any month and day beside them, months such as 199001, times of day,
    durations, and other numbers under a telling name.
    """
    parts = {str(name).lower(): column for name, column in table.items()}
    found = {name: _possible_seconds(column, parts) for name, column in table.items()}
    return {name: seconds for name, seconds in found.items() if seconds is not None}


def as_times(column: "pd.Series[Any]") -> FloatArray | None:
    """Seconds since 1970, with NaN for empty cells, or None if the column does not hold times."""
    readings = _readings(column)
    if not readings and column.dtype.kind not in "iuf":
        return _possible_seconds(column, {})
    orders = [np.argsort(one, kind="stable") for one in readings]
    if len(orders) > 1 and not np.array_equal(orders[0], orders[1]):
        raise InputError(
            f"The dates in column {column.name!r}, such as {column.dropna().iloc[0]!r}, may have"
            " the day or the month first. Write them as 2024-01-31."
        )
    return min(readings, key=_path_length, default=None)


def iso_times(column: "pd.Series[Any]") -> FloatArray:
    """As ``as_times``, for the one spelling that means the same in whichever rows it is met."""
    texts = column.astype(str).where(column.notna(), "").str.strip()
    seconds = _parsed(texts, format="ISO8601")
    unread = texts[np.isnan(seconds) & ~texts.str.lower().isin(MISSING)]
    if len(unread):
        cell = unread.iloc[0]
        raise InputError(f"Column {column.name!r} holds {cell!r}. Write its dates as 2024-01-31.")
    return seconds


def numbers_as_times(values: FloatArray, name: object) -> FloatArray | None:
    """Read Unix times, dates such as 20240131, and a spreadsheet's dates under a telling name."""
    if np.isnan(values).all():
        return None
    low, high = np.nanmin(values), np.nanmax(values)
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] < low / per_second and high / per_second < _UNIX_SECONDS[1]:
            return values / per_second
    for scale, pattern in ((1, "%Y%m%d"), (1e4, "%Y%m%d%H%M"), (1e6, "%Y%m%d%H%M%S")):
        if low / scale > 1900e4 and high / scale < 2100e4 and not np.nansum(values % 1):
            seconds = _parsed(pd.Series(values).astype("Int64").astype("string"), format=pattern)
            return seconds if np.array_equal(np.isnan(seconds), np.isnan(values)) else None
    if _DATE_NAME.search(str(name)) and _SERIAL_DAYS[0] < low and high < _SERIAL_DAYS[1]:
        return (values - _SERIAL_DAYS[0]) * 86_400
    return None


def _readings(column: "pd.Series[Any]") -> list[FloatArray]:
    """The ways to read a column as times: none, one, or two for dates such as 01/02/2024."""
    if column.dtype.kind in "iuf":
        seconds = numbers_as_times(_floats(column), column.name)
        return [] if seconds is None else [seconds]
    if not holds_times(column):
        return []
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if isinstance(column.dtype, np.dtype | pd.DatetimeTZDtype) and column.dtype.kind == "M":
        return [_parsed(column)]
    codes, values = pd.factorize(column)
    texts = pd.Series([str(value).strip() for value in values])
    sample = _sample(column)
    if sample is None:
        return []
    if sample.str.fullmatch(r"\d+").all():
        return _readings(_numeric(column))
    readings = [_parsed(texts, format="ISO8601")]
    if not _mostly(sample.map(_DATE.fullmatch).notna()):
        spelt = (_with_year(_rewritten(texts), one) for one in _formats(sample, _OTHER_DATES))
        readings = [_parsed(cells, format=spelling) for cells, spelling in spelt]
    elif texts.str.match(_NUMBERED).any():
        readings = [_parsed(_year_first(texts, day), format="mixed") for day in (True, False)]
    elif np.isnan(readings[0]).mean() > 0.1:
        readings = [_parsed(texts, format="mixed")]
    counts = [np.isfinite(one).sum() for one in readings]
    best = [one for one, count in zip(readings, counts, strict=True) if 0 < count == max(counts)]
    return [np.append(one, np.nan)[codes] for one in best]


def _possible_seconds(
    column: "pd.Series[Any]", parts: "dict[str, pd.Series[Any]]"
) -> FloatArray | None:
    if column.dtype.kind not in "iufm":
        sample = _sample(column)
        if sample is None:
            return None
        if sample.str.fullmatch(r"\d{4}(\d\d)?").all():
            column = _numeric(column)
        elif _mostly(sample.str.fullmatch(r"\d+ days?|(\d+ days?,? )?\d+:\d\d:[\d.]+")):
            column = pd.to_timedelta(column.astype(str), errors="coerce")
        else:
            formats = _formats(sample, _TIMES_OF_DAY)
            return _parsed(_rewritten(column.astype(str)), format=formats[0]) if formats else None
    if column.dtype.kind == "m":
        return _floats(column.dt.total_seconds())
    return _numbers_as_seconds(column, parts)


def _numbers_as_seconds(
    column: "pd.Series[Any]", parts: "dict[str, pd.Series[Any]]"
) -> FloatArray | None:
    values = _floats(column)
    name = str(column.name)
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if not np.isfinite([low, high]).all():
        return None
    are_years = _YEARS[0] <= low and high <= _YEARS[1] and column.nunique() >= _FEWEST_YEARS
    if are_years or (_YEAR_NAME.search(name) and low >= 1000 and high <= _YEARS[1]):
        days = _calendar_field(parts.get("day"), 31)
        starts = _month_starts(values, _calendar_field(parts.get("month"), 12))
        return np.asarray(starts + 86_400 * days)
    if _YEARS[0] <= low / 100 and high / 100 <= _YEARS[1]:
        months = values % 100 - 1
        if np.isin(months[~np.isnan(months)], range(12)).all():
            return _month_starts(values // 100, months)
    # A time that repeats is more often how long something took.
    is_named = _STAMP_NAME.search(name) or (_TIME_NAME.fullmatch(name) and column.is_unique)
    return values if is_named else None


def _calendar_field(column: "pd.Series[Any] | None", most: int) -> Any:
    """Months or days counted from 0, which is also what any other cell counts as."""
    if column is None:
        return 0
    if column.dtype.kind not in "iuf":
        named = pd.to_datetime(column.astype(str).str[:3], format="%b", errors="coerce")
        column = named.dt.month.fillna(_numeric(column))
    values = _floats(column)
    return np.where((values >= 1) & (values <= most), values - 1, 0)


def _month_starts(years: FloatArray, months: Any) -> FloatArray:
    """A year's fraction, as in 1990.25, is added on."""
    counts = np.nan_to_num(12 * (np.floor(years) - 1970) + months).astype(np.int64)
    starts = counts.astype("datetime64[M]").astype("datetime64[s]").astype(float)
    return np.asarray(starts + years % 1 * 365 * 86_400)


def _sample(column: "pd.Series[Any]") -> "pd.Series[Any] | None":
    """Some of the filled cells as text, or None if none of them could be a time."""
    filled = column.array.dropna()
    cells = [str(cell).strip() for cell in filled[:: 1 + len(filled) // _SAMPLE_CELLS].tolist()]
    if not any(map(_MAY_BE_TIME.match, set(cells))):
        return None
    return pd.Series([cell for cell in cells if cell.lower() not in MISSING], dtype=object)


def _floats(column: "pd.Series[Any]") -> FloatArray:
    return np.asarray(column.to_numpy(float, na_value=np.nan))


def _numeric(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return pd.to_numeric(column.astype(object), errors="coerce")


def _mostly(flags: Any) -> bool:
    return bool(np.count_nonzero(flags) > 0.9 * len(flags))


def _formats(sample: "pd.Series[Any]", formats: Sequence[str]) -> list[str]:
    """Those in which the cells read as times of our age. A decimal number never does."""
    if not _mostly(sample.str.fullmatch(r"(?![+-]?\d*[.,]?\d+$)(?=.*\d).{4,40}")):
        return []
    texts = _rewritten(sample).to_numpy()

    def are_read(cells: Any, spelling: str) -> Any:
        cells, spelling = _with_year(cells, spelling)
        years = np.asarray(pd.to_datetime(cells, format=spelling, errors="coerce").year)
        return (years >= _YEARS[0]) & (years <= _YEARS[1])

    # Failing is slow, and a format that fails on over a tenth of the cells is out already.
    likely = [one for one in formats if are_read(texts[: len(texts) // 10 + 1], one).any()]
    return [one for one in likely if _mostly(are_read(texts, one))]


def _with_year(texts: Any, spelling: str) -> tuple[Any, str]:
    """Days without a year are put in a leap year, so that 29 February is one of them."""
    if "%d" in spelling and "%y" not in spelling.lower():
        return texts + " 2000", spelling + " %Y"
    return texts, spelling


def _rewritten(texts: "pd.Series[str]") -> "pd.Series[str]":
    """With blanks for separators, and quarters and weeks as their first month or day."""
    for pattern, replacement in _REWRITES.items():
        texts = texts.astype(object).str.replace(pattern, replacement, regex=True)
    return texts


def _year_first(texts: "pd.Series[str]", day_first: bool) -> "pd.Series[str]":
    def turned(date: re.Match[str]) -> str:
        first, second, year = map(int, re.split("[-/.]", date[0]))
        day, month = (first, second) if day_first or date[1] == "." else (second, first)
        century = 0 if year > 99 else 1900 if year > 68 else 2000
        return f"{century + year}-{month:02}-{day:02}" if month <= 12 else "no date"

    return texts.str.replace(_NUMBERED, turned, n=1, regex=True)


def _parsed(column: "pd.Series[Any]", **options: Any) -> FloatArray:
    times = pd.to_datetime(column, utc=True, errors="coerce", **options)
    # In the column's own unit: 9999-12-31, which often stands for "never", has no nanoseconds.
    elapsed = times.dt.tz_convert(None).to_numpy() - np.datetime64(0, "s")
    return np.asarray(elapsed / np.timedelta64(1, "s"), dtype=float)


def _path_length(seconds: FloatArray) -> float:
    return float(np.nansum(np.abs(np.diff(seconds))))
