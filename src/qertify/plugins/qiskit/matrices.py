"""Operations that Qiskit's simulator applies as matrices, as gates that equal those exactly."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate, UnitaryGate
from qiskit.quantum_info import SparsePauliOp, random_statevector, random_unitary

from qertify.base.arrays import ComplexArray
from qertify.errors import InputError, TooLargeError
from qertify.interop.qiskit_gates import hamiltonian_of, terms_commute
from qertify.interop.qiskit_readouts import restricted

MAX_MATRIX_QUBITS = 7
_TOLERANCE = 1e-10


def exact_evolution(operation: Any, time: Any) -> Any:
    """exp(-i time H) for a ``PauliEvolutionGate``, and not its product formula.

    Terms that do not commute are turned into ones that do, by H's eigenvectors. So the time can
    stay a parameter.
    """
    hamiltonian = hamiltonian_of(operation.operator)
    if terms_commute(hamiltonian):
        return PauliEvolutionGate(hamiltonian, time).definition
    support = np.flatnonzero((hamiltonian.paulis.x | hamiltonian.paulis.z).any(axis=0)).tolist()
    _check_width("PauliEvolution of terms that do not commute", len(support))
    energies, eigenvectors = np.linalg.eigh(restricted(hamiltonian, support).to_matrix())
    diagonal = _pauli_terms(np.diag(energies))
    basis = exact_unitary(operation.name, eigenvectors)
    circuit = QuantumCircuit(operation.num_qubits)
    for part in (basis.inverse(), PauliEvolutionGate(diagonal, time).definition, basis):
        circuit.compose(part, support, inplace=True)
    return circuit


def as_pauli_evolution(operation: Any) -> Any:
    """A circuit for a ``HamiltonianGate``, which has no definition while its time is unbound."""
    _check_width(operation.name, operation.num_qubits)
    matrix, time = operation.params
    circuit = QuantumCircuit(operation.num_qubits)
    circuit.append(PauliEvolutionGate(_pauli_terms(matrix), time), circuit.qubits)
    return circuit


def exact_unitary(name: str, matrix: ComplexArray) -> Any:
    """A circuit that equals the matrix.

    Qiskit's synthesis rounds one that is close to a special one. Two generic factors avoid that.
    """
    _check_width(name, len(matrix).bit_length() - 1)
    circuit = UnitaryGate(matrix).definition
    if not _equals(circuit, matrix):
        generic = random_unitary(len(matrix), seed=0).data
        rest = UnitaryGate(matrix @ generic.conj().T).definition
        circuit = UnitaryGate(generic).definition.compose(rest)
        if not _equals(circuit, matrix):
            raise InputError(
                f"Cannot run {name}: Qiskit's gates for its matrix are off by more than"
                f" {_TOLERANCE}. Check that the matrix is unitary to full precision."
            )
    return circuit


def _pauli_terms(hermitian: Any) -> Any:
    terms = SparsePauliOp.from_operator(hermitian, atol=1e-14, rtol=1e-14)
    return SparsePauliOp(terms.paulis, terms.coeffs.real)


def _equals(circuit: Any, matrix: ComplexArray) -> bool:
    state = random_statevector(len(matrix), seed=0)
    # A matrix that was typed with eight digits is no nearer than that to any unitary.
    slack = 10 * np.linalg.norm(matrix @ matrix.conj().T - np.eye(len(matrix)))
    error = np.abs(state.evolve(circuit).data - matrix @ state.data).max()
    return bool(error < _TOLERANCE + min(float(slack), 1e-6))


def _check_width(name: str, qubits: int) -> None:
    if qubits > MAX_MATRIX_QUBITS:
        raise TooLargeError(
            f"Cannot run {name} on {qubits} qubits: a matrix runs on at most {MAX_MATRIX_QUBITS}."
            " Run circuit.decompose(), which holds Qiskit's own gates or product formula for it."
        )
