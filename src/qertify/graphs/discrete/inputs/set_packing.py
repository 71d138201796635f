"""Set packings: a set on each line, tables, auctions, and the layouts of OR-Library."""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from qertify.base.arrays import FloatArray
from qertify.data.cells import Cells
from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import grid_in
from qertify.graphs.discrete.inputs.numbers import Numbers, opening
from qertify.graphs.discrete.instances import SetPacking
from qertify.graphs.discrete.limits import check_count
from qertify.graphs.named_lists import named_lists, split_members
from qertify.graphs.reading import InstanceFile, Labels, as_labels, coded
from qertify.graphs.table_columns import first_named, number_block, role_key

FORMATS = ("sets", "table", "matrix", "rows", "columns", "cats")

_MEMBER_NAMES = ("elements", "element", "members", "member", "items", "goods", "lots", "bundle")
_WEIGHT_NAMES = ("weight", "profit", "value", "price", "score", "bid")
_HEADER = re.compile(
    rf"(?im)^[^#%:\n]*(^|[,;\t| ])\"?({'|'.join(_MEMBER_NAMES + _WEIGHT_NAMES)})\"? *([,;\t|(]|$)"
)
_BIDS = re.compile(r"(?im)^[ \t]*bids[ \t]+(\d{1,18})[ \t]*$")
_BID = re.compile(r"(?m)^[ \t]*(\d{1,18})[ \t]+(\d++\.?\d*(?:[eE][-+]?\d+)?)[ \t]([\d \t]+)#")
_NESTED = re.compile(r"\s*(\[\s*[\[{(]|\{\s*+[^,:\n{}]*:)")
_NUMBER = re.compile(r"[-+]?\d[\d.]*")
_OPENING_CHARACTERS = 5000


def from_file(file: InstanceFile, format: str | None) -> list[SetPacking]:
    if format is None and _NESTED.match(file.text):
        return [_from_json(file)]
    format = format or _format_of(file)
    if format == "rows":
        return Numbers(file, "OR-Library, element by element").instances(_by_element, 1)
    if format == "columns":
        return Numbers(file, "OR-Library, set by set").instances(_by_set, 1)
    readers = {"sets": _from_lines, "table": _from_table, "matrix": _from_grid, "cats": _from_bids}
    return [readers[format](file)]


def _format_of(file: InstanceFile) -> str:
    if _BIDS.search(file.text):
        return "cats"
    if file.is_called_a_table or not file.text or _HEADER.search(file.text[:_OPENING_CHARACTERS]):
        return "table"
    lines = opening(file)
    if lines and len(lines[0]) == 2 and all(count.is_integer() for count in lines[0]):
        if lines[1:] and all(line[1:2] == [len(line) - 2] for line in lines[1:-1] or lines[1:]):
            return "columns"
        # Under counts, only the first numbers can pass them, and a weight or a count soon recurs.
        later = [number for line in lines[1:] for number in line][int(abs(lines[0][1])) :]
        are_beyond = sum(number > max(lines[0]) for number in later) > len(later) / 3
        if not are_beyond or any(len(set(line)) < len(line) for line in lines):
            return "rows"
    last = split_members(file.text.strip(",; \t\n").rsplit("\n", 2)[-2:])
    are_bits = all(words.count("0") + words.count("1") > 2 for words in last)
    return "matrix" if are_bits else "sets"


def _by_element(numbers: Numbers) -> SetPacking:
    """'elements sets', the sets' weights, then for each element a count and so many sets."""
    elements, sets = numbers.count("elements", "constraints"), numbers.count("sets", "items")
    weights = numbers.take(sets, "weights")
    lists = [_counted_list(numbers, sets, "set") for _ in range(elements)]
    members = _memberships(lists, np.concatenate(lists))
    return _numbered(numbers, weights, members[:, ::-1], elements)


def _by_set(numbers: Numbers) -> SetPacking:
    """'elements sets', then for each set its weight, a count and so many elements."""
    elements, sets = numbers.count("elements", "constraints"), numbers.count("sets", "items")
    weights, lists = [], []
    for _ in range(sets):
        weights.append(numbers.take(1, "weight of a set")[0])
        lists.append(_counted_list(numbers, elements, "element"))
    members = _memberships(lists, np.concatenate(lists))
    return _numbered(numbers, np.array(weights), members, elements)


def _counted_list(numbers: Numbers, most: int, noun: str) -> Any:
    given = numbers.take(numbers.count(f"{noun}s", least=0), f"list of {noun}s")
    return numbers.positions(given, most, noun)


def _memberships(lists: Sequence[Any], members: Any) -> Any:
    """Rows (list, member), from the lists and all their members in turn."""
    return np.column_stack([np.arange(len(lists)).repeat(list(map(len, lists))), members])


def _numbered(numbers: Numbers, weights: FloatArray, members: Any, elements: int) -> SetPacking:
    sets = range(1, len(weights) + 1)
    packing = SetPacking.of_members(weights, members, range(1, elements + 1), items=sets)
    return packing.described(numbers.source, "If each line is a set, add --format sets.")


def _from_json(file: InstanceFile) -> SetPacking:
    try:
        # A number that is too long to be a weight stays text.
        content = json.loads(
            file.text, parse_int=lambda text: int(text) if len(text) < 31 else text
        )
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"Cannot read {file.path} as JSON: {error}. Correct it, or give a set on each line."
        ) from None
    return _from_collection(content, f"{file.path} (JSON)", first=1)


def _from_bids(file: InstanceFile) -> SetPacking:
    """The Combinatorial Auction Test Suite: 'bids N', then lines 'id price goods... #'."""
    counts = _BIDS.search(file.text)
    if counts is None:
        raise InputError(f"{file.path} needs a line 'bids COUNT' to be an auction.")
    check_count(int(counts[1]), "items")
    bids = _BID.findall(file.text)
    if len(bids) != int(counts[1]):
        raise InputError(
            f"{file.path} promises {int(counts[1]):,} bids, and has {len(bids):,} lines 'ID PRICE"
            " GOODS #'. Is the file whole?"
        )
    sets, prices = [goods.split() for *_, goods in bids], [float(price) for _, price, _ in bids]
    return _of_sets(sets, prices, [int(bid[0]) for bid in bids]).described(f"{file.path} (CATS)")


def _from_lines(file: InstanceFile) -> SetPacking:
    """A set on each line, after any 'name:' or 'name ='."""
    rows = list(named_lists(file))
    names, sets = [row.name for row in rows], split_members(row.members for row in rows)
    file.check_spellings(itertools.chain(*sets), "sets")
    odd = _odd_set(names, sets) if file.format is None else None
    if odd is not None:
        remedy = (
            "It may be a title, or hold a name or a weight. Begin a title with #, write 'NAME:"
            " ELEMENTS', or give a table with the columns set, weight and elements. If it is a set,"
            " add --format sets."
        )
        raise file.refusal(rows[odd].line, remedy)
    labels = as_labels(names) if len(set(names) - {""}) == len(names) else range(1, len(sets) + 1)
    packing = _of_sets(sets, None, labels)
    return packing.described(f"{file.path} (a set on each line)", "Each weighs 1.")


def _odd_set(names: list[str], sets: list[list[str]]) -> int | None:
    """The first set that may be something else, as in a table whose columns have other names."""
    uses, name_uses = Counter(itertools.chain(*sets)), Counter(names)
    words = {element for element in uses if not _NUMBER.fullmatch(element)}
    if words and len(words) < len(uses):
        return next(at for at, elements in enumerate(sets) if words.intersection(elements))
    if any(names):
        return next((at for at, name in enumerate(names) if not name or name_uses[name] > 1), None)
    are_first_names = all(uses[first] == 1 for elements in sets for first in elements[:1])
    return 0 if words and len(sets) > 2 and are_first_names else None


def _from_table(file: InstanceFile) -> SetPacking:
    """A row for each set with its elements in one cell, or a row for each element of each set."""
    cells = tables.table_cells(file, known=(*_MEMBER_NAMES, *_WEIGHT_NAMES, "name", "id"))
    members, weight = first_named(cells, _MEMBER_NAMES), first_named(cells, _WEIGHT_NAMES)
    if members is None:
        return _from_grid(file)
    others = [name for name in cells.columns if name not in (members, weight)]
    labelling = [name for name in others if tables.holds_labels(cells, name)]
    if weight is None and file.columns is None and others != labelling:
        column = next(name for name in others if name not in labelling)
        raise InputError(
            f"{cells.path}: column {column!r} may or may not hold the sets' weights. Name the"
            " columns with --columns, calling it weight if it does."
        )
    values = np.ones(len(cells.lines))
    if weight is not None:
        values = number_block(cells, [weight], file.decimal)[:, 0]
    sets, weights = _sets_by_label(file, cells, members, labelling[:1], values.tolist())
    file.check_spellings(itertools.chain(*sets.values()), "table")
    source = tables.source_of(cells, unused=[name for name in others if name not in labelling[:1]])
    packing = _of_sets(list(sets.values()), weights, list(sets))
    return packing.described(source, f"They weigh {weight!r}." if weight else "Each weighs 1.")


def _sets_by_label(
    file: InstanceFile, cells: Cells, members: str, label_columns: list[str], values: list[float]
) -> tuple[dict[Any, list[str]], dict[Any, float]]:
    """Each set's elements, and its weight."""
    if label_columns:
        names, codes = tables.checked_labels(file, cells, label_columns, "table")
        labels: Labels = [names[code] for code in codes.tolist()]
    else:
        labels = tables.labels_of(file, cells, None)
    is_single = role_key(members) in ("element", "member")
    texts = cells.text(members).to_pylist()
    lists = [[text] if text else [] for text in texts] if is_single else split_members(texts)
    sets: dict[Any, list[str]] = {}
    weights: dict[Any, float] = {}
    for label, elements, value in zip(labels, lists, values, strict=True):
        if weights.setdefault(label, value) != value or (label in sets and not is_single):
            raise InputError(
                f"{cells.path} gives the set {label!r} twice, or two weights. Keep one."
            )
        sets.setdefault(label, []).extend(elements)
    return sets, weights


def _from_grid(file: InstanceFile) -> SetPacking:
    table = grid_in(file, tables.table_cells(file))
    is_weight = np.array([role_key(str(name)) in _WEIGHT_NAMES for name in table.columns])
    weights = table.values[:, is_weight][:, 0] if is_weight.any() else None
    elements = list(itertools.compress(table.columns, ~is_weight))
    members = table._replace(values=table.values[:, ~is_weight], columns=elements)
    return _from_matrix(members, weights)


def _from_matrix(table: tables.Table, weights: Any) -> SetPacking:
    matrix = sparse.csr_array(table.values)
    if not len(table.columns) or not np.isin(matrix.data, (0, 1)).all():
        raise InputError(
            f"As a matrix of sets and their elements, {table.source} must hold 0 and 1. If a"
            " column lists the sets' elements, call it elements, in the file or with --columns."
        )
    weights = _weights(weights, table.rows)
    packing = SetPacking.of_members(
        weights, np.column_stack(matrix.nonzero()), table.columns, items=table.rows
    )
    return packing.described(table.source, "Each row is a set, with a 1 for each of its elements.")


def from_object(source: Any) -> SetPacking:
    """Sets or (sets, weights). Only an array of 0 and 1 is a matrix: other rows list elements."""
    if isinstance(source, tuple) and len(source) == 2 and _are_sets(source[0]):
        source = {"sets": source[0], "weights": source[1]}
    return _from_collection(source, "a collection of sets", first=0)


def _from_collection(source: Any, origin: str, first: int) -> SetPacking:
    weights = None
    if isinstance(source, Mapping) and set(source) in ({"sets"}, {"sets", "weights"}):
        source, weights = source["sets"], source.get("weights")
    if hasattr(source, "ndim") and source.ndim == 2:
        if not isinstance(source, np.ndarray) or np.isin(source, (0, 1)).all():
            return _from_matrix(tables.table_of(source, "The sets"), weights)
        source = source.tolist()
    if not _are_sets(source):
        raise InputError("Give the sets as a list or a dict of them, or as (sets, weights).")
    if not hasattr(source, "items"):
        return _of_sets(list(source), weights, range(first, first + len(source))).described(origin)
    named = tables.entries_of(source)
    return _of_sets(list(named.values()), weights, list(named)).described(origin)


def _are_sets(source: Any) -> bool:
    if getattr(source, "ndim", None) == 2:
        return True
    members = source.values() if isinstance(source, Mapping) else source
    if not isinstance(members, Iterable) or not hasattr(source, "__len__"):
        return False
    return all(isinstance(one, Iterable) and not isinstance(one, str) for one in members)


def _weights(weights: Any, labels: Labels) -> Any:
    """A series goes by its labels if they are the sets' own, and else by position."""
    are_named = not isinstance(labels, range)
    if are_named and hasattr(weights, "iloc") and set(weights.index) == set(labels):
        weights = tables.entries_of(weights)
    if isinstance(weights, Mapping):
        weights = [weights[label] for label in labels if label in weights]
    if weights is not None and np.shape(weights) != (len(labels),):
        raise InputError(f"Give one weight for each of the {len(labels):,} sets.")
    return np.ones(len(labels)) if weights is None else weights


def _of_sets(sets: Sequence[Any], weights: Any, labels: Labels) -> SetPacking:
    check_count(len(sets), "items")
    lists = list(map(list, sets))
    try:
        elements, members = coded(list(itertools.chain(*lists)))
    except TypeError as error:
        raise InputError(f"A set's elements must be numbers, text or tuples: {error}.") from None
    pairs = _memberships(lists, members)
    return SetPacking.of_members(_weights(weights, labels), pairs, elements, items=labels)
