"""QUBOs and Ising models. Conventions differ, so the line on what was read says which one held."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from qertify.base.arrays import as_floats
from qertify.base.imports import require
from qertify.errors import InputError
from qertify.graphs.discrete.inputs import tables
from qertify.graphs.discrete.inputs.grids import grid_in
from qertify.graphs.discrete.inputs.numbers import Numbers, has_counts, heading, opening
from qertify.graphs.discrete.inputs.pair_lists import find_pairs, may_be_pairs
from qertify.graphs.discrete.instances import Qubo
from qertify.graphs.discrete.limits import check_count, checked_numbers
from qertify.graphs.number_rows import are_repeats
from qertify.graphs.reading import InstanceFile, Labels, coded
from qertify.graphs.table_columns import number_block, role_key
from qertify.graphs.vertex.graph import is_mirrored
from qertify.graphs.vertex.library_formats import market_matrix

FORMATS = ("biqmac", "orlib", "qbsolv", "pairs", "ising", "matrix", "mtx", "lp")

_MATRIX = "The cost is x'Qx over bits x, so both Q[i, j] and Q[j, i] count."
_TWICE = "The cost is x'Qx with Q symmetric, so an entry off the diagonal counts twice."
_ONCE = "Each entry counts once."
_NEGATED = "The file maximises, so the signs were turned: its value is minus the objective."
_SPINS = "The solution lists the spins that are +1."
_PROGRAM = re.compile(r"(?im)^[ \t]*p[ \t]+qubo\b(.*)")
_VARTYPE = re.compile(r"(?im)^[ \t]*#.*vartype[ \t]*[:=][ \t]*(\w+)")
_SENSE = re.compile(r"(?i)\A(?:\s|\\.*\n)*+(min|max)(?:imi[sz]e|imum)?\s")


def from_file(file: InstanceFile, format: str | None) -> list[Qubo]:
    lines = opening(file)
    format = format or _format_by_layout(file, lines)
    if format == "lp":
        return [_from_lp(file)]
    if format == "qbsolv":
        return Numbers(file, "qbsolv").instances(_qbsolv, 1)
    if format == "mtx":
        return [_from_matrix(_market_table(file))]
    if format == "orlib":
        return Numbers(file, "OR-Library").counted_instances(partial(_symmetric, sign=-1))
    if format == "biqmac":
        return Numbers(file, "Biq Mac").instances(partial(_symmetric, sign=1), 1)
    if format in (None, "matrix") and has_counts(lines, range(1, 2)) and len(lines) > 1:
        return Numbers(file, "Biq Mac matrix").instances(_counted_matrix, 1)
    return [_from_table(file)]


def _format_by_layout(file: InstanceFile, lines: list[list[float]]) -> str | None:
    if _SENSE.match(file.text):
        return "lp"
    if [len(line) for line in lines[:3]] == [1, 2, 3]:
        return "orlib"
    has_header = any(role_key(word) in tables.VALUE_NAMES for word in heading(file)[2:3])
    return "biqmac" if has_counts(lines, range(2, 3)) and not has_header else None


def _symmetric(numbers: Numbers, sign: int) -> Qubo:
    """'variables entries', then 'i j q' from 1, for one triangle of a symmetric matrix."""
    size, count = numbers.count("variables", "variables"), numbers.count("entries", least=0)
    check_count(count - size, "couplings", least=-size)
    entries = numbers.rows(count, 3, "entries")
    pairs, values = numbers.positions(entries[:, :2], size, "variable"), sign * entries[:, 2]
    is_coupling = pairs[:, 0] != pairs[:, 1]
    is_full = is_mirrored(pairs[is_coupling], values[is_coupling])
    keys = (pairs if is_full else np.sort(pairs)) @ [size, 1]
    for repeat in keys[are_repeats(keys)][:1].tolist():
        row, column = divmod(repeat, size)
        raise InputError(
            f"{numbers.source} gives the entry ({row + 1}, {column + 1}) of a symmetric matrix"
            " twice. List one triangle, or both alike."
        )
    qubo = Qubo.of(range(1, size + 1), pairs, values if is_full else values * (1 + is_coupling))
    counting = _MATRIX if is_full else _TWICE
    turned = _NEGATED if sign < 0 else "It is minimised; --format orlib would maximise it."
    return qubo.described(numbers.source, counting, turned)


def _counted_matrix(numbers: Numbers) -> Qubo:
    size = numbers.count("variables", "variables")
    check_count(size * size, "costs")
    matrix, labels = numbers.take(size * size, "square matrix"), range(1, size + 1)
    return _from_matrix(tables.Table(matrix.reshape(size, size), labels, labels, numbers.source))


def _market_table(file: InstanceFile) -> tables.Table:
    def check_size(rows: int, entries: int) -> None:
        check_count(rows, "variables")
        check_count(entries, "costs", least=0)

    matrix, _ = market_matrix(file, check_size)
    labels = range(1, matrix.shape[0] + 1)
    return tables.Table(matrix, labels, labels, f"{file.path} (Matrix Market)")


def _qbsolv(numbers: Numbers) -> Qubo:
    """'p qubo topology most nodes couplers', then 'i j q' from 0."""
    program = _PROGRAM.search(numbers.file.text)
    counts = re.fullmatch(
        r"\s+\S+\s+(\d{1,18})\s+(\d{1,18})\s+(\d{1,18})\s*", program[1] if program else ""
    )
    if counts is None:
        raise InputError(f"{numbers.source} needs a line 'p qubo 0 VARIABLES NODES COUPLERS'.")
    most, nodes, couplers = map(int, counts.groups())
    check_count(nodes, "variables", least=0)
    check_count(couplers, "couplings", least=0)
    entries = numbers.rows(nodes + couplers, 3, "entries")
    named = numbers.positions(entries[:, :2], most, "variable", first=0)
    labels, pairs = np.unique(named, return_inverse=True)
    return Qubo.of(labels.tolist(), pairs, entries[:, 2]).described(numbers.source, _ONCE)


def _from_table(file: InstanceFile) -> Qubo:
    """A square matrix, or rows 'i j q' as in dimod's COO."""
    vartype = _VARTYPE.search(file.text)
    are_entries = bool(vartype) or file.format in ("pairs", "ising") or file.ending == ".coo"
    cells = tables.table_cells(file, known=("i", "j", "u", "v"), numbering_is_data=are_entries)
    pairs = find_pairs(cells, is_declared=are_entries)
    if file.format is None and pairs is None and may_be_pairs(cells):
        if len(cells.lines) == len(cells.columns) == 3:
            raise file.two_readings(matrix="a 3 x 3 matrix", pairs="three entries 'i j q'")
        pairs = find_pairs(cells, is_declared=True)
    if file.format == "matrix" or pairs is None or pairs.value is None:
        return _from_matrix(grid_in(file, cells))
    labels, ends = tables.checked_labels(file, cells, [pairs.first, pairs.second], "pairs")
    values = number_block(cells, [pairs.value], file.decimal)[:, 0]
    is_spin = file.format == "ising" or bool(vartype and vartype[1].upper() in ("SPIN", "ISING"))
    qubo = Qubo.of(labels, ends, values, is_spin=is_spin)
    unsaid = "" if vartype else "The variables are bits; --format ising would make them spins."
    return qubo.described(tables.source_of(cells), _ONCE, _SPINS if is_spin else unsaid)


def _from_matrix(table: tables.Table) -> Qubo:
    square = table.square("A QUBO")
    entries = sparse.coo_array(square.values)
    qubo = Qubo.of(square.rows, np.column_stack(entries.coords), entries.data)
    return qubo.described(table.source, _MATRIX)


def _from_lp(file: InstanceFile) -> Qubo:
    dimod = require("dimod", "dimod")
    if not re.search(r"(?im)^[ \t]*end[ \t]*(\\.*)?$", file.text):
        raise InputError(f"{file.path} is an LP file with no last line End. Is the file whole?")
    try:
        model = dimod.lp.loads(file.text)
    except (ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"Cannot read {file.path} as an LP file: {error}. Correct it.") from None
    are_bits = all(
        model.vartype(one) is dimod.BINARY
        and (model.lower_bound(one), model.upper_bound(one)) == (0, 1)
        for one in model.variables
    )
    if model.constraints or not are_bits:
        raise InputError(
            f"{file.path} has constraints, or variables that are not free bits, so it is no QUBO."
            " Make it one with dimod.cqm_to_bqm, and pass that."
        )
    cost, sense = model.objective, _SENSE.match(file.text)
    linear = dict.fromkeys(model.variables, 0) | dict(cost.linear)
    qubo = _from_terms(linear, cost.quadratic, cost.offset)
    is_negated = sense is not None and sense[1].lower() == "max"
    return qubo.described(f"{file.path} (LP)", _NEGATED if is_negated else "")


def from_object(source: Any) -> Qubo:
    if hasattr(source, "vartype") and hasattr(source, "to_ising"):
        is_spin = source.vartype.name == "SPIN"
        qubo = _from_terms(source.linear, source.quadratic, source.offset, is_spin)
        return qubo.described("a binary quadratic model", _SPINS if is_spin else "")
    if hasattr(source, "paulis"):
        return _from_operator(source)
    if hasattr(source, "is_directed"):
        nodes = dict(source.nodes(data="weight", default=0))
        edges = [((u, v), weight) for u, v, weight in source.edges(data="weight", default=1)]
        said = "The weights of vertices and edges are those of bits and of their products."
        return _from_terms(nodes, edges).described("a NetworkX graph", said)
    if isinstance(source, Mapping) and all(isinstance(one, Real) for one in source.values()):
        return _from_terms({}, source).described("a dict", _ONCE)
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[1], Real):
        qubo = from_object(source[0])  # with an offset, as dimod's to_qubo gives them
        (offset,) = checked_numbers(source[1:], "The offset").tolist()
        return replace(qubo, offset=qubo.offset + offset)
    has_parts = isinstance(source, tuple) and len(source) in (2, 3)
    if has_parts and (isinstance(source[1], Mapping) or np.ndim(source[1]) == 2):
        return _from_ising(*source)
    return _from_matrix(tables.table_of(source, "A QUBO"))


def _from_terms(
    linear: Mapping[Any, Any], quadratic: Any, offset: Any = 0.0, is_spin: bool = False
) -> Qubo:
    """``quadratic`` maps pairs of labels to numbers, or lists such entries."""
    terms = list(quadratic.items() if hasattr(quadratic, "items") else quadratic)
    for key, _ in terms:
        if not isinstance(key, tuple) or len(key) != 2:
            raise InputError(f"A quadratic term's key must be a pair of variables, not {key!r}.")
    if is_spin:  # a spin's square is 1
        offset += sum(value for (u, v), value in terms if u == v)
        terms = [((u, v), value * (u != v)) for (u, v), value in terms]
    terms = [*(((label, label), value) for label, value in linear.items()), *terms]
    labels, ends = coded([label for pair, _ in terms for label in pair])
    return Qubo.of(labels, ends, [value for _, value in terms], offset=offset, is_spin=is_spin)


def _from_ising(fields: Any, couplings: Any, offset: float = 0.0) -> Qubo:
    """A series of fields goes by its labels if the couplings have some, and else by position."""
    if hasattr(fields, "iloc") and fields.ndim == 1 and _is_labelled(couplings):
        fields = tables.entries_of(fields)
    if not isinstance(fields, Mapping):
        fields = dict(enumerate(as_floats(fields, "The fields h").ravel()))
    if not isinstance(couplings, Mapping):
        table = tables.table_of(couplings, "The couplings J").square("The couplings J")
        fields = fields or dict.fromkeys(range(len(table.rows)), 0.0)
        spins, entries = _spins_of_rows(fields, table.rows), sparse.coo_array(table.values)
        cells = zip(entries.row.tolist(), entries.col.tolist(), entries.data, strict=True)
        couplings = [((spins[row], spins[column]), value) for row, column, value in cells]
    said = "The energy is h.s + s'Js, so both J[i, j] and J[j, i] count."
    return _from_terms(fields, couplings, offset, is_spin=True).described("(h, J)", said, _SPINS)


def _is_labelled(couplings: Any) -> bool:
    return isinstance(couplings, Mapping) or hasattr(couplings, "iloc")


def _spins_of_rows(fields: Mapping[Any, Any], rows: Labels) -> Labels:
    """What h calls each row of J: its label, or else its position."""
    if len(fields) != len(rows):
        raise InputError(f"h has {len(fields)} fields, and J {len(rows)} rows. Match them.")
    for spins in (rows, range(len(rows))):
        if set(spins) == set(fields):
            return spins
    raise InputError(
        f"J has no row {next(key for key in fields if key not in rows)!r}, which h names. Give both"
        " the same labels, or h as a list."
    )


def _from_operator(operator: Any) -> Qubo:
    """Column q of ``paulis.z`` is qubit q, though a label has qubit 0 last. Z is 1 - 2x."""
    try:
        coefficients = np.asarray(operator.coeffs, dtype=np.complex128)
    except TypeError:
        raise InputError("The operator has free parameters. Assign them first.") from None
    is_z, orders = operator.paulis.z, operator.paulis.z.sum(axis=1)
    is_complex = np.abs(coefficients.imag) > 1e-12 * np.abs(coefficients).max()
    is_unfit = (operator.paulis.x.any(axis=1) | (orders > 2) | is_complex) & (coefficients != 0)
    for term in np.flatnonzero(is_unfit)[:1].tolist():
        raise InputError(
            f"The operator has the term {coefficients[term]:g} {operator.paulis[term].to_label()}."
            " A QUBO's are real multiples of I, of one Z or of two."
        )
    qubits = range(is_z.shape[1])
    pairs = np.column_stack([is_z.argmax(axis=1), len(qubits) - 1 - is_z[:, ::-1].argmax(axis=1)])
    values = coefficients.real * (-1.0) ** orders
    offset = float(values[orders == 0].sum())
    qubo = Qubo.of(qubits, pairs[orders > 0], values[orders > 0], offset=offset, is_spin=True)
    said = "The solution lists the qubits that are 1, where Z is -1."
    return replace(qubo, is_spin=False).described("a Qiskit operator", said)
