"""PennyLane's measurements as readouts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.circuits import PauliSum, Probability, Readout
from qertify.errors import InputError, TooLargeError
from qertify.interop.pennylane_tracing import is_traced
from qertify.interop.refusals import unsupported
from qertify.interop.unitaries import bits_are

MAX_PROBS_WIRES = 12
MAX_MATRIX_WIRES = 6


def readouts_of(
    measurement: Any, qubit_of: Mapping[Any, int], all_wires: Sequence[Any]
) -> list[Readout]:
    """One readout for an ``expval``, and one for each bit string of a ``probs``."""
    kinds = require("pennylane", "pennylane").measurements
    if measurement.mv is None and isinstance(measurement, kinds.ProbabilityMP):
        return _probabilities(measurement, qubit_of, all_wires)
    if measurement.mv is None and isinstance(measurement, kinds.ExpectationMP):
        return [_readout_of(measurement.obs, qubit_of)]
    raise unsupported("this measurement", "return `expval` of an observable, or `probs` of wires")


def _probabilities(
    measurement: Any, qubit_of: Mapping[Any, int], all_wires: Sequence[Any]
) -> list[Readout]:
    if measurement.obs is not None and measurement.obs.diagonalizing_gates():
        raise unsupported("`probs` in another basis", "rotate the wires first, then pass `wires`")
    qubits = tuple(qubit_of[wire] for wire in measurement.wires or all_wires)
    if len(qubits) > MAX_PROBS_WIRES:
        raise TooLargeError(
            f"`probs` of {len(qubits)} wires is past the limit of {MAX_PROBS_WIRES}; name fewer"
            " wires"
        )
    return bit_strings(qubits)


def bit_strings(qubits: tuple[int, ...]) -> list[Readout]:
    """The probability of each, in the order of ``qml.probs``."""
    return [Probability(qubits, (outcome,)) for outcome in range(2 ** len(qubits))]


def _readout_of(observable: Any, qubit_of: Mapping[Any, int]) -> Readout:
    """The readout whose value is the observable's expectation."""
    qml = require("pennylane", "pennylane")
    if any(map(is_traced, observable.data)):
        what = "an observable that depends on weights or inputs"
        raise unsupported(what, "pass those arguments in `static`")
    if isinstance(observable, qml.ops.qubit.observables.BasisStateProjector):
        return bits_are([qubit_of[wire] for wire in observable.wires], observable.data[0])
    terms = {word: complex(value) for word, value in pauli_terms(observable).items()}
    if any(abs(value.imag) > 1e-12 for value in terms.values()):
        raise InputError("the observable is not Hermitian")
    return pauli_sum_of({word: value for word, value in terms.items() if value}, qubit_of)


def pauli_sum_of(terms: Mapping[Any, Any], qubit_of: Mapping[Any, int]) -> PauliSum:
    """The readout for Pauli words with real coefficients."""

    def string(word: Any) -> tuple[tuple[int, str], ...]:
        return tuple(sorted((qubit_of[wire], letter) for wire, letter in word.items()))

    return PauliSum(tuple((complex(value).real, string(word)) for word, value in terms.items()))


def pauli_terms(operator: Any) -> Any:
    """The operator as a ``PauliSentence``."""
    qml = require("pennylane", "pennylane")
    if operator.pauli_rep is not None:
        return operator.pauli_rep
    if isinstance(operator, qml.ops.Sum):
        return sum(map(pauli_terms, operator), qml.pauli.PauliSentence())
    wires = operator.wires
    if len(wires) > MAX_MATRIX_WIRES:
        raise TooLargeError(
            f"a matrix on {len(wires)} wires is past the limit of {MAX_MATRIX_WIRES}; use Pauli"
            " words"
        )
    matrix = np.asarray(qml.matrix(operator, wire_order=wires))
    return qml.pauli_decompose(matrix, wire_order=wires, pauli=True, check_hermitian=False)
