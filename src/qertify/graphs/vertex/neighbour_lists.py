"""A graph as people type it: on each line a vertex, a colon and its neighbours."""

import itertools
import re

from qertify.graphs.named_lists import named_lists, split_members
from qertify.graphs.reading import InstanceFile, as_labels
from qertify.graphs.vertex.graph import Graph, Weights

_LIST = re.compile(r"[^:,;\t{]+:(\s[^:]*)?")
_OPENING_LINES = 50


def lists_neighbours(file: InstanceFile) -> bool:
    filled = (text for _, text in file.texts() if text.strip() and text.lstrip()[0] not in "#%")
    first = list(itertools.islice(filled, _OPENING_LINES))
    return bool(first) and all(map(_LIST.fullmatch, first))


def read_neighbours(file: InstanceFile, uses: Weights) -> Graph:
    rows = list(named_lists(file))
    names = [row.name for row in rows]
    lists = split_members((row.members for row in rows), any(" " in name for name in names))
    vertices = set(names)
    are_words = not any(map(str.isdecimal, names))
    for row, members in zip(rows, lists, strict=True):
        has_weights = any(re.search(r"(^|\s)-?[\d.]+$", one) for one in members)
        if not row.name or (are_words and has_weights and not set(members) <= vertices):
            remedy = "Write 'VERTEX: NEIGHBOUR, NEIGHBOUR'. For weights, give a table of edges."
            raise file.refusal(row.line, remedy)
    mentioned = list(dict.fromkeys(itertools.chain(names, *lists)))
    file.check_spellings(mentioned, "neighbours")
    labels = dict(zip(mentioned, as_labels(mentioned), strict=True))
    neighbours = [[labels[name] for name in members] for members in lists]
    graph = Graph.from_neighbours([labels[name] for name in names], neighbours)
    return graph.described(f"{file.path} (each vertex's neighbours)")
