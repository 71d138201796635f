"""QAPLIB's files, and pairs of matrices."""

import re
from typing import Any

from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import grid_in
from qertify.graphs.discrete.inputs.numbers import Numbers, has_counts, opening
from qertify.graphs.discrete.instances import Qap
from qertify.graphs.reading import InstanceFile

FORMATS = ("qaplib", "table")

_BLOCK = re.compile(r"(?m)(?:^[^\w\n]*\w.*\n?){2,}")
_WORD = re.compile(r"\b[^\W\d]")


def from_file(file: InstanceFile, format: str | None) -> list[Qap]:
    lines = opening(file)
    is_counted = len(lines) == 1 or has_counts(lines, range(1, 4))
    if format == "qaplib" or (format is None and is_counted):
        return Numbers(file, "QAPLIB").instances(_qaplib, 1)
    flows, distances = _labelled_tables(file) or _halves(file)
    return [_from_tables(flows, distances, "The flows stand above the distances.")]


def _labelled_tables(file: InstanceFile) -> list[tables.Table]:
    """Two tables with a blank line between, if the second has a title or labels of its own."""
    blocks = list(_BLOCK.finditer(file.text))
    if len(blocks) != 2 or not _WORD.search(blocks[1][0]):
        return []
    found = []
    for block in blocks:
        above = "\n" * file.text.count("\n", 0, block.start())  # so that lines keep their numbers
        cells = tables.table_cells(file, data=(above + block[0]).encode())
        found.append(grid_in(file, cells))
    return found


def _halves(file: InstanceFile) -> list[tables.Table]:
    """One table, whose header may name the facilities."""
    values, _, columns, source = grid_in(file, tables.table_cells(file))
    size, numbers = len(columns), range(1, len(columns) + 1)
    if len(values) != 2 * size:
        raise InputError(
            f"{source} has {len(values):,} rows of {size:,} numbers. Give a square matrix of flows,"
            " and under it one of distances. Is the file whole?"
        )
    flows = tables.Table(values[:size], columns, columns, source)
    return [flows, tables.Table(values[size:], numbers, numbers, source)]


def _qaplib(numbers: Numbers) -> Qap:
    """The size, then two matrices. Some copies add the best known cost, or a bound, to the size."""
    has_more = numbers.width in (2, 3)
    size = numbers.count("facilities", "facilities")
    if has_more:
        numbers.rest_of_line()
    flows = numbers.take(size * size, "first square matrix").reshape(size, size)
    distances = numbers.take(size * size, "second square matrix").reshape(size, size)
    labels = range(1, size + 1)
    return Qap.of(flows, distances, labels, labels).described(numbers.source)


def from_object(source: Any) -> Qap:
    flows, distances = tables.parts_of(source, ("flows", "distances"), "QAP")
    return _from_tables(
        tables.table_of(flows, "The flows"), tables.table_of(distances, "The distances")
    )


def _from_tables(flows: tables.Table, distances: tables.Table, remark: str = "") -> Qap:
    flows, distances = flows.square("The flows"), distances.square("The distances")
    qap = Qap.of(flows.dense(0), distances.dense(0), flows.rows, distances.rows)
    return qap.described(flows.source, remark)
