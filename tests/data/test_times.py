import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from qertify import InputError
from qertify.data.times import as_times, holds_times, iso_times, time_columns

DAYS = pd.Series(pd.date_range("2024-01-01", periods=40), name="Date")
SECONDS = 1_704_067_200 + 86_400.0 * np.arange(40)
PATTERNS = [
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%SZ",
    "%Y/%m/%d",
    "%d/%m/%Y",
    "%m/%d/%Y %H:%M",
    "%m/%d/%y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d-%b-%y",
    "%B %d, %Y",
    "%Y%m%d",
    "%d%b%Y",
    "%Y-%b-%d",
    "%a %b %d %H:%M:%S %Y",
    "%a %b %d %H:%M:%S +0000 %Y",
    "[%d/%b/%Y:%H:%M:%S +0000]",
]
SPELLINGS = {pattern: DAYS.dt.strftime(pattern) for pattern in PATTERNS} | {
    "datetime": DAYS,
    "time zone": DAYS.dt.tz_localize("UTC"),
    "period": DAYS.dt.to_period("D"),
    "objects": DAYS.dt.date,
    "Arrow": DAYS.dt.date.astype(pd.ArrowDtype(pa.date32())),
    "Unix seconds": pd.Series(SECONDS),
    "Unix milliseconds": pd.Series(SECONDS * 1000).astype(int),
    "digits": DAYS.dt.strftime("%Y%m%d").astype(int),
    "spreadsheet": pd.Series(45_292 + np.arange(40), name="Date"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_seconds(spelling):
    assert holds_times(SPELLINGS[spelling])
    assert np.array_equal(as_times(SPELLINGS[spelling]), SECONDS)


@pytest.mark.parametrize(
    ("pattern", "step"),
    [
        *((one, "M") for one in ("%b %Y", "%B %Y", "%m/%Y", "%b-%y", "%Y/%m", "%YM%m")),
        *((one, "Q") for one in ("%YQ%q", "%Y-Q%q", "Q%q %Y")),
    ],
)
def test_months_and_quarters_count_from_their_first_day(pattern, step):
    periods = pd.Series(pd.period_range("1990", periods=40, freq=step))
    assert holds_times(periods.dt.strftime(pattern))
    assert np.array_equal(as_times(periods.dt.strftime(pattern)), as_times(periods))


def test_weeks_count_from_their_monday():
    assert np.array_equal(as_times(DAYS[::7].dt.strftime("%G-W%V")), SECONDS[::7])


def test_other_columns_are_not_times():
    table = pd.DataFrame(
        {
            "salary": [41_000, 52_000, 47_500],
            "people": [19_500_000, 20_150_099, 20_999_999],
            "version": ["1.2.3", "1.10.0", "2.0.1"],
            "range": ["1-4", "10-19", "20-29"],
            "month": ["May", "June", "July"],
            "code": ["4711-01", "0815-02", "1234-03"],
            "decimals": ["1990.1", "2001.5", "1995.12"],
            "empty": [None] * 3,
            "day": ["2024-01-01", None, "2024-01-03"],
        }
    )
    found = time_columns(table)
    assert list(found) == ["day"]
    assert np.array_equal(found["day"], [SECONDS[0], np.nan, SECONDS[2]], equal_nan=True)


def test_dates_whose_order_depends_on_the_spelling_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        as_times(pd.Series(["01/02/2024", "02/01/2024"]))


@pytest.mark.skipif(pd.__version__ < "3", reason="pandas 2 reads no date after 2262")
def test_a_date_past_the_reach_of_nanoseconds_is_read():
    seconds = iso_times(pd.Series(["1970-01-02", "9999-12-31"]))
    assert seconds.tolist() == [86_400, 253_402_214_400]


def test_days_without_a_year_may_include_a_leap_day():
    assert np.diff(as_times(pd.Series(["Feb 28", "Feb 29", "Mar 31"]))).tolist() == [
        86_400,
        31 * 86_400,
    ]
