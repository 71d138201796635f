"""Saving a solution as a table."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from qertify.base.files import PathLike, write_atomically


def write_columns(path: PathLike, columns: Mapping[str, Iterable[Any]]) -> None:
    """Write CSV in which each label stays as it is: a whole number beside a gap, or a tuple."""
    import pandas as pd

    from qertify.data import csv_text

    table = {name: pd.Series(list(cells), dtype=object) for name, cells in columns.items()}
    write_atomically(path, csv_text(pd.DataFrame(table)))


def write_plain(path: PathLike, solution: Any) -> None:
    """Write JSON-ready data as CSV, with a row for each item. A cell with parts holds JSON."""
    if isinstance(solution, dict):
        write_columns(path, {"key": solution, "value": map(_cell, solution.values())})
    else:
        items = solution if isinstance(solution, list) else [solution]
        write_columns(path, {"solution": map(_cell, items)})


def _cell(part: Any) -> Any:
    return json.dumps(part) if isinstance(part, list | dict) else part
