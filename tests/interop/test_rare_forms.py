"""Less usual ways to write a circuit, each against its own framework or a closed form."""

import functools

import jax
import numpy as np
import pennylane as qml
import pytest
import torch
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.circuit import AnnotatedOperation, Parameter, PowerModifier
from qiskit.circuit.classical import expr
from qiskit.circuit.library import UGate
from qiskit.quantum_info import Operator, Statevector, random_hermitian
from qiskit_machine_learning.circuit.library import raw_feature_vector

import qertify as qt
from qertify.errors import InputError

WEIGHTS = np.array([0.3, -0.8])


class OnlyAMatrix(qml.operation.Operation):
    @staticmethod
    def compute_matrix():
        return np.array([[0.6, 0.8j], [0.8j, 0.6]])


BLOCKS = {
    "only a matrix": lambda w: OnlyAMatrix(wires=0),
    "fixed exponential": lambda w: qml.evolve(qml.X(0) + 0.5 * qml.Z(0) @ qml.Y(1), 0.4),
    "negated exponent": lambda w: qml.exp(qml.X(0), -(1j * w[0])),
    "number times array": lambda w: qml.AngleEmbedding(w[0] * np.array([1.0, 2.0]), [0, 1]),
    "number less array": lambda w: qml.AngleEmbedding(w[0] - w * w, [0, 1]),
    "partial": functools.partial(lambda scale, w: qml.RY(scale * jax.numpy.sin(w[0]), 0), 2.0),
}


@pytest.mark.usefixtures("jax_in_float64")
@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_agrees_with_pennylane(name):
    block = BLOCKS[name]

    @qml.qnode(qml.device("default.qubit", wires=2))
    def qnode(w):
        qml.Rot(w[1], 0.7, 0.2, 0)
        block(w)
        return {"z": qml.expval(qml.Z(0)), "yz": qml.expval(qml.Y(0) @ qml.Z(1))}

    circuit = qt.from_pennylane(qnode, {"w": WEIGHTS})
    assert_allclose(qt.expectation(circuit, WEIGHTS)[0], list(qnode(WEIGHTS).values()), atol=1e-9)


def test_a_jitted_qnode_and_torchs_dim_are_followed():
    @qml.qnode(qml.device("default.qubit", wires=1))
    def qnode(w):
        qml.RY(torch.sum(w, dim=0), 0)
        return qml.expval(qml.Z(0))

    circuit = qt.from_pennylane(jax.jit(qnode), {"w": WEIGHTS})
    assert qt.expectation(circuit, WEIGHTS).item() == pytest.approx(np.cos(WEIGHTS.sum()))


def test_a_trained_observable_is_refused():
    with pytest.raises(InputError, match="observable that depends on weights"):
        qt.from_pennylane(lambda w: qml.expval(w * qml.Z(0)), {"w": 0.5})


def test_amplitude_inputs_are_exported():
    source = raw_feature_vector(4)
    source.ry(0.4, 0)
    circuit = qt.from_qiskit(source, inputs="x", readouts=["Z0", "X1"])
    row = np.array([1.0, -2.0, 0.5, 3.0])
    state = Statevector(row / np.linalg.norm(row)).evolve(UGate(0.4, 0, 0), [0])
    expected = [state.expectation_value(Operator.from_label(label)) for label in ("IZ", "XI")]
    assert_allclose(qt.to_pennylane(circuit)((), row), expected, atol=1e-9)
    assert Statevector(qt.to_qiskit(circuit, inputs=row)) == state
    for export in (qt.to_qiskit, qt.to_qasm):
        with pytest.raises(InputError, match="all zero"):
            export(circuit, inputs=0 * row)


def test_a_box_and_a_matrix_readout_agree_with_qiskit():
    source = QuantumCircuit(2)
    with source.box():
        source.u(0.3, 0.5, 0.7, 1)
        source.cx(1, 0)
    matrix = random_hermitian(4, seed=0)
    state = Statevector(source.data[0].operation.body)
    circuit = qt.from_qiskit(source, readouts=matrix)
    assert qt.expectation(circuit).item() == pytest.approx(state.expectation_value(matrix).real)


def test_only_the_numbers_among_a_gates_angles_become_weights():
    source = QuantumCircuit(1)
    source.u(Parameter("a"), 0.5, 0.25, 0)
    circuit = qt.from_qiskit(source, train_angles=True)
    assert circuit.weight_names == ("a", "angle[0]", "angle[1]")
    assert circuit.weight_centres == (0.0, 0.5, 0.25)


def test_roots_of_trained_gates_and_classical_expressions_are_refused():
    root = QuantumCircuit(1)
    root.append(AnnotatedOperation(UGate(Parameter("a"), 1, 2), PowerModifier(0.5)), [0])
    with pytest.raises(InputError, match="fractional power of gates with weights"):
        qt.from_qiskit(root)
    tested = QuantumCircuit(1, 1)
    tested.measure(0, 0)
    with tested.if_test(expr.logic_not(tested.clbits[0])):
        tested.x(0)
    with pytest.raises(InputError, match="classical expression"):
        qt.from_qiskit(tested)


def test_an_import_that_no_point_could_check_warns():
    source = QuantumCircuit(1)
    source.ry((Parameter("a") - 1000).log(), 0)
    with pytest.warns(UserWarning, match="unchecked"):
        qt.from_qiskit(source)


def test_a_library_gate_is_trained_by_its_own_angles():
    program = "OPENQASM 3.0; qubit[2] q; h q[0]; Rxxyyzz(0.1, 0.2, 0.3) q[0], q[1];"
    circuit = qt.from_qasm(program, train_angles=True)
    assert circuit.weight_centres == (0.1, 0.2, 0.3)
    expected = QuantumCircuit(2)
    expected.h(0)
    for turn, angle in ((expected.rxx, 0.4), (expected.ryy, 0.5), (expected.rzz, 0.6)):
        turn(angle, 0, 1)
    assert Operator(qt.to_qiskit(circuit, [0.4, 0.5, 0.6])) == Operator(expected)
