"""A graph from a table: one row for each edge, or an adjacency matrix."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.data.cells import Cells
from qertify.data.headers import header_doubt
from qertify.data.names import listed
from qertify.data.numbers import matches, read_numbers
from qertify.errors import InputError
from qertify.graphs import table_columns
from qertify.graphs.reading import InstanceFile, as_labels, whole_number
from qertify.graphs.table_columns import (
    END_WORDS,
    holds_numbers,
    is_unnamed,
    named_ends,
    number_block,
    role_key,
)
from qertify.graphs.vertex.graph import WEIGHT_NAMES, Graph, Weights, check_graph_size, weight_name

_NO_WEIGHT = re.compile(
    r"(.* )?(#|id|index|key|no|row|edge|label|name|type|time|timestamp|ts|date|year|at)"
)
_NETWORKX_DATA = re.compile(r"(?m)^([^{\n]*+)(\{(?:'.*)?\})$")
_CONNECTOR = r"--?|<?-+>|[\x{2013}\x{2014}\x{2192}\x{2194}]"
_HYPHENATED = re.compile(r"\s*(?:\w++-\w++(?:[,;\t ]++-?[\d.]++)?[ \t]*+(?:\n\s*+|\Z))++")
_ATTRIBUTE = re.compile(r"'([^']*)': (?:np\.\w+\()?([^,{}()]+)")
_MISSING = re.compile(r"(?i)#?n/?a|nan|null|none|-?inf|#[A-Z/0]+[!?]|[-?]")
_HALF_A_PAIR = re.compile(r"[(\[][^)\]]*")
_STRAY_SHARE = 0.2
_LEAST_TIME = 1e7


def read_table_of_graph(file: InstanceFile, uses: Weights) -> Graph:
    """Columns get their roles from their names. With none, they are two ends and any weight."""
    if file.format is None and _HYPHENATED.fullmatch(file.text):
        remedy = "If the dash joins two vertices, put spaces around it. If not, add --format edges."
        raise file.refusal(next(line for line, words in file.lines() if words), remedy)
    cells = file.cells([*END_WORDS, *WEIGHT_NAMES], data=_plain_data(file), numbering_is_data=True)
    if matrix := _adjacency_matrix(file, cells):
        return matrix
    check_graph_size(1, len(cells.lines))
    cells = _without_connector(cells)
    ends, weight = _roles(file, cells, uses)
    labels, pairs = table_columns.coded_columns(cells, ends)
    notes = _check_words(cells, ends, labels, pairs) if isinstance(labels[0], str) else ()
    if file.header is None and file.columns is None:
        _check_first_row(file, cells, ends, labels, pairs)
    file.check_spellings(map(str, labels), "edges")
    weights = None if weight is None else number_block(cells, [weight], file.decimal)[:, 0]
    graph = Graph.from_edges(labels, pairs, weights, may_be_mirrored=True)
    roles = f"Edges join {ends[0]!r} and {ends[1]!r}" + (f" and weigh {weight!r}" if weight else "")
    unused = [name for name in cells.columns if name not in (*ends, weight)]
    summary = f"{cells.summary} {roles}: {graph.counts}."
    summary += f" Not used: {listed(unused)}." if unused else ""
    return replace(graph, notes=graph.notes + notes, summary=summary)


def _plain_data(file: InstanceFile) -> bytes:
    """The file, with only the weight in place of what NetworkX writes after an edge."""

    def plain(line: re.Match[str]) -> str:
        attributes = dict(_ATTRIBUTE.findall(line[2]))
        return line[1] + str(attributes.get(weight_name(attributes, file.path), "1"))

    return _NETWORKX_DATA.sub(plain, file.text).encode() if "}" in file.text else file.data


def _without_connector(cells: Cells) -> Cells:
    """Leave out the dash or the arrow of rows such as 'Bonn - Ulm'."""
    columns, names = dict(cells.columns), list(cells.columns)
    if not cells.has_names and names[2:] and matches(cells.text(names[1]), _CONNECTOR).all():
        del columns[names[1]]
    return replace(cells, columns=columns)


def _adjacency_matrix(file: InstanceFile, cells: Cells) -> Graph | None:
    square = table_columns.find_square(cells, file.format)
    if square is None or (not square.is_sure and (named_ends(cells) or len(square.columns) < 3)):
        return None
    values = number_block(cells, square.columns, file.decimal, is_matrix=True)
    if not square.is_sure:
        is_narrow = len(cells.columns) == 3
        if is_narrow and not values.diagonal().any():
            raise file.two_readings(edges="three weighted edges", matrix="an adjacency matrix")
        if is_narrow or not np.array_equal(values, values.T):
            return None
    graph = Graph.from_adjacency(values)
    labels = table_columns.row_labels(cells, square.label_column)
    if cells.has_names and square.label_column is None:
        labels = as_labels(square.columns)
    summary = f"{cells.summary} It is an adjacency matrix: {graph.counts}."
    return replace(graph, labels=labels, summary=summary)


def _roles(file: InstanceFile, cells: Cells, uses: Weights) -> tuple[list[str], str | None]:
    """The columns of the two ends, and that of the weight if there is one to use."""
    names = list(cells.columns)
    if len(names) == 2 and not cells.has_names:
        return names, None
    if len(names) == 3 and not cells.has_names:
        _check_bare_weights(cells)
        return names[:2], None if uses == "vertices" else names[2]
    others = [name for name in names if role_key(name) not in WEIGHT_NAMES]
    named = [name for name in others if not is_unnamed(name)]
    ends = named_ends(cells) or (others if len(others) == 2 else _among_numbers(cells) or named)
    if len(ends) != 2:
        raise InputError(
            f"{cells.path}, line {cells.lines[0]}: an edge is two vertices and any weight, and the"
            f" columns are {listed(names)}. Name each with --columns, calling the ends source and"
            " target, and any weight weight."
        )
    if uses == "vertices":
        return ends, None
    keys = table_columns.columns_by_role(cells)
    if weight := weight_name(keys, cells.path):
        return ends, keys[weight]
    for name in others if file.columns is None else ():
        if name not in ends and _could_be_weights(cells, name):
            spelt = ",".join("weight" if one == name else one for one in names)
            raise InputError(
                f"{cells.path}: column {name!r} may or may not hold the edges' weights. If it does,"
                f" add --columns {spelt!r}; if not, --columns {','.join(names)!r}."
            )
    return ends, None


def _among_numbers(cells: Cells) -> list[str] | None:
    """Of three columns, the only two that hold names, if they have one in common."""
    if len(cells.columns) != 3:
        return None
    ends = [name for name in cells.columns if not holds_numbers(cells, name)]
    names = [set(cells.text(end).to_pylist()) for end in ends]
    return ends if len(ends) == 2 and names[0] & names[1] else None


def _could_be_weights(cells: Cells, name: str) -> bool:
    """Whether a column holds numbers, and neither its name nor they mark a count or a time."""
    if _NO_WEIGHT.fullmatch(role_key(name)) or not holds_numbers(cells, name):
        return False
    values = read_numbers(cells.text(name)).values(".")
    is_first = name == next(iter(cells.columns))
    is_index = is_first and (is_unnamed(name) or (np.diff(values) > 0).all())
    return not is_index and not _are_times(values, name)


def _are_times(values: FloatArray, name: str) -> bool:
    if not (values > _LEAST_TIME).any():
        return False  # which spares importing pandas
    from qertify.data.times import numbers_as_times

    return numbers_as_times(values, name) is not None


def _check_bare_weights(cells: Cells) -> None:
    """Refuse three unnamed columns that are as likely a time or an id beside the two ends."""
    first, second, third = (read_numbers(cells.text(name)).values(".") for name in cells.columns)
    name, rows = list(cells.columns)[2], len(cells.lines)
    is_counter = rows > 2 and first[0] in (0, 1) and (np.diff(first) == 1).all()
    are_ends = (
        is_counter and (third == np.floor(third)).all() and np.isin(third, second).mean() >= 0.5
    )
    # A path or a tree is listed by its vertices 1, 2, 3 too, but they recur as the other ends.
    is_no_vertex = (first == second).any() or np.isin(second, first).mean() < 0.5
    is_odd = are_ends and (is_no_vertex or rows > len(np.union1d(second, third)))
    if (is_odd and np.ptp(third)) or np.isnan(third).mean() > 0.5 or _are_times(third, name):
        raise InputError(
            f"{cells.path}, line {cells.lines[0]}: the three columns have no names, and may not be"
            " two vertices and a weight. Name them, as with --columns source,target,weight or"
            " id,source,target or source,target,time."
        )


def _check_words(
    cells: Cells, ends: list[str], names: list[str], codes: IntArray
) -> tuple[str, ...]:
    """Refuse a word that cannot be a vertex among numbered ones, and note those that may."""
    words = [code for code, name in enumerate(names) if whole_number(name) is None]
    uses = np.bincount(codes.ravel())
    are_marks = all(_MISSING.fullmatch(names[code]) for code in words)
    are_strays = are_marks or len(words) <= _STRAY_SHARE * len(names)
    for code in words:
        if are_strays and _MISSING.fullmatch(names[code]):
            cause = "marks a missing vertex"
        elif _HALF_A_PAIR.fullmatch(names[code]):
            cause = "opens a bracket that it does not close"
        elif are_strays and uses[code] == 1:
            cause = "is only here, and most vertices are numbers"
        else:
            continue
        row, side = np.argwhere(codes == code)[0]
        where = cells.where(row, ends[side])
        raise InputError(f"{where}: {names[code][:30]!r} {cause}. Correct it, or remove the row.")
    if words and 2 * len(words) < len(names):
        example = names[words[0]][:30]
        return (f"Most vertices are numbers. Words, such as {example!r}, are vertices too.",)
    return ()


def _check_first_row(
    file: InstanceFile, cells: Cells, ends: list[str], labels: list[Any], pairs: IntArray
) -> None:
    """Refuse a header that may be an edge, and a first edge that may be a header or the counts."""
    if cells.has_names and not named_ends(cells) and any(end in labels for end in ends):
        raise header_doubt(cells.path, ends)
    if cells.has_names or file.format is not None or len(pairs) < 2:
        return
    first, second = (labels[end] for end in pairs[0])
    # pandas names bare columns 0 and 1.
    is_numbering = (str(first), str(second)) == ("0", "1") and cells.separator != " "
    if is_numbering and not np.isin(pairs[1:], pairs[0]).any():
        raise header_doubt(cells.path, ["0", "1"])
    if len(cells.columns) == 2 and second == len(pairs) - 1:
        lowest, highest = labels[pairs[1:].min()], labels[pairs[1:].max()]
        if 0 <= lowest <= highest <= first:
            raise file.two_readings(
                edges="a list of edges", gset="one under the numbers of vertices and edges"
            )
