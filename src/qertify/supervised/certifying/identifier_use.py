"""No bound where several rows share an identifier, or where a model reads one.

Rows of one patient are not independent. And any model but qertify's own may learn from a row's
number how the file was sorted, while new rows bring new numbers.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from qertify.base.arrays import IntArray
from qertify.data.names import listed
from qertify.models.predictor import unwrap
from qertify.supervised.certifying.copies import HARMLESS_COPIES, count_distinct_rows
from qertify.supervised.certifying.folds import Fold, held_out, unbounded_fold
from qertify.supervised.certifying.sample import Sample
from qertify.supervised.certifying.splitting import as_cells
from qertify.supervised.frames import column_names, row_places
from qertify.supervised.identifiers import (
    COUNTS_ROWS,
    are_numbered_names,
    number_identifier,
    shared_values,
)
from qertify.supervised.table_estimator import TableEstimator

Include = Sequence[str | int]

_MOST_READ_ROWS = 50_000
_MOST_TRIED_ROWS = 2000


def unless_identified(folds: list[Fold], sample: Sample, include: Include) -> list[Fold]:
    """The folds, or only an estimate if rows share an identifier or a model reads one."""
    first = folds[0]
    if first.bound.estimate is not None or not _has_columns(sample.features):
        return folds
    cells = as_cells(sample.features)
    include = [include] if isinstance(include, str) else include
    included = {*include, *(getattr(unwrap(first.model).core, "include", None) or ())}
    unclaimed = [at for at, name in enumerate(cells.columns) if included.isdisjoint((at, name))]
    is_vouched_for = sample.unit != "row" and sample.units.max() + 1 == len(cells)
    if not is_vouched_for and (name := _shared_identifier(cells, unclaimed, sample.units)):
        return [_ungrouped(first, sample, name)]
    if _leaves_them_out(first.model):
        return folds
    suspects = [at for at in _identifiers(cells) if at in unclaimed]
    if not suspects or (len(suspects) == cells.shape[1] and not column_names(cells)):
        return folds  # nobody builds an array of nothing but row numbers by mistake
    for fold in folds:
        model, rows = fold.model, fold.certifying_rows
        tried = rows[:: 1 + len(rows) // _MOST_TRIED_ROWS]
        usual = _answers(model, sample, tried)
        changed = {at: _answers(model, _shuffled(sample, cells, [at]), tried) for at in suspects}
        if used := [at for at in suspects if not np.array_equal(usual, changed[at])]:
            return [_with_shuffled(fold, sample, cells, used)]
    return folds


def _shared_identifier(cells: pd.DataFrame, unclaimed: list[int], units: IntArray) -> str | None:
    """The name of an identifier that different units share. Plain copies are dealt with apart."""
    named = unclaimed if column_names(cells) else []
    levels = (cells.index.get_level_values(at) for at in range(cells.index.nlevels))
    indexes = [pd.Series(level, name=level.name) for level in levels if level.name is not None]
    for column in (*indexes, *(cells.iloc[:, at] for at in named)):
        if distinct := shared_values(column):
            filled = column.notna().to_numpy()
            pairs = pd.DataFrame({"id": column.to_numpy(), "unit": units})
            rows = min(count_distinct_rows(table[filled]) for table in (cells, pairs))
            if rows - distinct > HARMLESS_COPIES * math.sqrt(len(cells)):
                return str(column.name)
    return None


def _ungrouped(fold: Fold, sample: Sample, name: str) -> Fold:
    return unbounded_fold(
        fold.model,
        sample,
        fold.readings[0],
        fold.training_rows,
        reason=f"several rows share each {name!r}, which is not named as their group",
        remedy=f"For a bound about new ones, pass --group {name!r} (groups in Python). If new rows"
        " will come from the same ones, leave the column out with --ignore, or use it with"
        " --include (include).",
        method="rows split singly",
        delta=fold.bound.delta,
    )


def _with_shuffled(fold: Fold, sample: Sample, cells: pd.DataFrame, used: list[int]) -> Fold:
    names = [(column_names(cells) or range(cells.shape[1]))[at] for at in used]
    seeded: dict[str, Any] = {"random_state": 0} if fold.bound.randomised else {}
    shuffled = _shuffled(sample, cells, used)
    (counted,) = held_out(fold.model, shuffled, [fold.certifying_rows], **seeded)
    return unbounded_fold(
        fold.model,
        sample,
        counted,
        fold.training_rows,
        reason=f"the model reads column {listed(names, 4)}, which only numbers the rows",
        remedy="The estimate was measured with that column shuffled. Leave the column out, or if"
        f" it is a measurement, pass include={names!r}.",
        method="identifiers shuffled",
        delta=fold.bound.delta,
    )


def _leaves_them_out(model: Any) -> bool:
    parts = unwrap(model)
    return isinstance(parts.core, TableEstimator) and parts.core.preprocess and not parts.steps()


def _has_columns(features: Any) -> bool:
    return not sparse.issparse(features) and len(np.shape(features)) == 2


def _identifiers(cells: pd.DataFrame) -> Iterator[int]:
    """The positions of the columns that number the rows, whether as numbers or as P001."""
    places = row_places(cells)
    order = np.argsort(places)[:: 1 + len(cells) // _MOST_READ_ROWS]
    places = places[order]
    for position, (name, column) in enumerate(cells.iloc[order].items()):
        if column.dtype.kind not in "iuf":
            texts = column.dropna().astype(str).unique().tolist()
            if len(texts) <= 0.6 * len(column) or column.dtype.kind != "O":
                continue
            if are_numbered_names(texts):
                yield position
            column = pd.to_numeric(column.astype(str), errors="coerce")
        values = column.to_numpy(float, na_value=np.nan)
        filled = np.isfinite(values)
        varies = filled.any() and np.ptp(values[filled]) > 0
        if varies and number_identifier(values[filled], places[filled], str(name)) == COUNTS_ROWS:
            yield position


def _shuffled(sample: Sample, cells: pd.DataFrame, positions: list[int]) -> Sample:
    """The sample with those columns' cells moved to other rows."""
    order = np.random.default_rng(0).permutation(len(cells))
    changed = cells.copy(deep=False)
    for position in positions:
        changed.isetitem(position, cells.iloc[:, position].array[order])
    has_names = hasattr(sample.features, "columns")
    return replace(sample, features=changed if has_names else changed.to_numpy())


def _answers(model: Any, sample: Sample, rows: IntArray) -> Any:
    """Of a circuit, its inputs: they need no engine, which might be noisy or billed."""
    parts, features = unwrap(model), sample.features_of(rows)
    if isinstance(parts.core, TableEstimator):
        return parts.core.circuit_inputs(parts.rows_for_core(features))
    return model.predict(features)
