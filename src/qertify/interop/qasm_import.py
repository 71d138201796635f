"""``from_qasm``."""

import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from qertify.base.files import PathLike, read_text
from qertify.base.imports import require
from qertify.circuits import Circuit
from qertify.errors import InputError, TooLargeError, prefixed
from qertify.interop.checking import check_readouts, evaluate, fresh_points, readouts_at
from qertify.interop.qiskit_import import import_source
from qertify.interop.qiskit_readouts import as_several

MAX_CHARACTERS = 10_000_000
MAX_INCLUDES = 100
_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = re.compile(r"""\binclude\s*(?:"([^"\n]*)"|'([^'\n]*)')\s*;""")
_LIBRARIES = ("stdgates.inc", "qelib1.inc", "hqslib1.inc", "hqslib1_dev.inc", "braket_gates.inc")
_ADVICE = "Two readers disagree on what the program means; write its angles as plain numbers."


def from_qasm(
    source: PathLike, inputs: Any = (), readouts: Any = "Z0", *, train_angles: bool = False
) -> Circuit:
    """Import OpenQASM 2 or 3, and check the import against Qiskit at random points.

    Args:
        source: A path, or the program itself. Includes are found beside the file, or else, for
            text, in the working folder.
        inputs: Names of the ``input`` variables that a row of data supplies, in the order of its
            columns. ``"x"`` stands for ``x0``, ``x1``, ... The other variables are the weights, in
            the order of their declarations.
        readouts: What to measure, such as ``"Z0"`` or ``["Z0 Z1", "X2"]``. Registers are numbered
            on from one another, in the order of the file.
        train_angles: Turn each numeric angle into a weight ``angle[k]`` that starts at the angle's
            value.

    Returns:
        The same circuit, global phase included, less its barriers and final measurements.

    Example:
        >>> import qertify as qt
        >>> program = 'include "stdgates.inc"; input float x; input float w; qubit q; ry(w * x) q;'
        >>> qt.from_qasm(program, inputs="x").weight_names
        ('w',)
    """
    return Program(source).circuit(inputs, readouts, train_angles)


class Program:
    """An OpenQASM program that has been read. ``parameters`` names its ``input`` variables."""

    def __init__(self, source: PathLike) -> None:
        if not isinstance(source, str | os.PathLike):
            raise InputError(
                f"from_qasm takes a path or OpenQASM text, not {type(source).__name__}."
            )
        is_text = isinstance(source, str) and (";" in source or "\n" in source)
        self._label = "The OpenQASM program" if is_text else str(source)
        text = str(source) if is_text else read_text(Path(source), MAX_CHARACTERS, "circuit")
        self._includes = 0
        self._characters = 0
        require("qiskit", "qiskit")
        require("openqasm3.parser", "qiskit")
        from qertify.interop.qasm_reader.parsing import readings

        with prefixed(self._label):
            text = self._expanded(text, Path() if is_text else Path(source).parent)
            if not text.strip():
                raise InputError("it is empty. Give an OpenQASM program.")
            self._source, self._second_reading = readings(text)
        self.parameters = list(self._source.parameters)
        self.qubits = self._source.qubits

    def circuit(self, inputs: Any, readouts: Any, train_angles: bool) -> Circuit:
        readouts = as_several(readouts)
        with prefixed(self._label):
            circuit = import_source(self._source, inputs, readouts, train_angles=train_angles)
            if self._second_reading is not None:
                first, second = (
                    import_source(one, (), readouts, train_angles=False, is_checked=False)
                    for one in (self._source, self._second_reading)
                )
                _check_agreement(first, second)
        return circuit

    def _expanded(self, text: str, folder: Path) -> str:
        """The text without comments, and with each local include put in on the include's line."""
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise TooLargeError(f"it is past the limit of {MAX_CHARACTERS:,} characters.")
        if "\0" in text:
            raise InputError("it holds NUL bytes. Give the program as plain text.")
        text = "\n".join(text.lstrip("\ufeff").replace("\N{NO-BREAK SPACE}", " ").splitlines())
        text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
        return _INCLUDE.sub(lambda found: self._included(found[1] or found[2] or "", folder), text)

    def _included(self, name: str, folder: Path) -> str:
        if name in _LIBRARIES:
            return f'include "{name}";'
        self._includes += 1
        if self._includes > MAX_INCLUDES:
            raise TooLargeError(
                f"it includes more than {MAX_INCLUDES} files. Does {name} include itself?"
            )
        path = folder / name
        text = self._expanded(read_text(path, MAX_CHARACTERS, "circuit"), path.parent)
        # A pragma or an annotation runs to the end of its line.
        has_lines = re.search(r"\bpragma\b|^[ \t]*@", text, re.MULTILINE)
        return f"\n{text}\n" if has_lines else text.replace("\n", " ")


def _check_agreement(first: Circuit, second: Circuit) -> None:
    """Two readings agree if their gates do, or else their readouts."""
    is_alike = _structure(first) == _structure(second)
    for point in fresh_points(first):
        if is_alike and np.allclose(_angles(first, point), _angles(second, point), rtol=1e-12):
            continue
        check_readouts(first, point, readouts_at(second, point), _ADVICE)


def _structure(circuit: Circuit) -> list[tuple[str, tuple[int, ...], str]]:
    return [(gate.name, gate.qubits, gate.pauli) for gate in circuit.unitary_gates("be read")]


def _angles(circuit: Circuit, point: dict[str, float]) -> list[float]:
    return evaluate([angle for gate in circuit.gates for angle in gate.angles], point)
