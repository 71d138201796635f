"""No bound for a model that reads a row's number.

Only qertify's own preprocessing leaves identifiers out. Any other model may learn from them how the
file was sorted, and new rows bring new numbers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from qertify.base.arrays import IntArray
from qertify.certificates import Certificate
from qertify.data.names import listed
from qertify.models.predictor import unwrap
from qertify.supervised.certifying.folds import Fold, held_out
from qertify.supervised.certifying.sample import Sample
from qertify.supervised.certifying.splitting import as_cells
from qertify.supervised.frames import column_names, row_places
from qertify.supervised.identifiers import COUNTS_ROWS, are_numbered_names, number_identifier
from qertify.supervised.table_estimator import TableEstimator

Include = Sequence[str | int]

_MOST_READ_ROWS = 50_000
_MOST_TRIED_ROWS = 2000


def unless_identified(folds: list[Fold], sample: Sample, include: Include) -> list[Fold]:
    """The folds, or only an estimate if any one's answers change with an identifier."""
    first = folds[0]
    is_safe = _leaves_them_out(first.model) or not _has_columns(sample.features)
    if first.bound.estimate is not None or is_safe:
        return folds
    cells = as_cells(sample.features)
    include = [include] if isinstance(include, str) else include
    included = {*include, *(getattr(unwrap(first.model).core, "include", None) or ())}
    suspects = [at for at in _identifiers(cells) if included.isdisjoint((at, cells.columns[at]))]
    if not suspects or (len(suspects) == cells.shape[1] and not column_names(cells)):
        return folds  # nobody builds an array of nothing but row numbers by mistake
    for fold in folds:
        model, rows = fold.model, fold.certifying_rows
        tried = rows[:: 1 + len(rows) // _MOST_TRIED_ROWS]
        usual = _answers(model, sample, tried)
        changed = {at: _answers(model, _shuffled(sample, cells, [at]), tried) for at in suspects}
        if used := [at for at in suspects if not np.array_equal(usual, changed[at])]:
            return [_withheld(fold, sample, cells, used)]
    return folds


def _withheld(fold: Fold, sample: Sample, cells: pd.DataFrame, used: list[int]) -> Fold:
    names = [(column_names(cells) or range(cells.shape[1]))[at] for at in used]
    seeded: dict[str, Any] = {"random_state": 0} if fold.bound.randomised else {}
    shuffled = _shuffled(sample, cells, used)
    (counted,) = held_out(fold.model, shuffled, [fold.certifying_rows], **seeded)
    note = (
        "The estimate was measured with that column shuffled. Leave the column out, or if it is a"
        f" measurement, pass include={names!r}."
    )
    subject = sample.subject_of_estimate(fold.model, fold.bound.training_units)
    estimate = Certificate.withheld(
        replace(subject, notes=(note,)),
        float(counted.errors(sample.scorer).mean()),
        reason=f"the model reads column {listed(names, 4)}, which only numbers the rows",
        method="identifiers shuffled",
        units=len(counted.rows),
        delta=fold.bound.delta,
    )
    return Fold(estimate, fold.training_rows, (counted,), sample.scorer, is_fresh=False)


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
