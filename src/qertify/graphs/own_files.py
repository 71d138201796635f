"""Reading an instance of a user's problem, in the likeness of one that it generated."""

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.errors import InputError
from qertify.graphs.reading import InstanceFile
from qertify.graphs.vertex.files import read_graph

_REMEDY = "Or give the problem a method read(path)."
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def read_like(example: Any, path: Path, **options: Any) -> Any:
    """A NetworkX graph from a graph file, arrays from a table, or any plain data from JSON."""
    if hasattr(example, "is_directed") and not example.is_directed():
        return _graph_like(example, read_graph(path, **options))
    file = InstanceFile(path, **options)
    is_json = file.text.lstrip().startswith(("[", "{"))
    if isinstance(example, np.ndarray) and example.ndim in (1, 2) and not is_json:
        return _numbers_like(example, _table_like(example, file), str(path))
    if not is_json and (names := _column_names(example)):
        return _like(example, _named_columns(names, file), str(path))
    try:
        content = json.loads(file.data)  # JSON is Unicode, so no code page is guessed
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON ({error}). Save it as JSON. {_REMEDY}") from None
    return _like(example, content, str(path))


def _graph_like(example: Any, graph: Any) -> Any:
    """Moves are numbers, so the vertices are numbered from 0 and keep their names as ``label``."""
    import networkx as nx

    for kind in ("nodes", "edges"):
        wanted = {key for *_, attributes in getattr(example, kind)(data=True) for key in attributes}
        if missing := wanted - {"weight", "label"}:
            raise InputError(
                f"A graph file gives only weights, and the problem's {kind} have"
                f" {', '.join(map(str, missing))}. Give the problem a method read(path)."
            )
    are_numbered = all(isinstance(label, int) for label in graph.labels)
    found = nx.convert_node_labels_to_integers(
        graph.to_networkx(),
        ordering="sorted" if are_numbered else "default",
        label_attribute="label",
    )
    found.graph["read"] = graph.summary
    return found


def _table_like(example: FloatArray, file: InstanceFile) -> FloatArray:
    """Every column is taken, so a column of ids must not pass for one of the instance's."""
    from qertify.graphs.table_columns import number_block

    cells = file.cells(known=[])
    width = example.shape[1] if example.ndim == 2 else 1
    needed = len(cells.lines) if width == len(example) else width
    if len(cells.columns) != needed:
        raise InputError(
            f"{cells.summary} An instance of this problem needs {needed}, of numbers alone. Remove"
            f" any others, or save it as JSON. {_REMEDY}"
        )
    values = number_block(cells, list(cells.columns), file.decimal)
    return values if example.ndim == 2 else values[:, 0]


def _column_names(example: Any) -> list[str]:
    """The fields of a record that holds only vectors of one length, as a table does. Else none."""
    fields = _fields(example) or {}
    if not all(isinstance(name, str) for name in fields):
        return []
    shapes = {part.shape if isinstance(part, np.ndarray) else () for part in fields.values()}
    return list(fields) if [len(shape) for shape in shapes] == [1] else []


def _named_columns(names: list[str], file: InstanceFile) -> dict[str, FloatArray]:
    from qertify.graphs.table_columns import number_block

    cells = file.cells(known=names)
    if not set(names) <= set(cells.columns):
        raise InputError(
            f"{cells.summary} An instance of this problem needs the columns {', '.join(names)}."
            f" Name them so, or save it as JSON. {_REMEDY}"
        )
    return dict(zip(names, number_block(cells, names, file.decimal).T.copy(), strict=True))


def _fields(example: Any) -> Mapping[Any, Any] | None:
    """The parts of a dict, a named tuple or a dataclass, by name."""
    if hasattr(example, "_asdict"):
        return dict(example._asdict())
    if dataclasses.is_dataclass(example) and not isinstance(example, type):
        names = [field.name for field in dataclasses.fields(example) if field.init]
        return {name: getattr(example, name) for name in names}
    return example if isinstance(example, Mapping) else None


def _like(example: Any, content: Any, where: str) -> Any:
    if type(example) in (int, bool, str) and type(content) is type(example):
        return content  # as it is, for a float would round a large whole number
    if isinstance(example, np.ndarray | np.generic | int | float):
        return _numbers_like(example, content, where)
    if isinstance(example, Mapping):
        is_numbered = all(isinstance(key, int | np.integer) for key in example)
        return (_numbered_like if is_numbered else _fields_like)(example, content, where)
    if (fields := _fields(example)) is not None:
        return type(example)(**_fields_like(fields, content, where))
    if isinstance(example, list | tuple | set | frozenset) and isinstance(content, list):
        return _items_like(example, content, where)
    if example is None:
        return content
    raise InputError(f"{where} does not hold a {type(example).__name__}. Correct it. {_REMEDY}")


def _fields_like(example: Mapping[str, Any], content: Any, where: str) -> dict[str, Any]:
    if not isinstance(content, dict) or content.keys() != example.keys():
        keys = ", ".join(map(str, example))
        raise InputError(f"{where} must hold an object with the keys {keys}. {_REMEDY}")
    return {key: _like(example[key], content[key], f"{where}, {key}") for key in example}


def _numbered_like(example: Mapping[int, Any], content: Any, where: str) -> dict[int, Any]:
    """JSON writes the numbers that are keys as text."""
    is_numbered = isinstance(content, dict) and all(map(_NUMBER.fullmatch, content))
    if not is_numbered:
        raise InputError(f"{where} must hold an object whose keys are whole numbers. {_REMEDY}")
    values = _items_like(list(example.values()), list(content.values()), where)
    return dict(zip(map(int, content), values, strict=True))


def _items_like(example: Any, content: list[Any], where: str) -> Any:
    """A tuple of unlike parts is a record. Any other collection may have any length."""
    kinds = {(type(part), getattr(part, "ndim", 0)) for part in example}
    if isinstance(example, tuple) and len(content) == len(example):
        models = list(example)
    elif isinstance(example, tuple) and len(kinds) > 1:
        raise InputError(f"{where} has {len(content)} parts, and needs {len(example)}. {_REMEDY}")
    else:
        fullest = max(example, key=lambda part: len(repr(part)), default=None)
        models = [fullest] * len(content)
    pairs = enumerate(zip(models, content, strict=True))
    items = [_like(model, item, f"{where}[{at}]") for at, (model, item) in pairs]
    try:
        return type(example)(items)
    except TypeError as error:
        raise InputError(f"{where} cannot be a set ({error}). Correct it. {_REMEDY}") from None


def _numbers_like(example: Any, content: Any, where: str) -> Any:
    try:
        values = as_floats(content, where)
    except OverflowError:
        raise InputError(f"{where} holds a number that is too large. Correct it.") from None
    check_finite(np.atleast_1d(values), where)
    if values.ndim != np.ndim(example):
        raise InputError(f"{where} has {values.ndim} axes, and needs {np.ndim(example)}. {_REMEDY}")
    with np.errstate(invalid="ignore", over="ignore"):
        narrowed = values.astype(np.asarray(example).dtype)
    if np.array_equal(narrowed, values):  # whole numbers may serve as indices
        values = narrowed
    return values if values.ndim else values.item()
