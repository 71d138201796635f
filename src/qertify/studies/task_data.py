"""The rows that the tasks ``classify`` and ``regress`` train and test on."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from qertify.base.checks import check_names
from qertify.data.datasets import Dataset, is_regression, load_dataset
from qertify.data.generators import SYNTHETIC, synthetic
from qertify.errors import InputError
from qertify.studies.inputs import file_stamp

SYNTHETIC_TRAINING_ROWS, SYNTHETIC_TEST_ROWS = 256, 2000
TRAINING_SHARE = 0.7
_NEEDS_TARGET = 'needs the column to predict. Add target = "COLUMN" to the settings.'


class Reading(NamedTuple):
    """The settings that say how a file is read, under the names that ``load_dataset`` takes."""

    target: str | None
    ignore: Sequence[str]
    decimal: str | None
    sheet: str | None
    header: bool | None
    columns: Sequence[str] | None


def is_synthetic(data: object) -> bool:
    return isinstance(data, str) and data in SYNTHETIC


def split_data(
    seed: int, regression: bool, data: Any, reading: Reading, rows: int | None, features: int
) -> tuple[Dataset, Dataset]:
    """Random rows to train on, and the others to test on."""
    name = "the table" if isinstance(data, pd.DataFrame) else data
    if is_synthetic(data):
        rows = rows or SYNTHETIC_TRAINING_ROWS
        inputs, truth = synthetic(data, rows + SYNTHETIC_TEST_ROWS, seed, features)
        X, y = pd.DataFrame(inputs), pd.Series(truth)
    else:
        if isinstance(data, pd.DataFrame):
            X, y = _from_frame(data, reading)
        else:
            X, y = _read(data, file_stamp(data), reading, regression)
        _check_target(y, name, regression)
        rows = rows or round(TRAINING_SHARE * len(y))
    if rows >= len(y):
        raise InputError(
            f"rows is {rows}, and {name} has {len(y)}. Use fewer, so that some are left to test on."
        )
    train, test = np.split(np.random.default_rng([seed, 1]).permutation(len(y)), [rows])
    return Dataset(X.iloc[train], y.iloc[train]), Dataset(X.iloc[test], y.iloc[test])


@functools.lru_cache(maxsize=8)
def _read(data: str | Path, stamp: object, reading: Reading, regression: bool) -> Dataset:
    if stamp is None:  # these describe a file, and a grid may set one beside the built-in tables
        return load_dataset(data)
    if reading.target is None:
        raise InputError(f"{data} {_NEEDS_TARGET}")
    return load_dataset(data, numeric_target=regression, **reading._asdict())


def _from_frame(frame: Any, reading: Reading) -> Dataset:
    if reading.target is None:
        raise InputError(f"The table {_NEEDS_TARGET}")
    frame = frame.rename(columns=str)
    left_out = [reading.target, *reading.ignore]
    check_names(left_out, frame.columns, "column")
    if missing := frame[reading.target].isna().sum():
        raise InputError(f"{reading.target} is empty in {missing:,} of the rows. Drop them first.")
    return Dataset(frame.drop(columns=left_out), frame[reading.target])


def _check_target(y: Any, name: object, regression: bool) -> None:
    if not regression and is_regression(y):
        raise InputError(f'The target of {name} is a quantity, not a class. Use task = "regress".')
    if regression and y.dtype.kind not in "fiu":
        raise InputError(f'The target of {name} is a class, not a quantity. Use task = "classify".')
