"""Reading a file for a fitted estimator or pipeline, in the way that its training file was read."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from qertify.base.files import PathLike
from qertify.data.cells import ROW_NAMES, Cells, read_cells
from qertify.data.datasets import built_in_name, built_in_table
from qertify.data.names import find_columns
from qertify.data.notation import Notation
from qertify.data.tables import Role, typed_table
from qertify.errors import InputError
from qertify.models.predictor import Unwrapped
from qertify.supervised.pipeline_columns import as_learnt, learnt_categories
from qertify.supervised.table_estimator import TableEstimator


def read_new_rows(
    model: Unwrapped,
    source: PathLike,
    keep: Sequence[str] = (),
    decimal: str | None = None,
    **layout: Any,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the model's columns, with a row for each of the file's, and the columns to ``keep``.

    A model that was fitted without column names takes all the other columns, in order. ``layout``
    is the sheet, header and columns of ``read_table``.
    """
    steps = model.steps()
    first = steps[0] if steps else model.core
    names = list(getattr(first, "feature_names_in_", ()))
    used = names if steps else first.used_columns()
    if name := built_in_name(source):
        table = built_in_table(name)
        kept = table[find_columns(keep, table.columns, name)]
        return table[find_columns(used, table.columns, name)] if used else table.iloc[:, :-1], kept
    learnt = None if steps else first.notation_
    notation = learnt or Notation()
    cells = read_cells(source, [*used, *keep], keep_empty=True, **layout)
    if not names:
        names = _unnamed_features(first, cells, keep)
    elif not cells.has_names:
        cells = _as_in_training(cells, names, notation)
    if steps:
        categories = dict(learnt_categories(Pipeline(list(enumerate(steps))), names))
        roles = {name: _role_of(categories.get(name)) for name in names}
    else:
        roles = _roles(first, names)
    features = typed_table(
        cells, roles, only=True, decimal=decimal, learnt_decimal=notation.decimal
    )
    if learnt:
        learnt.check(Notation.of(features), list(roles))
    kept = _kept_columns(cells, keep, features)
    if steps:
        for name in names:
            features[name] = as_learnt(features[name], categories.get(name))
    return features.reindex(columns=names), kept


def _kept_columns(cells: Cells, keep: Sequence[str], features: pd.DataFrame) -> pd.DataFrame:
    """As text, but for those that are features too, which are as the model reads them."""
    kept = typed_table(cells, dict.fromkeys(keep, "text"), only=True)[list(keep)]
    feature_of = dict(zip(cells.find(list(features.columns)), features.columns, strict=True))
    for name, column in zip(keep, cells.find(keep), strict=True):
        if column in feature_of:
            kept[name] = features[feature_of[column]]
    return kept


def _roles(fitted: TableEstimator, names: list[str]) -> dict[str, Role]:
    """How each column that the model uses was read in training."""
    if fitted.preprocessor_ is None:
        return dict.fromkeys(names, "numeric")
    encoder = fitted.preprocessor_["columns"]
    roles: dict[str, Role] = {names[one.position]: "text" for one in encoder.texts_}
    for one in encoder.numbers_:
        roles[names[one.position]] = "text" if one.position in encoder.dates_ else "numeric"
    return roles


def _role_of(categories: NDArray[Any] | None) -> Role:
    """How to read a column that a pipeline's encoder, if any, learnt these categories of."""
    if categories is None:
        return "any"
    return "text" if any(isinstance(one, str | bool) for one in categories.tolist()) else "numeric"


def _unnamed_features(fitted: Any, cells: Cells, keep: Sequence[str]) -> list[str]:
    others = {ROW_NAMES, *cells.find(keep)}
    names = [name for name in cells.columns if name not in others]
    if len(names) != fitted.n_features_in_:
        raise InputError(
            f"The model was fitted on {fitted.n_features_in_} columns without names, and"
            f" {cells.path} has {len(names)}. Give just those, in the same order."
        )
    return names


def _as_in_training(cells: Cells, features: list[str], notation: Notation) -> Cells:
    """Number the columns of a file without a header as the training file's were.

    It may lack the target, and then those after the target have moved up by one.
    """
    if not notation.positions:
        return cells
    without_target = [name for name in notation.positions if name != notation.target]
    for names in (notation.positions, without_target, features):
        if len(names) == len(cells.columns):
            columns = dict(zip(names, cells.columns.values(), strict=True))
            return dataclasses.replace(cells, columns=columns)
    raise InputError(
        f"{cells.path} has {len(cells.columns)} columns and no header, but the model's training"
        f" file had {len(notation.positions)} with its target. Name them with --columns."
    )
