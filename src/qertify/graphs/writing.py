"""Saving a solution as a table."""

from collections.abc import Iterable, Mapping
from typing import Any

from qertify.base.files import PathLike, write_atomically


def write_columns(path: PathLike, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write CSV in which each label stays as it is: a whole number beside a gap, or a tuple."""
    import pandas as pd

    from qertify.data import csv_text

    table = {name: pd.Series(list(cells), dtype=object) for name, cells in columns.items()}
    write_atomically(path, csv_text(pd.DataFrame(table)))
