"""Qiskit's own answers, against which an import is checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qertify.base.imports import require
from qertify.circuits import Probability
from qertify.interop.checking import State
from qertify.interop.qiskit_channels import is_noise, superoperator_of
from qertify.interop.qiskit_readouts import restricted
from qertify.interop.qiskit_steps import Step, is_amplitude_inputs

_Branch = tuple[Any, dict[int, int]]
"""An unnormalised state, and the outcome in each classical bit that led to it."""


def bound(operation: Any, values: Mapping[str, float]) -> Any:
    """The operation, with numbers for its parameters."""
    if not any(getattr(value, "parameters", None) for value in operation.params):
        return operation
    alone = require("qiskit", "qiskit").QuantumCircuit(operation.num_qubits)
    alone.append(operation, alone.qubits)
    alone.assign_parameters({one: values[one.name] for one in alone.parameters}, inplace=True)
    numeric = alone.data[0].operation
    if not is_amplitude_inputs(operation):
        return numeric
    library = require("qiskit.circuit.library", "qiskit")
    return library.StatePreparation([complex(one) for one in numeric.params], normalize=True)


def evolve(operation: Any, state: State) -> Any:
    """Apply an operation to a state whose most significant qubit is the operation's first."""
    info = require("qiskit.quantum_info", "qiskit")
    if operation.num_qubits > 3:
        backwards = list(reversed(range(operation.num_qubits)))
        return info.Statevector(state).evolve(operation, backwards).data
    shape = (2,) * operation.num_qubits
    product = info.Operator(operation).data @ state.reshape(shape).T.ravel()
    return product.reshape(shape).T


def simulate(steps: Sequence[Step], qubits: Sequence[int], readouts: Sequence[Any]) -> list[float]:
    """Follow every outcome of the measurements and resets with an unnormalised state.

    Only ``qubits`` are simulated. A readout is a ``Probability`` or a ``SparsePauliOp``.
    """
    info = require("qiskit.quantum_info", "qiskit")
    place = {qubit: position for position, qubit in enumerate(qubits)}
    is_noisy = any(is_noise(step.operation) for step in steps)
    kind = info.DensityMatrix if is_noisy else info.Statevector
    branches: list[_Branch] = [(kind.from_int(0, (2,) * len(qubits)), {})]
    for step in steps:
        placed = [place[qubit] for qubit in step.qubits]
        if placed:
            branches = [after for one in branches for after in _outcomes(step, placed, *one)]
    values = np.zeros(len(readouts))
    for state, _ in branches:
        chance = state.trace().real
        normalised = state / (chance if is_noisy else np.sqrt(chance))
        values += [chance * _measure(normalised, readout, qubits) for readout in readouts]
    return list(values)


def _outcomes(step: Step, qubits: list[int], state: Any, bits: dict[int, int]) -> list[_Branch]:
    name = step.operation.name
    if is_noise(step.operation):
        return [(state.evolve(superoperator_of(step.operation), qubits), bits)]
    if name not in ("measure", "reset"):
        acts = all(condition.holds(bits) for condition in step.conditions)
        return [(state.evolve(step.operation, qubits) if acts else state, bits)]
    branches = []
    for outcome in (0, 1):
        jump = np.zeros((2, 2))
        jump[outcome if name == "measure" else 0, outcome] = 1
        after = state.evolve(jump, qubits)
        if np.linalg.norm(after.data) > 1e-12:
            branches.append((after, bits | dict.fromkeys(step.clbits, outcome)))
    return branches


def _measure(state: Any, readout: Any, qubits: Sequence[int]) -> float:
    if isinstance(readout, Probability):
        backwards = [qubits.index(qubit) for qubit in reversed(readout.qubits)]
        return float(state.probabilities(backwards)[list(readout.outcomes)].sum())
    return float(state.expectation_value(restricted(readout, qubits)).real)
