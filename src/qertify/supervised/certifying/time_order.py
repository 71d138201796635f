"""When each row was taken, and whether rows depend on their neighbours in time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr

from qertify.base.arrays import FloatArray, IntArray
from qertify.data.times import as_times, possible_times, time_columns
from qertify.errors import InputError

FALSE_ALARMS = 0.002
"""How often each of three tests takes independent rows for dependent ones.

The tests look at the target, at all features together, and at the model's losses.
"""

_RUN = 4
_STRETCHES = 12
_MOST_FEATURES = 50
_MOST_CLASSES = 5
_MOST_ENTITY_COLUMNS = 3
_MANY_ROWS = 100_000
"""Enough to show any dependence that matters, so the dearer tests stop here."""
_CALENDAR = ("%Y", "%m", "%V", "%d", "%u", "%H")


@dataclass(frozen=True, eq=False)
class Clock:
    """A column of times, with NaN where a row has none."""

    name: str
    times: FloatArray

    @classmethod
    def named(cls, time: Any, cells: pd.DataFrame) -> "Clock":
        """From the ``time`` argument: a column's name, or one value for each row."""
        if isinstance(time, Clock):
            return time
        if np.ndim(time) == 0:
            columns = _with_index(cells)
            if list(columns.columns).count(time) != 1:
                raise InputError(
                    f"time={time!r} must name one column of X, or hold a value for each row."
                )
            time = columns[time]
        if np.shape(time) != (len(cells),):
            raise InputError(
                f"time has the shape {np.shape(time)}; give one value for each of the"
                f" {len(cells):,} rows."
            )
        column = pd.Series(time)
        name = "time" if column.name is None else str(column.name)
        times = as_times(column)
        if times is None:
            times = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
        if not np.isfinite(times).all():
            row = int(np.isfinite(times).argmin())
            raise InputError(
                f"{name!r} must hold a date or a number in every row, but row {row + 1} has"
                f" {column.tolist()[row]!r}. Correct it, or leave that row out."
            )
        if np.ptp(times) == 0:
            raise InputError(f"{name!r} is the same in every row, so it cannot put them in order.")
        return cls(name, times)

    @property
    def runs_through_the_table(self) -> bool:
        """Whether the rows are listed in time, or evenly spread over it, as in a series."""
        times = self.times[~np.isnan(self.times)]
        directions = np.sign(np.diff(times))
        if abs(directions.sum()) >= 0.6 * np.count_nonzero(directions):
            return True
        moments, counts = np.unique(times, return_counts=True)
        gaps = np.diff(moments)
        is_even = np.isclose(gaps, np.median(gaps), rtol=0.11)
        return bool(is_even.mean() > 0.7 and np.mean(counts == np.median(counts)) > 0.7)

    def in_order(self, rows: IntArray) -> IntArray:
        """Those of the rows that have a time, earliest first.

        Ties are shuffled, or a file that is sorted by its label would look dependent.
        """
        dated = np.random.default_rng(0).permutation(rows[~np.isnan(self.times[rows])])
        return dated[np.argsort(self.times[dated], kind="stable")]


def find_clocks(cells: pd.DataFrame) -> list[Clock]:
    """The columns, and the levels of the index, that hold dates or timestamps.

    A year or a duration is as likely a feature, so it counts only if it runs through the table.
    """
    columns = _with_index(cells)
    dates = time_columns(columns)
    clocks = [Clock(str(name), times) for name, times in dates.items()]
    others = possible_times(columns.drop(columns=list(dates)))
    clocks += [Clock(str(name), times) for name, times in others.items()]
    varying = (clock for clock in clocks if pd.Series(clock.times).nunique() > 1)
    return [one for one in varying if one.name in map(str, dates) or one.runs_through_the_table]


def rows_drift(
    clock: Clock,
    cells: pd.DataFrame,
    targets: NDArray[Any],
    units: IntArray,
    *,
    calendars: tuple[Clock, ...],
) -> bool:
    """Whether the target, a feature or the link between them is alike in rows near in time.

    A feature that only restates one of the table's ``calendars`` does not count.
    """
    rows = clock.in_order(np.arange(len(targets)))
    by_entity = _entity_views(rows, units, _with_index(cells))
    if clock.runs_through_the_table:
        views = [*_views(rows, units), *by_entity]
    else:
        views = [_local_view(rows, clock, units)]
        views += [view for view in by_entity if _keeps_step(view, clock)]
    target = pd.Series(targets)
    is_labels = target.nunique() <= _MOST_CLASSES
    outcomes = _as_series(target.astype("category") if is_labels else target, _MOST_CLASSES)
    features = [column for _, column in cells.iloc[:, :_MOST_FEATURES].items()]
    if 5 * len(features) < len(targets) <= _MANY_ROWS:
        outcomes.append(_unexplained(outcomes[0], features))
    if any(_is_clustered(series, views, FALSE_ALARMS / len(outcomes)) for series in outcomes):
        return True
    level = FALSE_ALARMS / (1 + 2 * len(features))
    if _is_clustered(np.abs(outcomes[0]), views, level):
        return True
    for column in features:
        (series,) = _as_series(column, 1)
        drifts = any(_is_clustered(one, views, level) for one in (series, series * outcomes[0]))
        if drifts and not any(_tells_the_time(series, calendar) for calendar in calendars):
            return True
    return False


def losses_drift(clock: Clock, losses: FloatArray, rows: IntArray, units: IntArray) -> bool:
    """Whether a model's ``losses`` on ``rows`` come in runs."""
    series = np.zeros(len(units))
    series[rows] = losses - losses.mean()
    return _is_clustered(series, list(_views(clock.in_order(rows), units)), FALSE_ALARMS)


View = tuple[IntArray, IntArray]
"""Rows in the order in which they are neighbours, and for each the set within which it is centred.
"""


def _views(rows: IntArray, units: IntArray) -> Iterator[View]:
    """The rows of one group may depend on each other, so only different groups are compared."""
    one_of_each = _one_for_each(units, rows)
    yield one_of_each, np.zeros(len(one_of_each), np.int64)
    is_grouped = len(one_of_each) < len(rows)
    if is_grouped and np.mean(np.diff(units[rows]) == 0) < 0.1:
        yield rows, units[rows]


def _local_view(rows: IntArray, clock: Clock, units: IntArray) -> View:
    """Different moments, with any slow trend taken out.

    A date such as a birthday may go with the target, and be shared, in independent rows.
    """
    rows = _one_for_each(units, _one_for_each(clock.times, rows))
    return rows, np.arange(len(rows)) * _STRETCHES // len(rows)


def _keeps_step(view: View, clock: Clock) -> bool:
    """Whether each entity's rows often follow at one interval, as birthdays in a town do not."""
    rows, entities = view
    gaps = np.diff(clock.times[rows])[np.diff(entities) == 0]
    step = np.quantile(gaps, 0.1)
    return bool(step > 0 and np.isclose(gaps, step, rtol=0.11).mean() > 0.4)


def _one_for_each(keys: NDArray[Any], rows: IntArray) -> IntArray:
    """One of the rows for each key, picked at random and left in order."""
    shuffled = np.random.default_rng(0).permutation(len(rows))
    firsts = np.unique(keys[rows[shuffled]], return_index=True)[1]
    return rows[np.sort(shuffled[firsts])]


def _entity_views(rows: IntArray, units: IntArray, cells: pd.DataFrame) -> Iterator[View]:
    """A table may interleave many series, such as one for each shop. Read them one by one."""
    if units.max() + 1 < len(units):
        return
    rows = rows[:_MANY_ROWS]
    columns = (column for _, column in cells.iloc[rows].items())
    codes = (_codes(column) for column in itertools.islice(columns, _MOST_FEATURES))
    candidates = [entities for entities in codes if 2 <= entities.max(initial=0) < len(rows) / 2.5]
    # A column that changes only with time, as the date itself does, interleaves nothing.
    interleaved = [entities for entities in candidates if np.mean(np.diff(entities) != 0) > 0.5]
    for entities in sorted(interleaved, key=np.max)[-_MOST_ENTITY_COLUMNS:]:
        order = np.argsort(entities, kind="stable")
        yield rows[order], entities[order]


def _is_clustered(series: FloatArray, views: list[View], level: float) -> bool:
    """Whether next values, or runs of 4, 16, 64 and more, are more alike than chance allows."""
    p_values = []
    for rows, sets in views:
        sizes = np.bincount(sets)[sets]
        values = (series[rows] - np.bincount(sets, series[rows])[sets] / sizes).round(9)
        products = values[1:] * values[:-1]
        # Centring makes neighbours differ, which in short sets would hide that they are alike.
        likeness = products.sum() + np.sum(values**2 / sizes)
        p_values.append(float(ndtr(-likeness / (np.linalg.norm(products) or 1.0))))
        sums = np.array([values, values**2, values**4])
        while sums.shape[1] >= 2 * _RUN:
            sums = np.add.reduceat(sums, np.arange(0, sums.shape[1], _RUN), axis=1)
            p_values.append(_p_value(*sums))
    return min(p_values) * len(p_values) < level


def _p_value(sums: FloatArray, squares: FloatArray, fourth_powers: FloatArray) -> float:
    """Of the products of neighbours. Their own sizes scale it, so rare values raise no alarm."""
    variance = 2 * np.sum(squares**2 - fourth_powers)
    if variance <= 1e-12 * np.sum(fourth_powers):
        return 1.0
    score = np.sum(sums**2 - squares) / np.sqrt(variance)
    freedom = squares.sum() ** 2 / np.sum(squares**2)
    return float(chdtrc(freedom, max(freedom + score * np.sqrt(2 * freedom), 0)))


def _unexplained(outcome: FloatArray, features: "list[pd.Series[Any]]") -> FloatArray:
    """What a straight line leaves of the outcome, in which a slight drift stands out."""
    design = np.column_stack([np.ones(len(outcome)), *(_as_series(one, 1)[0] for one in features)])
    return np.asarray(outcome - design @ np.linalg.lstsq(design, outcome)[0])


def _as_series(column: "pd.Series[Any]", most: int) -> list[FloatArray]:
    """Standardised numbers: the values, or for categories an indicator of each of the commonest."""
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "iuf":
        values = column.to_numpy(float, na_value=np.nan)
        raw = [np.where(np.isfinite(values), values, np.nan)]
    else:
        codes = _codes(column)
        raw = [(codes == code) * 1.0 for code in np.argsort(-np.bincount(codes))[:most]]
        raw = raw[:1] if codes.max() == 1 else raw
    return [_standardised(pd.Series(values)) for values in raw]


def _standardised(values: "pd.Series[float]") -> FloatArray:
    scores = ((values - values.mean()) / (values.std() or 1.0)).fillna(0)
    return np.asarray(scores.clip(-4, 4))


def _tells_the_time(series: FloatArray, clock: Clock) -> bool:
    """Whether a feature only restates the date, as a counter, a month or a weekday does."""
    rows = clock.in_order(np.arange(len(series)))
    values = pd.Series(series[rows])
    if abs(values.rank().corr(pd.Series(np.arange(len(rows), dtype=float)))) > 0.99:
        return True
    if np.count_nonzero(np.diff(values)) <= 2:  # it marks one period
        return True
    by_time = values.groupby(clock.times[rows]).agg(["min", "max"]).to_numpy().ravel()
    if (np.diff(by_time) >= 0).all():
        return True
    spaced = rows[:: 1 + len(rows) // 2000]
    dates = pd.to_datetime(clock.times[spaced], unit="s", errors="coerce")
    for field in _CALENDAR:
        parts = pd.Series(series[spaced]).groupby(dates.strftime(field))
        if parts.ngroups < len(spaced) / 2 and parts.nunique().max() == 1:
            return True
    return False


def _codes(column: "pd.Series[Any]") -> IntArray:
    cells = column.map(str) if column.dtype == object else column
    return np.asarray(pd.factorize(cells, use_na_sentinel=False)[0], np.int64)


def _with_index(cells: pd.DataFrame) -> pd.DataFrame:
    if isinstance(cells.index, pd.RangeIndex):
        return cells
    return cells.reset_index(allow_duplicates=True)
