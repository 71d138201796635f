"""CSV that a spreadsheet opens without running any of it."""

import re

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"[+-]+|[+-]\d+([.,]\d+)?([eE][+-]?\d+)?")


def csv_text(table: pd.DataFrame) -> str:
    """The table as CSV, with an apostrophe before text that would be taken for a formula."""
    safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_inert))
    names = [str(_inert(name)) for name in table.columns]
    # The writer quotes the characters of its line end, so both are named, and then the ends outside
    # quotes are cut.
    parts = safe.to_csv(index=False, header=names, lineterminator="\r\n").split('"')
    parts[::2] = [part.replace("\r\n", "\n") for part in parts[::2]]
    return '"'.join(parts)


def _inert(value: object) -> object:
    is_live = isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value)
    return f"'{value}" if is_live else value
