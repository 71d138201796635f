"""Matrix product states through quimb: any width and depth, with a truncation that is reported."""

import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.checks import check_whole
from qertify.base.imports import require
from qertify.circuits import Angle, Circuit, Gate, Readout
from qertify.engines.engine import Engine
from qertify.engines.slots import angle_values, points_of
from qertify.errors import InputError

_STEP = 1e-5
_NEGLIGIBLE_WEIGHT = 1e-24
_reports = threading.Lock()


class MatrixProductEngine(Engine):
    """An approximate ``Engine`` that keeps at most ``max_bond`` Schmidt values at each cut.

    Gradients are central differences, so each weight and input costs two more simulations.

    Attributes:
        truncation_error: the largest share of a state's squared norm that any simulation so far has
            discarded. It estimates one minus the fidelity, and is not a bound.
        largest_bond: the largest bond dimension that any simulation so far has used.
    """

    exact = False

    def __init__(self, max_bond: int = 64) -> None:
        self.max_bond: int = check_whole("max_bond", max_bond)
        self.truncation_error: float = 0.0
        self.largest_bond: int = 1
        self.name = f"matrix product states with bonds up to {self.max_bond}"

    def __str__(self) -> str:
        return (
            f"{self.name}: largest bond {self.largest_bond}, truncation error"
            f" {self.truncation_error:.3g}"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "MatrixProductEngine":
        return self  # or an estimator's clone would run a copy, and this one would report no error

    def expectation(self, circuit: Circuit, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        return _each_row(lambda values: self._readouts(circuit, values), weights, inputs)

    def jacobian(self, circuit: Circuit, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        return _each_row(
            lambda values: self._slopes(circuit, values, circuit.n_weights), weights, inputs
        )

    def vjp(
        self, circuit: Circuit, weights: FloatArray, inputs: FloatArray, cotangent: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        slopes = _each_row(
            lambda values: self._slopes(circuit, values, len(values)), weights, inputs
        )
        gradients = np.einsum("dbr,dbrv->dbv", cotangent, slopes)
        return gradients[..., : circuit.n_weights].sum(axis=1), gradients[..., circuit.n_weights :]

    def chain(self, circuit: Circuit, values: FloatArray) -> Any:
        """The normalised quimb ``MatrixProductState``.

        ``values`` holds the weights, then the inputs.
        """
        if circuit.amplitude_qubits or circuit.qubits < 2:
            raise InputError(
                "Matrix product states need two or more qubits and no amplitude inputs. Use 'auto'."
            )
        tensors = require("quimb.tensor", "mps")
        unitary = circuit.unitary_gates("run as a matrix product state")
        symbolic = [angle for gate in unitary for angle in gate.angles]
        numbers = angle_values(circuit, symbolic, np.array([values]))[0].tolist()
        value_of = dict(zip(symbolic, numbers, strict=True))
        state = tensors.MPS_computational_state("0" * circuit.qubits, dtype="complex128")
        options = {
            "max_bond": self.max_bond,
            "cutoff": _NEGLIGIBLE_WEIGHT,
            "cutoff_mode": "rsum2",
            "renorm": False,
        }
        kept, bond = 1.0, 1
        for gates in _fans(unitary):
            first = gates[0]
            if len(first.qubits) == 1:
                state.gate_(_matrix(first, value_of), first.qubits[0], contract=True)
                continue
            state.gate_with_submpo_(_operator(tensors, gates, value_of, circuit.qubits), **options)
            norm = abs(state.norm())
            state /= norm
            kept, bond = kept * norm**2, max(bond, state.max_bond())
        with _reports:
            self.truncation_error = max(self.truncation_error, float(1.0 - kept))
            self.largest_bond = max(self.largest_bond, bond)
        return state

    def _readouts(self, circuit: Circuit, values: FloatArray) -> FloatArray:
        state = self.chain(circuit, values)
        return np.array([_measure(state, readout) for readout in circuit.readouts])

    def _slopes(self, circuit: Circuit, values: FloatArray, count: int) -> FloatArray:
        """(readouts, count) derivatives by the first ``count`` values."""
        slopes = np.empty((len(circuit.readouts), count))
        for index, step in enumerate(_STEP * np.eye(count, len(values))):
            slopes[:, index] = self._readouts(circuit, values + step) - self._readouts(
                circuit, values - step
            )
        return slopes / (2 * _STEP)


def _each_row(
    function: Callable[[FloatArray], FloatArray], weights: FloatArray, inputs: FloatArray
) -> FloatArray:
    found = np.array([function(point) for point in points_of(weights, inputs)])
    return found.reshape(len(weights), inputs.shape[1], *found.shape[1:])


def _matrix(gate: Gate, value_of: Mapping[Angle, float]) -> Any:
    return gate.matrix(*(value_of[angle] for angle in gate.angles))


def _fans(gates: Sequence[Gate]) -> Iterator[list[Gate]]:
    """The gates one by one, but a run of RZZ gates with the same lowest qubit as one fan."""
    for hub, run in itertools.groupby(
        gates, lambda gate: min(gate.qubits) if gate.name == "rzz" else None
    ):
        fan = list(run)
        yield from ([gate] for gate in fan) if hub is None else [fan]


def _operator(tensors: Any, gates: list[Gate], value_of: Mapping[Angle, float], qubits: int) -> Any:
    """One gate or one fan, as a matrix product operator.

    A whole fan needs a bond of only 2: it carries the hub's bit, which sets the sign of an RZ on
    each other qubit.
    """
    first = gates[0]
    if first.name != "rzz":
        return tensors.MatrixProductOperator.from_dense(
            _matrix(first, value_of), sites=first.qubits, L=qubits
        )
    hub, ends = min(first.qubits), np.array([max(gate.qubits) for gate in gates])
    turns = np.bincount(ends - hub - 1, [value_of[gate.angles[0]] for gate in gates])
    parity, same = np.array([[1, -1], [-1, 1]]), np.eye(2)
    # Indices are left bond, right bond, output and input; the two ends lack their outer bonds.
    spokes = [
        np.einsum("lr,oi,li->lroi", same, same, np.exp(-0.5j * turn * parity)) for turn in turns
    ]
    arrays = [
        np.einsum("ri,oi->roi", same, same).astype(complex),
        *spokes[:-1],
        spokes[-1].sum(axis=1),
    ]
    return tensors.MatrixProductOperator(arrays, sites=range(hub, hub + len(arrays)), L=qubits)


def _measure(state: Any, readout: Readout) -> float:
    pauli, total = require("quimb", "mps").pauli, 0.0
    for coefficient, string in readout.as_pauli_sum().terms:
        moved = state.copy()
        for qubit, letter in string:
            moved.gate_(pauli(letter), qubit, contract=True)
        total += coefficient * float(np.real(state.H @ moved))
    return total
