"""Quantities that both our cells and a paper's table give."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from qertify.studies import statistics
from qertify.studies.results import describe
from qertify.studies.statistics import Estimate

Where = Mapping[str, Any]
"""A value for each of some settings.

A tuple allows any of its values; all that is allowed is pooled.
"""


@dataclass(frozen=True)
class Statistic:
    """Any figure of the cells. The paper's is looked up by ``name``."""

    name: str
    ours: Callable[[pd.DataFrame], Estimate]

    def in_table(self, table: pd.DataFrame, grid: pd.DataFrame) -> float:
        return math.nan


@dataclass(frozen=True)
class Contrast:
    """A signed sum of means.

    It is taken within each seed, since the cells of one seed share their data.
    """

    name: str
    terms: tuple[tuple[int, str, Where], ...]

    def ours(self, cells: pd.DataFrame) -> Estimate:
        parts = (
            sign * cells_at(cells, where).groupby("seed")[metric].mean()
            for sign, metric, where in self.terms
        )
        return statistics.mean(sum(parts))

    def in_table(self, table: pd.DataFrame, grid: pd.DataFrame) -> float:
        """The paper's figure, or NaN unless it prints all the points of our ``grid`` that count."""
        axes = [axis for axis in grid.columns if axis in table.columns]
        total = 0.0
        for sign, metric, where in self.terms:
            if not {metric, *where} <= set(table.columns):
                return math.nan
            points = cells_at(grid, where)[axes].drop_duplicates()
            total += sign * points.merge(table, how="left")[metric].mean(skipna=False)
        return round(total, 6)

    def less(self, other: "Contrast", name: str) -> "Contrast":
        return Contrast(
            name, self.terms + tuple((-sign, metric, where) for sign, metric, where in other.terms)
        )


@dataclass(frozen=True)
class Lowest:
    """The lowest that a contrast is, among the combinations of the settings ``by``."""

    name: str
    contrast: Contrast
    by: Sequence[str]
    where: Where

    def ours(self, cells: pd.DataFrame) -> Estimate:
        """Its interval is above a bar if all the combinations' are, and below it if any is."""
        each = [self.contrast.ours(group) for group in self._groups(cells)]
        return Estimate(*np.min([(one.value, one.low, one.high) for one in each], axis=0).tolist())

    def in_table(self, table: pd.DataFrame, grid: pd.DataFrame) -> float:
        return float(np.min([self.contrast.in_table(table, part) for part in self._groups(grid)]))

    def _groups(self, cells: pd.DataFrame) -> list[pd.DataFrame]:
        return [group for _, group in cells_at(cells, self.where).groupby(list(self.by))]


Quantity = Statistic | Contrast | Lowest


def cells_at(cells: pd.DataFrame, where: Where) -> pd.DataFrame:
    for name, value in where.items():
        cells = cells[cells[name].isin(value if isinstance(value, tuple) else [value])]
    return cells


def average(metric: str, **where: Any) -> Contrast:
    return Contrast(metric + _at(where), ((1, metric, where),))


def difference(metric: str, over: str, first: Any, second: Any, **where: Any) -> Contrast:
    """The mean of ``metric`` where ``over`` is ``first``, less that where it is ``second``."""
    sides = f"{first} - {second}" if isinstance(first, str) else f"{over} {first} - {second}"
    one, other = (average(metric, **where, **{over: value}) for value in (first, second))
    return one.less(other, f"{metric}, {sides}{_at(where)}")


def lead(metric: str, first: str, second: str, **where: Any) -> Contrast:
    """The ``difference`` between two entanglers."""
    return difference(metric, "entangler", first, second, **where)


def excess(metric: str, baseline: str, **where: Any) -> Contrast:
    return average(metric, **where).less(
        average(baseline, **where), f"{metric} - {baseline}{_at(where)}"
    )


def lowest(contrast: Contrast, by: Sequence[str], **where: Any) -> Lowest:
    return Lowest(f"lowest {contrast.name}{_at(where)}", contrast, by, where)


def rho(predictor: str, target: str = "gap", by: Sequence[str] = (), **where: Any) -> Statistic:
    """Spearman's correlation over the cells, or their means for each combination of ``by``."""

    def estimate(cells: pd.DataFrame) -> Estimate:
        cells = cells_at(cells, where)
        cells = cells.groupby(list(by))[[predictor, target]].mean() if by else cells
        return statistics.spearman(cells[predictor], cells[target])

    return Statistic(f"rho({predictor}, {target}){_at(where)}", estimate)


def rho_margin(predictor: str, rival: str) -> Statistic:
    return Statistic(
        f"rho({predictor}, gap) - rho({rival}, gap)",
        lambda cells: statistics.spearman_difference(cells[predictor], cells[rival], cells["gap"]),
    )


def added_r_squared(added: str, given: str) -> Statistic:
    return Statistic(
        f"R² of gap that {added} adds to {given}",
        lambda cells: statistics.added_r_squared(cells["gap"], cells[added], cells[given]),
    )


def _at(where: Where) -> str:
    return f" at {describe(where)}" if where else ""
