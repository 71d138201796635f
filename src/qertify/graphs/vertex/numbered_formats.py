"""The formats that count their vertices and edges first: Gset, DIMACS, PACE and METIS."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.errors import prefixed
from qertify.graphs.number_rows import NumberRows, are_outside, are_repeats
from qertify.graphs.reading import InstanceFile, Line, whole_number
from qertify.graphs.vertex.graph import Graph, Weights, check_graph_size, is_mirrored

_DIMACS_KINDS = ("edge", "edges", "col", "clq")
_PACE_KINDS = ("td", "tw", "vc", "ds", "cep", "tww")
_SAMPLE_ROWS, _OPENING_CHARACTERS = 1000, 1000


def widths_under_counts(file: InstanceFile) -> list[int] | None:
    """The number of words on the first lines, if the very first could be a line of counts."""
    rows = [words for _, words in itertools.islice(_filled_lines(file), _SAMPLE_ROWS)]
    if rows and re.fullmatch(r"\d+ \d+( [01]{1,3}( \d+)?)?", " ".join(rows[0])):
        return list(map(len, rows))
    return None


def read_gset(file: InstanceFile, uses: Weights) -> Graph:
    """A line 'vertices edges', then lines 'u v' or 'u v weight'."""
    lines = _filled_lines(file)
    counts = next(lines, (1, []))
    graph_sizes(file, counts)  # so that too large a graph is refused before it is read
    graph = _numbered_graph(file, counts, NumberRows(file, lines), NumberRows(file))
    return graph.described(f"{file.path} (Gset)")


def read_dimacs(file: InstanceFile, uses: Weights) -> Graph:
    """A line 'p kind vertices edges', then 'e u v' (in PACE, 'u v') and any 'n vertex weight'."""
    edges, weighed = NumberRows(file), NumberRows(file)
    marked_rows = {"e": edges, "": edges, "n": weighed, "v": weighed}
    kind, counts = dimacs_rows(file, (*_DIMACS_KINDS, *_PACE_KINDS), marked_rows)
    format = "PACE" if kind in _PACE_KINDS else "DIMACS"
    return _numbered_graph(file, counts, edges, weighed).described(f"{file.path} ({format})")


def dimacs_rows(
    file: InstanceFile, kinds: tuple[str, ...], marked_rows: dict[str, NumberRows]
) -> tuple[str, Line]:
    """Sort the lines by their first letter, and return the kind and counts of the line 'p'."""
    lines = (line for line in _filled_lines(file) if not line[1][0].startswith(("c", "C")))
    top, words = next(lines, (1, []))
    if len(words) < 2 or words[0].lower() != "p":
        raise file.refusal(top, f"DIMACS begins with a line 'p {kinds[0]} VERTICES EDGES'.")
    kind, counts = words[1].lower(), (top, words[2:])
    if kind not in kinds:
        raise file.refusal(top, f"The kind {kind[:20]!r} is not read. Give 'p {kinds[0]}'.")
    graph_sizes(file, counts)
    for line, words in lines:
        mark = "" if words[0].isdecimal() else words.pop(0).lower()
        if mark not in marked_rows:
            marks = ", ".join(filter(None, marked_rows))
            raise file.refusal(line, f"Under 'p {kind}', a line begins with one of c, {marks}.")
        marked_rows[mark].add(line, words)
    return kind, counts


def read_metis(file: InstanceFile, uses: Weights) -> Graph:
    """A line 'vertices edges [fmt [ncon]]', then one line for each vertex with its neighbours."""
    lines = itertools.dropwhile(lambda line: not line[1], file.lines())
    top, words = next(lines, (1, []))
    size, promised = graph_sizes(file, (top, words[:2]))
    has_size, constraints, has_edge_weights = _metis_layout(file, (top, words[2:]), uses)
    rows = NumberRows(file, itertools.islice(lines, size))
    if any(words for _, words in lines) or (len(rows) < size and constraints):
        remedy = "As METIS, this needs one line for each vertex. For edges, add --format edges."
        raise file.refusal(top, remedy)
    skipped, stride = has_size + constraints, 1 + has_edge_weights
    widths, numbers, labels = rows.widths, rows.numbers, range(1, size + 1)
    is_short = (widths < skipped) | ((widths - skipped) % stride > 0)
    rows.check(is_short, f"By line {top}, a weight is missing here.")
    owners, starts = np.arange(len(rows)).repeat(widths), widths.cumsum() - widths
    places = np.arange(len(numbers)) - starts[owners] - skipped
    arcs = np.flatnonzero((places >= 0) & (places % stride == 0))
    ends = np.column_stack([owners[arcs], _vertices(rows, numbers[arcs], owners[arcs], labels)])
    weights = numbers[arcs + 1] if has_edge_weights else np.ones(len(arcs))
    if len(ends) != 2 * promised or (promised and not is_mirrored(ends, weights)):
        remedy = (
            f"As METIS, this needs {promised:,} edges, each listed alike at both ends; it lists"
            f" {len(ends):,} ends. Is the file whole? For a list of edges, add --format edges."
        )
        raise file.refusal(top, remedy)
    own = numbers[starts + has_size].tolist() if constraints else None
    once = ends[:, 0] < ends[:, 1]
    graph = Graph.from_edges(labels, ends[once], weights[once], vertex_weights=own)
    return graph.described(f"{file.path} (METIS)", ["vertex sizes"] * has_size)


def _metis_layout(file: InstanceFile, options: Line, uses: Weights) -> tuple[int, int, int]:
    """From 'fmt ncon', how many sizes and weights a vertex has, and how many weights an edge."""
    line, words = options
    found = re.fullmatch(r"([01]{0,3})(?: (\d))?", " ".join(words))
    if found is None:
        raise file.refusal(line, "METIS begins with 'VERTICES EDGES', and may add FMT and NCON.")
    has_size, has_weights, has_edge_weights = map(int, found[1].zfill(3))
    constraints = has_weights and max(1, int(found[2] or 1))
    if constraints > 1 and uses != "edges":
        raise file.refusal(line, f"Each vertex has {constraints} weights. Give it one.")
    return has_size, constraints, has_edge_weights


def _filled_lines(file: InstanceFile) -> Iterator[Line]:
    return (line for line in file.lines() if line[1])


def graph_sizes(file: InstanceFile, counts: Line) -> tuple[int, int]:
    line, words = counts
    size, edges = map(whole_number, words) if len(words) == 2 else (None, None)
    if size is None or edges is None or size < 1:
        raise file.refusal(line, "Give the numbers of vertices, 1 or more, and of edges.")
    with prefixed(file.path):
        check_graph_size(size, edges)
    return size, edges


def _numbered_graph(
    file: InstanceFile, counts: Line, edges: NumberRows, weighed: NumberRows
) -> Graph:
    """Vertices are numbered from 1, or from 0 if 0 is used. One with no weight weighs 1."""
    size, promised = graph_sizes(file, counts)
    width = 3 if len(edges) and edges.widths[0] == 3 else 2
    listed = edges.table(width, "An edge is two vertices and any weight. Weigh all, or none.")
    once = "Give a vertex one line 'n VERTEX WEIGHT'."
    named, worths = weighed.table(2, once).T
    weighed.check(are_repeats(named), once)
    labels = range(1, size + 1) if listed[:, :2].all() and named.all() else range(size)
    vertices = _vertices(weighed, named, np.arange(len(named)), labels)
    own = dict(zip(vertices.tolist(), worths.tolist(), strict=True))
    graph = Graph.from_edges(
        labels,
        _vertices(edges, listed[:, :2].ravel(), np.arange(len(edges)).repeat(2), labels),
        listed[:, 2] if width == 3 else None,
        vertex_weights=map(own.get, range(size)) if own else None,
        may_be_mirrored=True,
    )
    # The DIMACS archive's DSJC and DSJR files list each edge once, and count it at both ends.
    is_johnsons = re.search(r"(?i)dsj[cr]\d", file.name + file.text[:_OPENING_CHARACTERS])
    is_doubled = promised == 2 * len(edges) and is_johnsons
    if promised not in (len(edges), len(graph.edges)) and not is_doubled:
        remedy = f"It promises {promised:,} edges, and {len(edges):,} follow. Is the file whole?"
        raise file.refusal(counts[0], remedy)
    return graph


def _vertices(rows: NumberRows, numbers: FloatArray, owners: IntArray, labels: range) -> IntArray:
    """The positions of numbered vertices. ``owners`` has the row of each."""
    is_faulty = np.bincount(owners[are_outside(numbers, labels)]) > 0
    rows.check(is_faulty, f"By the counts, vertices run from {labels[0]} to {labels[-1]}.")
    return numbers.astype(np.int64) - labels[0]
