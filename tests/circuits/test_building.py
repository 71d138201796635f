import pickle

import numpy as np
import pennylane as qml
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qertify as qt
from qertify.circuits import entangler_pairs, parse_readout


def test_entanglers_are_the_papers():
    assert entangler_pairs("none", 4) == []
    assert entangler_pairs("linear", 4) == [(0, 1), (1, 2), (2, 3)]
    assert entangler_pairs("ring", 4) == [(0, 1), (1, 2), (2, 3), (3, 0)]
    assert entangler_pairs("alt", 5) == [(0, 1), (2, 3), (1, 2), (3, 4)]
    assert entangler_pairs("full", 3) == [(0, 1), (0, 2), (1, 2)]


def test_strongly_entangling_is_pennylanes_template():
    rng = np.random.default_rng(0)
    weights, row = rng.normal(size=(4, 4, 3)), rng.normal(size=4)

    @qml.qnode(qml.device("default.qubit"))
    def template():
        qml.AngleEmbedding(row, range(4), rotation="Y")
        qml.StronglyEntanglingLayers(weights, range(4))
        return qml.expval(qml.Z(0))

    assert qt.expectation(qt.strongly_entangling(4, 4), weights.ravel(), [row])[
        0, 0
    ] == pytest.approx(template())


def test_efficient_su2_is_qiskits():
    from qiskit.circuit.library import efficient_su2
    from qiskit.quantum_info import SparsePauliOp, Statevector

    weights = np.random.default_rng(0).normal(size=(3, 3, 2))
    state = Statevector(
        efficient_su2(3, entanglement="linear", reps=2).assign_parameters(
            weights.transpose(0, 2, 1).ravel()
        )
    )
    ours = qt.expectation(qt.efficient_su2(3, 2, readouts="X2"), weights.ravel(), np.zeros((1, 3)))
    assert ours[0, 0] == pytest.approx(state.expectation_value(SparsePauliOp("XII")).real)


def test_reuploading_scales_start_at_one():
    circuit = qt.reuploading(2, 2, inputs=3)
    centres = dict(zip(circuit.weight_names, circuit.weight_centres, strict=True))
    assert circuit.n_inputs == 3
    assert all(centre == name.startswith("scale") for name, centre in centres.items())


def test_equal_circuits_hash_alike_after_pickling():
    circuit = qt.reuploading(3, 2)
    assert {circuit: 1}[pickle.loads(pickle.dumps(circuit))] == 1


@pytest.mark.parametrize("text", ["Z0", "0.5*X1 Z2", "-Y0 + 2*Z1 Z3 - 1.5"])
def test_readout_text_round_trips(text):
    assert str(parse_readout(text)) == text


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: qt.hardware_efficient(4, 2, "star"), "entangler must be"),
        (lambda: qt.hardware_efficient(0, 2), "qubits must be"),
        (lambda: qt.hardware_efficient(10**4, 10**4), "past the limit"),
        (lambda: qt.hardware_efficient(2, 1, readouts="Z2"), "0 to 1"),
        (lambda: qt.hardware_efficient(2, 1, readouts="ZZ"), "Cannot read the readout"),
        (lambda: qt.CircuitBuilder(2).cnot(0, 0), "must all differ"),
        (lambda: qt.CircuitBuilder(2).rx(0, 0.5), "angles first"),
        (lambda: qt.CircuitBuilder(2).rx(np.nan, 0), "finite"),
        (lambda: qt.CircuitBuilder(2).amplitudes(5).build(), "1 to 4 amplitudes"),
    ],
)
def test_mistakes_are_named(make, cause):
    with pytest.raises(qt.InputError, match=cause):
        make()


def test_an_unnamed_weight_or_input_is_never_one_that_exists():
    builder = qt.CircuitBuilder(1)
    symbols = [builder.weight("w1"), builder.weight(), builder.input("x1"), *builder.inputs(2)]
    circuit = builder.ry(sum(symbols), 0).build()
    assert (circuit.n_weights, circuit.n_inputs) == (2, 3)
    assert qt.expectation(circuit, [1, 2], [[4, 8, 16]]).item() == pytest.approx(np.cos(31))


def test_an_array_of_weights_takes_its_values_as_an_array():
    builder = qt.CircuitBuilder(2)
    for layer in builder.weights(3, 2):
        builder.ry(layer[0], 0).ry(layer[1], 1)
    values = np.arange(6).reshape(3, 2) / 10
    found = qt.expectation(builder.build(["Z0", "Z1"]), {"w": values})
    assert found[0] == pytest.approx(np.cos(values.sum(axis=0)))
    with pytest.raises(qt.InputError, match="another name"):
        builder.weights(3, 2)


def test_terms_joined_with_plus_may_be_negative():
    assert parse_readout("-1*Z0 + -0.5*X0 - -2*Y1") == parse_readout("-Z0 - 0.5 X0 + 2 Y1")


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"XYZIe0129+-*@. ", "1e999", "9" * 5000])).map("".join))
def test_any_text_is_refused_or_is_a_readout_that_reads_back(text):
    try:
        readout = parse_readout(text)
    except qt.InputError:
        return
    again = parse_readout(str(readout))
    assert [string for _, string in again.terms] == [string for _, string in readout.terms]
    assert [c for c, _ in again.terms] == pytest.approx([c for c, _ in readout.terms], rel=1e-5)


def test_deep_and_shared_expressions_are_compared_quickly():
    def nested(leaf):
        angle = sum([qt.Weight("w")] * 5000, leaf)
        for _ in range(200):
            angle = angle + angle
        return angle

    outcomes = [nested(qt.Input("x")) == nested(qt.Input(name)) for name in "xy"]
    assert outcomes == [True, False]
