"""``load_dataset``: features and a target, from a built-in name or a file."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qertify.base.files import PathLike
from qertify.base.imports import load_module
from qertify.data.cells import read_cells
from qertify.data.generators import SYNTHETIC, synthetic
from qertify.data.names import category_key, find_columns, listed, name_key
from qertify.data.tables import is_quantity, read_table
from qertify.errors import InputError

_TARGET_NAMES = {
    "iris": "species",
    "wine": "cultivar",
    "breast-cancer": "diagnosis",
    "digits": "digit",
    "diabetes": "progression",
}
BUILT_IN = (*_TARGET_NAMES, *SYNTHETIC)
SYNTHETIC_ROWS = 1000


class Dataset(NamedTuple):
    """Features and target. The index gives each row's position in its source.

    Attributes:
        X: The features.
        y: The target.
    """

    X: pd.DataFrame
    y: "pd.Series[Any]"


def load_dataset(
    source: PathLike,
    target: str | None = None,
    *,
    rows: int | None = None,
    seed: int = 0,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    numeric_target: bool = False,
    labels: bool = False,
    decimal: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    columns: str | Sequence[str] | None = None,
) -> Dataset:
    """Return ``X, y`` from a built-in data set, or from a file and its ``target`` column.

    Args:
        source: A file that ``read_table`` reads, or one of ``iris``, ``wine``, ``breast-cancer``,
            ``digits``, ``diabetes``, ``interaction``, ``low-order``, ``parity``, ``fourier``,
            ``teacher`` and ``value``.
        target: The column to predict. A built-in set knows its own.
        rows: How many rows to generate (1,000), or to keep at random (all).
        seed: Decides which.
        ignore: Columns to leave out.
        text: Columns to keep as text, whatever they look like.
        numeric_target: Refuse text in the target.
        labels: The target holds classes, even if they look like measurements.
        decimal: ``"."`` or ``","``, for a file in which no cell settles what ``1,234`` means.
        sheet: The sheet of a workbook. By default, the one that names the target.
        header: Whether the first row names the columns, for a file that does not show it.
        columns: A name for each column, in place of any header.

    Returns:
        The features and the target. Rows with an empty target are left out, and
        ``y.attrs["unlabelled_rows"]`` counts them. ``X.attrs["read"]`` says what was read.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> X.shape, y.name
        ((150, 4), 'species')
    """
    if rows is not None and rows < 1:
        raise InputError(f"rows must be 1 or more, not {rows}.")
    if name := built_in_name(source):
        table = built_in_table(name, rows, seed)
        (target,) = find_columns([target or table.columns[-1]], table.columns, name)
        for column in find_columns([*text, target] if labels else text, table.columns, name):
            table[column] = (
                table[column].astype(str).astype(str if column == target else "category")
            )
        ignored = find_columns(ignore, table.columns, name)
        table = table.drop(columns=[one for one in ignored if one != target])
    else:
        layout: dict[str, Any] = {"sheet": sheet, "header": header, "columns": columns}
        target = _checked_target(Path(source), target, layout)
        table = read_table(
            source,
            target,
            ignore=[one for one in ignore if name_key(one) != name_key(target)],
            text=[target if name_key(one) == name_key(target) else one for one in text],
            numeric=[target] if numeric_target else [],
            labels=labels,
            decimal=decimal,
            **layout,
        )
    return _labelled_rows(table, target, source=source, rows=rows, seed=seed)


def _labelled_rows(
    table: pd.DataFrame, target: str, source: PathLike, rows: int | None, seed: int
) -> Dataset:
    kept = table[table[target].notna()]
    unlabelled = len(table) - len(kept)
    remedy = "Give a table with features and a filled target column."
    if kept.empty:
        raise InputError(f"{source} has no value in column {target!r}. {remedy}")
    if table.shape[1] < 2:
        raise InputError(f"{source} has no column to learn from besides {target!r}. {remedy}")
    if rows and rows < len(kept):
        kept = kept.sample(rows, random_state=seed).sort_index()
    y = kept[target]
    if y.dtype.kind == "f" and not is_quantity(y.to_numpy()) and y.abs().max() < 2**53:
        y = y.astype(np.int64)
    elif y.dtype.kind == "O":
        y = _one_spelling_each(y)
    y.attrs["unlabelled_rows"] = unlabelled
    X = kept.drop(columns=target)
    if unlabelled:
        X.attrs["read"] += f" Left out {unlabelled:,} whose {target!r} is empty, NA or ?."
    return Dataset(X, y)


def _one_spelling_each(labels: "pd.Series[Any]") -> "pd.Series[Any]":
    """Give labels that differ only as ``Mild`` and ``mild.`` do their most common spelling."""
    usual: dict[str, str] = {}
    spellings = {
        label: usual.setdefault(category_key(label), label) for label in labels.value_counts().index
    }
    merged = labels.map(spellings) if len(usual) < len(spellings) else labels
    merged.attrs["respelt"] = {
        label: spelling for label, spelling in spellings.items() if label != spelling
    }
    return merged


def is_regression(y: Any) -> bool:
    """Whether a target is a quantity: numbers with fractions, or over 20 different whole ones."""
    values = plain_numbers(np.asarray(y))
    return values.dtype.kind in "fiu" and is_quantity(values.astype(np.float64))


def plain_numbers(values: NDArray[Any]) -> NDArray[Any]:
    """Numbers held as objects, such as decimals, in NumPy's own types. Anything else as it is."""
    if values.dtype != object:
        return values
    kind = pd.api.types.infer_dtype(values.ravel(), skipna=False)
    if kind in ("decimal", "floating", "mixed-integer-float"):
        return values.astype(np.float64)
    return np.array(values.tolist()) if kind in ("integer", "boolean") else values


def built_in_name(source: PathLike) -> str | None:
    """The built-in set that ``source`` names. A file of the same name comes first."""
    name = str(source).lower().replace("_", "-")
    return name if name in BUILT_IN and not Path(source).is_file() else None


def built_in_table(name: str, rows: int | None = None, seed: int = 0) -> pd.DataFrame:
    """A built-in set with its target as the last column."""
    if name in SYNTHETIC:
        x, y = synthetic(name, rows or SYNTHETIC_ROWS, seed)
        table = pd.DataFrame(x, columns=[f"x{position + 1}" for position in range(x.shape[1])])
    else:
        bunch = getattr(load_module("sklearn.datasets"), f"load_{name.replace('-', '_')}")()
        y = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
        table = pd.DataFrame(bunch.data, columns=list(map(str, bunch.feature_names)))
    table[_TARGET_NAMES.get(name, "y")] = y
    table.attrs["read"] = f"Read {len(table):,} rows of the built-in {name}."
    return table


def _checked_target(path: Path, target: str | None, layout: dict[str, Any]) -> str:
    if not path.suffix and not path.expanduser().exists():
        advice = f"The built-in ones are {', '.join(BUILT_IN)}."
        if close := difflib.get_close_matches(str(path), BUILT_IN, n=1):
            advice = f"Did you mean {close[0]}?"
        raise InputError(f"There is no file or built-in data set {str(path)!r}. {advice}")
    if target is None:
        columns = list(read_cells(path, words_are_names=True, **layout).columns)
        raise InputError(
            f"Name the column of {path} to predict with --target. Its columns are"
            f" {listed(columns, 40)}."
        )
    return target
