"""Which rows train a model and which certify it."""

import functools
import itertools
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from qertify.base.arrays import IntArray
from qertify.errors import InputError
from qertify.supervised.certifying.copies import (
    evened_out,
    find_originals,
    find_stacked,
    odd_copies,
    of_units,
    one_of_each,
)
from qertify.supervised.certifying.time_order import Clock, find_clocks, rows_drift
from qertify.supervised.seeds import Seed, generator

TRAIN_SHARE = 0.5
"""Less brings the bound nearer to the true error, but only by making the model worse."""

MIN_UNITS = 5
"""The fewest rows or groups on either side of a split.

With fewer, a faultless model cannot beat a coin at 95%.
"""

_WIDEST_DENSE = 256


class Split(NamedTuple):
    """Row positions, in random order."""

    training: IntArray
    certifying: IntArray


@dataclass(frozen=True, eq=False)
class TableSplit:
    """A split that allows for copied rows and for rows in time. Arrays hold row positions."""

    training: IntArray
    certifying: IntArray
    as_drawn: IntArray | None = None
    """Where rows are copies, the certifying side with every repeat left in."""
    originals: IntArray | None = None
    """Where training rows are copies, a number for each that its copies share."""
    clocks: tuple[Clock, ...] = ()
    """The table's dates."""
    forward: Clock | None = None
    """The times by which the rows were cut, if they were. No bound then holds."""

    @property
    def readings(self) -> list[IntArray]:
        """The sets of rows on each of which the bound must hold."""
        return [self.certifying] if self.as_drawn is None else [self.certifying, self.as_drawn]


@dataclass(frozen=True, eq=False)
class Splitter:
    """A table, with what every split of it needs to know."""

    cells: pd.DataFrame
    targets: NDArray[Any]
    """Of several targets, the first."""
    units: IntArray
    unit: str
    clocks: tuple[Clock, ...]
    """The table's dates."""
    forward: Clock | None
    """The times that were named, or that its rows depend on."""

    @classmethod
    def of(cls, X: Any, y: NDArray[Any], *, groups: ArrayLike | None, time: Any) -> "Splitter":
        """``y`` has been checked."""
        cells = as_cells(X)
        columns = np.reshape(y, (len(cells), -1)).T
        units = unit_of_each_row(groups, len(cells))
        if time is not None:
            return cls(cells, columns[0], units, unit_name(groups), (), Clock.named(time, cells))
        clocks = tuple(find_clocks(cells))
        drifting = (
            clock
            for clock, targets in itertools.product(clocks, columns)
            if rows_drift(clock, cells, targets, units, calendars=clocks)
        )
        return cls(cells, columns[0], units, unit_name(groups), clocks, next(drifting, None))

    @property
    def count(self) -> int:
        return int(self.units.max()) + 1

    @functools.cached_property
    def stacked(self) -> IntArray | None:
        return find_stacked(self.cells, self.targets)

    @functools.cached_property
    def originals(self) -> IntArray | None:
        """Where rows are copies, a number for each that its copies share."""
        if self.stacked is not None:
            return self.stacked
        return find_originals(self.cells, self.targets, len(self.targets))

    def split(self, train_share: float | None, random_state: Seed) -> TableSplit:
        """Split rows in time forwards, and any others at random with their copies kept apart."""
        if self.forward is None:
            places = generator(random_state).permutation(self.count)
            return self.split_at(places, train_share, random_state)
        earlier, later = _split_forwards(self.forward, self.targets, train_share)
        return TableSplit(generator(random_state).permutation(earlier), later, forward=self.forward)

    def split_at(
        self, places: IntArray, train_share: float | None, random_state: Seed
    ) -> TableSplit:
        """The units with the first ``places`` train."""
        drawn = _split_in_order(self.targets, places[self.units], train_share, self.unit)
        split = self._hold_out_copies(drawn, random_state)
        counted = int(np.count_nonzero(np.bincount(self.units[split.certifying])))
        check_enough(counted, MIN_UNITS, f"distinct held-out {self.unit}")
        return replace(split, clocks=self.clocks)

    def _hold_out_copies(self, drawn: Split, random_state: Seed) -> TableSplit:
        """Arrange for two bounds, of which one holds whether repeats are chance or copies.

        Which rows train is decided from the drawn training rows alone. So if all rows are
        independent, the drawn certifying rows still are. If some are copies, it is the originals
        that are independent, and those that have no copy among the training rows count once each.
        """
        training, targets, units = drawn.training, self.targets, self.units
        if self.stacked is None:
            cells = self.cells.iloc[training]
            trained_originals = find_originals(cells, targets[training], len(targets))
        else:
            trained_originals = self.stacked[training]
        if trained_originals is not None:
            training, trained_originals = odd_copies(training, trained_originals, targets, units)
        if (originals := self.originals) is None:
            return TableSplit(training, drawn.certifying, originals=trained_originals)
        rng = generator(random_state).spawn(3)[2]
        rows = one_of_each(originals, units)
        rows = rows[~np.isin(originals[rows], originals[training])]
        rows = rows[~np.isin(units[rows], units[training])]
        if trained_originals is not None:
            share = len(np.unique(units[drawn.training])) / self.count
            rows = evened_out(rows, of_units(originals, units), units, share, rng)
        if np.array_equal(rows, np.sort(drawn.certifying)):  # the groups already keep them together
            return TableSplit(training, drawn.certifying)
        places = rng.permutation(self.count)[units[rows]]
        certifying = rows[np.argsort(places, kind="stable")]
        return TableSplit(training, certifying, drawn.certifying, trained_originals)


def split_table(
    X: Any,
    y: NDArray[Any],
    *,
    groups: ArrayLike | None = None,
    time: Any = None,
    train_share: float | None = None,
    random_state: Seed = 0,
) -> TableSplit:
    """The one split that ``certify`` makes with a ``train_share`` or a named method."""
    return Splitter.of(X, y, groups=groups, time=time).split(train_share, random_state)


def _split_in_order(
    targets: NDArray[Any], places: IntArray, train_share: float | None, unit: str
) -> Split:
    """The split is not stratified, or the rows held out would not be an independent sample.

    If the training side has only one target value, the cut moves on until it has two. That decision
    reads only rows that end up training.
    """
    order = np.argsort(places, kind="stable")
    cut = _cut(targets[order], places[order], train_share, unit)
    return Split(*np.split(order, [np.count_nonzero(places < cut)]))


def _cut(targets: NDArray[Any], places: IntArray, train_share: float | None, unit: str) -> int:
    """How many units train. The rows are in order, and ``places`` counts their units from 0."""
    count = int(places[-1]) + 1
    check_enough(count, 2 * MIN_UNITS, unit)
    train_share = TRAIN_SHARE if train_share is None else train_share
    if not isinstance(train_share, Real) or not 0 < train_share < 1:
        raise InputError(f"train_share must lie strictly between 0 and 1, got {train_share!r}.")
    differs = targets != targets[0]
    if not differs.any():
        raise InputError(
            f"y is {targets[:1].tolist()[0]!r} in every row: one class or value leaves nothing to"
            " learn."
        )
    asked = max(int(train_share * count + 1e-9), MIN_UNITS)
    cut = max(asked, int(places[differs.argmax()]) + 1)
    if count - cut < MIN_UNITS:
        remedy = "Lower train_share."
        if cut > asked:
            remedy = "Nearly all have the same target; add more of the others."
        raise InputError(
            f"Only {count - cut} of {count} {unit}s are left to certify; {MIN_UNITS} are needed."
            f" {remedy}"
        )
    return cut


def _split_forwards(clock: Clock, targets: NDArray[Any], train_share: float | None) -> Split:
    """Earlier rows train, as do those with no time. The cut falls between two moments."""
    rows = np.arange(len(targets))
    order = np.r_[rows[np.isnan(clock.times)], clock.in_order(rows)]
    cut = _cut(targets[order], rows, train_share, "row")
    times = clock.times[order]
    second_target = (targets[order] != targets[order[0]]).argmax()
    breaks = 1 + np.flatnonzero(times[1:] > times[:-1])
    breaks = breaks[(breaks >= max(MIN_UNITS, second_target + 1))]
    breaks = breaks[breaks <= len(rows) - MIN_UNITS]
    if len(breaks):
        cut = int(breaks[np.abs(breaks - cut).argmin()])
    return Split(order[:cut], order[cut:])


def as_cells(X: Any) -> pd.DataFrame:
    """Any features that an estimator might take, with one line for each row."""
    if isinstance(X, pd.DataFrame | pd.Series):
        return pd.DataFrame(X)
    if hasattr(X, "columns") and hasattr(X, "to_pandas"):
        return cast(pd.DataFrame, X.to_pandas())
    if sparse.issparse(X):
        lists = cast(Any, X).tolil()
        if lists.shape[1] <= _WIDEST_DENSE:
            return pd.DataFrame(lists.toarray())
        return pd.DataFrame({"cells": map(str, zip(lists.rows, lists.data, strict=True))})
    try:
        array = np.array(X, object) if isinstance(X, list | tuple) else np.asarray(X)
        return pd.DataFrame(array.reshape(len(array), -1), copy=False).infer_objects()
    except (TypeError, ValueError):
        raise InputError(
            f"X must be a table with rows of one length; this {type(X).__name__} is not."
        ) from None


def unit_of_each_row(groups: ArrayLike | None, rows: int) -> IntArray:
    """Number the independent units from 0: each group, or without groups each row."""
    if groups is None:
        return np.arange(rows)
    labels = np.asarray(groups)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(
            f"groups has {labels.size:,} values for {rows:,} rows; give one for each row."
        )
    units = np.asarray(pd.factorize(labels.ravel())[0], dtype=np.int64)
    for row in np.flatnonzero(units < 0)[:1]:
        raise InputError(f"groups[{row}] is missing. Fill it in, or leave that row out.")
    return units


def unit_name(groups: ArrayLike | None) -> str:
    return "row" if groups is None else "group"


def check_enough(count: int, needed: int, unit: str) -> None:
    if count < needed:
        raise InputError(
            f"Too few {unit}s for a certificate: got {count}, and at least {needed} are needed."
        )
