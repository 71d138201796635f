"""Readouts in Qiskit's terms. Its labels and bit strings run right to left: qubit 0 comes last."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from qertify.base.checks import check_whole
from qertify.base.imports import require
from qertify.circuits import Circuit, PauliSum, Probability, Readout, parse_readout
from qertify.circuits.circuit import check_circuit
from qertify.errors import InputError, TooLargeError

MAX_PROBABILITY_QUBITS = 16


def bit_string_classes(
    qubits: int, classes: int, interpret: Callable[[int], int] | None = None
) -> list[Probability]:
    """One readout for each class, by the rule of Qiskit's ``VQC`` and ``SamplerQNN``.

    Args:
        qubits: How many are measured, up to 16. Their bits make a number, with qubit 0 least
            significant.
        classes: How many there are.
        interpret: From that number to its class. The default is ``number % classes``.

    Returns:
        The probability of each class.

    Example:
        >>> import qertify as qt
        >>> print(qt.bit_string_classes(2, classes=2)[1])
        P(qubits 1,0 in 01 11)
    """
    _check_width(check_whole("qubits", qubits))
    check_whole("classes", classes, least=2)
    rule = interpret or (lambda number: number % classes)
    labels = np.ravel([rule(number) for number in range(2**qubits)])
    found, counts = np.unique(labels, return_counts=True)
    if len(labels) != 2**qubits or found.tolist() != list(range(classes)):
        raise InputError(
            f"The bit strings of {qubits} qubits fall into the classes {found.tolist()[:12]}, which"
            f" must be 0 to {classes - 1}. Change the rule, or the number of classes."
        )
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(counts)[:-1])
    order = tuple(reversed(range(qubits)))
    return [Probability(order, tuple(numbers.tolist())) for numbers in members]


def qiskit_observables(circuit: Circuit) -> list[Any]:
    """The circuit's readouts, for Qiskit's estimators.

    Args:
        circuit: The circuit that ``to_qiskit`` exports.

    Returns:
        One ``SparsePauliOp`` for each readout.

    Example:
        >>> import qertify as qt
        >>> qt.qiskit_observables(qt.CircuitBuilder(3).build("Z0"))[0].paulis
        PauliList(['IIZ'])
    """
    check_circuit(circuit)
    return [observable_of(readout, circuit.qubits) for readout in circuit.readouts]


def observable_of(readout: Readout, qubits: int) -> Any:
    """One readout as a ``SparsePauliOp`` on so many qubits."""
    if isinstance(readout, Probability):
        _check_width(len(readout.qubits))
    terms = [
        ("".join(letter for _, letter in string), [qubit for qubit, _ in string], coefficient)
        for coefficient, string in readout.as_pauli_sum().terms
    ]
    return require("qiskit.quantum_info", "qiskit").SparsePauliOp.from_sparse_list(terms, qubits)


def restricted(operator: Any, qubits: Sequence[int]) -> Any:
    """A ``SparsePauliOp`` on ``qubits`` alone, which must include all that it acts on."""
    terms = [
        (letters, [qubits.index(qubit) for qubit in positions], coefficient)
        for letters, positions, coefficient in operator.to_sparse_list()
    ]
    return operator.from_sparse_list(terms, len(qubits))


def as_several(readouts: Any) -> list[Any]:
    """One readout as a list of one. A ``SparsePauliOp`` can be iterated, but is one readout."""
    is_operator = hasattr(readouts, "to_matrix") or hasattr(readouts, "num_terms")
    is_single = is_operator or isinstance(readouts, str) or not isinstance(readouts, Iterable)
    return [readouts] if is_single else list(readouts)


def readout_of(readout: Any, qubits: int) -> Readout:
    """Read a readout on so many qubits, in either Qiskit's terms or qertify's."""
    operator = _operator(readout)
    if operator is None:
        parsed = parse_readout(readout)
        if max(parsed.qubits, default=-1) >= qubits > 0:
            raise InputError(
                f"Readout {parsed} is past the circuit's qubits, which are 0 to {qubits - 1}."
            )
        return parsed
    if operator.num_qubits != qubits:
        raise InputError(
            f"The readout {operator.paulis[0]} is on {operator.num_qubits} qubits, but the circuit"
            f" has {qubits}. Give a letter for every qubit, or name the qubits, as in 'Z0 Z1'."
        )
    if operator.parameters or np.abs(operator.coeffs.astype(complex).imag).max() > 1e-12:
        raise InputError(f"A readout needs fixed, real coefficients, not {operator.coeffs[:4]}.")
    terms = []
    for letters, positions, coefficient in operator.to_sparse_list():
        string = sorted(zip(map(int, positions), letters, strict=True))
        terms.append((complex(coefficient).real, tuple(string)))
    return PauliSum(tuple(terms))


def physical_readout(readout: Any, qubits: int, final_places: Sequence[int]) -> Readout:
    """A readout on the qubits of a circuit that may have been transpiled.

    A readout names the qubits as they were before transpiling. The exception is a Qiskit operator
    as wide as the device: as for Qiskit's estimators, that has been through ``apply_layout``.
    """
    operator = _operator(readout)
    is_device_wide = operator is not None and operator.num_qubits == qubits
    is_plain_label = isinstance(readout, str) and len(final_places) == qubits
    if not final_places or (is_device_wide and not is_plain_label):
        return readout_of(readout, qubits)
    return readout_of(readout, len(final_places)).moved(final_places)


def _operator(readout: Any) -> Any:
    """A Qiskit label or operator as a ``SparsePauliOp``; ``None`` for qertify's own readouts."""
    info = require("qiskit.quantum_info", "qiskit")
    if isinstance(readout, info.SparseObservable):
        return info.SparsePauliOp.from_sparse_observable(readout)
    if isinstance(readout, info.Operator):
        return info.SparsePauliOp.from_operator(readout, atol=1e-14, rtol=1e-14)
    if isinstance(readout, info.SparsePauliOp | info.Pauli) or _is_label(readout):
        return info.SparsePauliOp(readout)
    return None


def _is_label(readout: Any) -> bool:
    return isinstance(readout, str) and re.fullmatch("[+-]?[IXYZ]+", readout) is not None


def _check_width(qubits: int) -> None:
    if qubits > MAX_PROBABILITY_QUBITS:
        raise TooLargeError(
            f"A probability over {qubits} qubits is past the limit of {MAX_PROBABILITY_QUBITS} for"
            " Qiskit. Read out fewer qubits, or a Pauli string."
        )
