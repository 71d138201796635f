"""Knapsacks: OR-Library's two layouts, Pisinger's lists of items, and tables of items."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from qertify.base.arrays import FloatArray, as_floats
from qertify.data.cells import Cells
from qertify.data.names import listed
from qertify.data.numbers import is_missing, without_unit
from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.numbers import Numbers, best_known, heading, opening
from qertify.graphs.discrete.instances import Packing
from qertify.graphs.discrete.limits import check_axes, check_count
from qertify.graphs.reading import InstanceFile, Labels, as_labels
from qertify.graphs.table_columns import first_named, number_block, role_key

FORMATS = ("orlib", "sac94", "pisinger", "table")

_PARTS = ("profits", "weights", "capacities")
_PROFIT_NAMES = ("profit", "value", "benefit", "utility", "reward", "revenue", "score", "price")
_CAPACITY = re.compile(r"(?i)(capacity|capacities|limits?|budget):?")
_STATED_CAPACITY = re.compile(
    r'(?im)^[#" ]*(?:capacity|limit|budget)[:=,;\t ]+(\d+(?:\.\d\d?)?)[",;\t ]*$'
)
_PISINGER_COUNTS = re.compile(r"(?m)^n (\d{1,18})\s+c (\d{1,18})\s+z (\d{1,18})\s")


def from_file(file: InstanceFile, format: str | None) -> list[Packing]:
    format = format or _format_of(file)
    if format == "table":
        return [_from_table(file)]
    if format == "sac94":
        return Numbers(file, "SAC-94").instances(_sac94)
    if format == "pisinger" and (counts := _PISINGER_COUNTS.findall(file.text)):
        read_next = partial(_pisinger_archived, counts=iter(counts))
        return Numbers(file, "Pisinger").instances(read_next, len(counts))
    if format == "pisinger":
        return Numbers(file, "Pisinger").instances(_pisinger, 1)
    return Numbers(file, "OR-Library").counted_instances(_orlib)


def _format_of(file: InstanceFile) -> str:
    """The layouts hold as many numbers as each other, so only their lines tell them apart."""
    if _PISINGER_COUNTS.search(file.text):
        return "pisinger"
    lines = opening(file)
    widths = [len(line) for line in lines]
    names = [role_key(word).removesuffix("s") for word in heading(file)]
    if not lines or (len(names) > 1 and set(names) & set(_PROFIT_NAMES)):
        return "table"
    if widths[:2] == [1, 1] and set(widths[2:4]) == {2}:
        return "pisinger"
    if widths[0] != 2:
        return "orlib"
    if set(widths[1 : 1 + int(min(abs(lines[0][0]), 20))]) == {2}:
        return "pisinger"
    first, second = lines[0]
    if first > second and (first > 30 or max(widths[1:2], default=0) > second):
        raise file.two_readings(sac94="'constraints items'", orlib="'items constraints best'")
    return "sac94"


def _orlib(numbers: Numbers) -> Packing:
    """'items constraints best', the profits, a row of weights a constraint, and the capacities."""
    items, constraints = numbers.count("items", "items"), numbers.count("constraints")
    check_count(items * constraints, "weights")
    (best,) = numbers.take(1, "best known profit")
    profits = numbers.take(items, "profits")
    weights = numbers.take(items * constraints, "weights")
    return _numbered(numbers, profits, weights, numbers.take(constraints, "capacities"), best)


def _sac94(numbers: Numbers) -> Packing:
    """'constraints items', the profits, the capacities, the rows of weights, and the optimum."""
    constraints, items = numbers.count("constraints"), numbers.count("items", "items")
    check_count(items * constraints, "weights")
    profits = numbers.take(items, "profits")
    capacities = numbers.take(constraints, "capacities")
    weights = numbers.take(items * constraints, "weights")
    return _numbered(numbers, profits, weights, capacities, *numbers.take(1, "optimum"))


def _pisinger(numbers: Numbers) -> Packing:
    """'items capacity', then lines 'profit weight', and perhaps a line with a solution."""
    items, capacity = numbers.count("items", "items"), numbers.take(1, "capacity")
    profits, weights = numbers.rows(items, 2, "items").T
    if numbers.width == items and not set(numbers.rest_of_line()) <= {0, 1}:
        raise numbers.refusal("By the counts, the file should have ended before these numbers.")
    packing = _numbered(numbers, profits, weights, capacity)
    return packing.described(numbers.source, "Each line is a profit and then a weight.")


def _pisinger_archived(numbers: Numbers, counts: Iterator[Sequence[str]]) -> Packing:
    """Lines 'n items', 'c capacity' and 'z optimum', then rows 'number,profit,weight,taken'."""
    items, capacity, best = map(int, next(counts))
    check_count(items, "items")
    _, profits, weights, _ = numbers.rows(items, 4, "items").T
    return _numbered(numbers, profits, weights, np.array([float(capacity)]), best)


def _numbered(
    numbers: Numbers, profits: FloatArray, weights: FloatArray, limits: FloatArray, best: float = 0
) -> Packing:
    items, resources = range(1, len(profits) + 1), range(1, len(limits) + 1)
    uses = weights.reshape(len(limits), -1).T
    packing = Packing.of(profits, uses, limits, items=items, resources=resources)
    return packing.described(numbers.source, best_known(best))


def _from_table(file: InstanceFile) -> Packing:
    """A row for each item. The capacities are a row of their own, or for one weight a column."""
    cells = tables.table_cells(file, known=(*_PROFIT_NAMES, "capacity", "volume", "size", "name"))
    names = list(cells.columns)
    profit = first_named(cells, [name + end for name in _PROFIT_NAMES for end in ("", "s")])
    if profit is None:
        raise InputError(
            f"{cells.path} has the columns {listed(names)}. Call one of them profit or value, in"
            " the file or with --columns."
        )
    labelling = [name for name in names if name != profit and _holds_labels(cells, name)]
    label_column = next(iter(labelling), None)
    amounts = [name for name in names if name != profit and name not in labelling]
    labels = tables.labels_of(file, cells, label_column)
    cells = _without_units(cells, [profit, *amounts])
    texts = [map(str, labels), *(cells.text(name).to_pylist() for name in labelling)]
    is_item = np.array([not any(map(_CAPACITY.fullmatch, row)) for row in zip(*texts, strict=True)])
    weights, capacities = _capacities(file, cells, amounts, np.flatnonzero(~is_item))
    items = [label for label, is_kept in zip(labels, is_item, strict=True) if is_kept]
    values = number_block(_rows(cells, np.flatnonzero(is_item)), [profit, *weights], file.decimal)
    packing = Packing.of(
        values[:, 0],
        values[:, 1:],
        capacities,
        items=items if label_column is None else as_labels(list(map(str, items))),
        resources=weights,
    )
    unused = [name for name in names if name not in (profit, label_column, *weights)]
    unused = [name for name in unused if not _CAPACITY.fullmatch(name)]
    roles = f"The profit is {profit!r}, and the capacities are of {listed(weights)}."
    return packing.described(tables.source_of(cells, unused), roles)


def _without_units(cells: Cells, names: list[str]) -> Cells:
    """Each column may have a unit of its own."""
    found = {name: without_unit(cells.text(name)) for name in names}
    bare = {name: texts for name, (texts, unit) in found.items() if unit}
    return replace(cells, columns=cells.columns | bare)


def _holds_labels(cells: Cells, column: str) -> bool:
    is_named_so = role_key(column) == "item" or tables.is_id(cells, column)
    return is_named_so or tables.holds_words(cells, column)


def _capacities(
    file: InstanceFile, cells: Cells, amounts: list[str], rows: Any
) -> tuple[list[str], FloatArray]:
    """The columns that have a capacity, and those capacities."""
    if len(rows) == 1:
        row = _rows(cells, rows)
        if weights := [name for name in amounts if not is_missing(row.text(name))[0]]:
            everything = number_block(cells, weights, file.decimal)
            return weights, everything[rows[0]]
    columns = [name for name in amounts if _CAPACITY.fullmatch(role_key(name))]
    weights = [name for name in amounts if name not in columns]
    given = list(map(float, _STATED_CAPACITY.findall(file.text)))
    for column in columns:
        if len(filled := np.flatnonzero(~is_missing(cells.text(column)))):
            given += number_block(_rows(cells, filled), [column], file.decimal)[:, 0].tolist()
    if not len(rows) and len(weights) == len(set(given)) == 1:
        return weights, np.array(given[:1])
    raise InputError(
        f"{cells.path} must give the capacities once. Add a row called capacity with the limit"
        " under each column of weights, or for a single weight a line 'Capacity: 15' at the top."
    )


def _rows(cells: Cells, kept: Any) -> Cells:
    if not len(kept):
        raise InputError(f"{cells.path} has no items. Give it at least one.")
    columns = {name: column.take(kept) for name, column in cells.columns.items()}
    return replace(cells, columns=columns, lines=cells.lines[kept])


def from_object(source: Any) -> Packing:
    """The weights have a row for each capacity, or if only that fits, a row for each item."""
    if isinstance(source, Mapping):
        spellings = {"values": "profits", "capacity": "capacities"}
        source = {spellings.get(key, key): part for key, part in source.items()}
    profits, weights, limits = tables.parts_of(source, _PARTS, "knapsack")
    items: Labels | None = None
    resources: Labels | None = None
    if hasattr(profits, "items"):  # a dict or a series, by which labelled weights are ordered
        items, profits = _labels_and_values(profits)
    if hasattr(limits, "items"):
        resources, limits = _labels_and_values(limits)
    capacities = np.atleast_1d(as_floats(limits, "The capacities"))
    if hasattr(weights, "items") and not sparse.issparse(weights):
        if items is None:
            _check_in_order(weights)
        items = items or list(range(np.size(profits)))
        weights = _by_label(weights, items, resources)
    uses: Any = weights
    if not sparse.issparse(weights):
        uses = np.atleast_2d(as_floats(weights, "The weights"))
    check_axes(uses.shape, "The weights", 2)
    is_by_item = uses.shape[0] != len(capacities) and uses.shape[1] == len(capacities)
    packing = Packing.of(
        profits, uses if is_by_item else uses.T, capacities, items=items, resources=resources
    )
    is_square = uses.shape[0] == uses.shape[1] > 1
    return packing.described("arrays", "Each row of weights is a capacity's." if is_square else "")


def _labels_and_values(source: Any) -> tuple[Labels, list[Any]]:
    entries = tables.entries_of(source)
    return list(entries), list(entries.values())


def _check_in_order(weights: Any) -> None:
    """Sorting a data frame leaves its index out of step with a bare list of its profits."""
    index = list(weights.index) if hasattr(weights, "iloc") else []
    if set(index) == set(range(len(index))) and index != sorted(index):
        raise InputError(
            "The weights' index is out of order, so they could go with the profits by position or"
            " by label. Give the profits as a series too, or the weights as an array."
        )


def _by_label(weights: Any, items: Labels, resources: Labels | None) -> FloatArray:
    """(resources, items), from a dict or a data frame that is keyed by items on either side."""
    import pandas as pd

    is_flat = all(map(np.isscalar, dict(weights).values()))
    frame = pd.Series(weights).to_frame() if is_flat else pd.DataFrame(weights)
    frame = frame if set(frame.index) == set(items) else frame.T
    columns = list(frame.columns if is_flat or resources is None else resources)
    if set(frame.index) != set(items) or not set(columns) <= set(frame.columns):
        raise InputError("The weights must have the labels of the profits and of the capacities.")
    return as_floats(frame.loc[list(items), columns], "The weights").T
