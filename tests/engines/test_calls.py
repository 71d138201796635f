"""Shapes, draws, threads, the planner's choices, and bad input."""

import functools
import multiprocessing
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qertify as qt
from qertify.base import threads
from qertify.engines.routine import routine_for

CIRCUIT = qt.hardware_efficient(3, 2, "ring", readouts=["Z0", "X1 Y2"])
WEIGHTS, ROWS = np.linspace(-1, 1, 12), np.linspace(-1, 1, 15).reshape(5, 3)


@pytest.mark.parametrize(("draws", "batch"), [(1, 1), (3, 5), (20, 1), (2, 4001), (300, 30)])
@pytest.mark.parametrize("paired", [False, True])
def test_draws_equal_separate_calls(draws, batch, paired):
    rng = np.random.default_rng(0)
    weights, cotangent = rng.normal(size=(draws, 12)), rng.normal(size=(draws, batch, 2))
    rows = rng.normal(size=(draws, batch, 3) if paired else (batch, 3))
    values, slopes = qt.expectation(CIRCUIT, weights, rows), qt.jacobian(CIRCUIT, weights, rows)
    by_weights, by_inputs = qt.vjp(CIRCUIT, weights, rows, cotangent)
    assert_allclose(by_weights, np.einsum("dbr,dbrw->dw", cotangent, slopes), atol=1e-9)
    for draw in {0, draws // 2, draws - 1}:
        last = (rows[draw] if paired else rows)[-1:]
        assert_allclose(values[draw, -1:], qt.expectation(CIRCUIT, weights[draw], last), atol=1e-14)
        assert_allclose(slopes[draw, -1:], qt.jacobian(CIRCUIT, weights[draw], last), atol=1e-14)
        assert_allclose(
            by_inputs[draw, -1:],
            qt.vjp(CIRCUIT, weights[draw], last, cotangent[draw, -1:])[1],
            atol=1e-14,
        )


def test_batches_of_one_and_none_keep_their_axis():
    assert qt.expectation(qt.CircuitBuilder(1).x(0).build()).tolist() == [[-1.0]]
    assert qt.jacobian(CIRCUIT, WEIGHTS, ROWS[:1]).shape == (1, 2, 12)
    assert qt.jacobian(CIRCUIT, WEIGHTS, ROWS[:0]).shape == (0, 2, 12)


def large_gradient(_=None):
    rows = np.random.default_rng(0).normal(size=(20_000, 3))
    return qt.vjp(CIRCUIT, WEIGHTS, rows, rows[:, :2])[0]


def test_threads_and_forks_give_the_same_bits(monkeypatch):
    monkeypatch.setattr(threads, "_configured_threads", lambda: 1)
    alone = large_gradient()
    monkeypatch.setattr(threads, "_configured_threads", lambda: 3)
    with ThreadPoolExecutor(4) as pool:
        assert_array_equal(list(pool.map(large_gradient, range(4))), [alone] * 4)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(large_gradient).get(timeout=60), alone)


def test_memory_does_not_grow_with_batch_times_state():
    circuit, rows = qt.hardware_efficient(8, 3, "ring"), np.zeros((50_000, 8))
    qt.expectation(circuit, np.ones(48), rows[:1], "statevector")
    tracemalloc.start()
    qt.expectation(circuit, np.ones(48), rows, "statevector")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes


def test_planner_expands_shallow_circuits_and_simulates_deep_ones():
    assert qt.plan(qt.hardware_efficient(16, 2, "full")).engine == "pauli"
    assert qt.plan(qt.hardware_efficient(8, 6, "ring")).engine == "statevector"


def test_a_hundred_qubits_run_as_separate_light_cones():
    circuit = qt.hardware_efficient(
        100, 3, "alt", readouts=" + ".join(f"0.01*Z{qubit}" for qubit in range(100))
    )
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(size=600), rng.normal(size=(2, 100))
    assert "light cones run separately" in qt.plan(circuit).reason
    assert_allclose(
        qt.jacobian(circuit, weights, rows),
        qt.jacobian(circuit, weights, rows, "statevector"),
        atol=1e-12,
    )


def test_a_circuit_too_large_is_refused_with_its_memory_and_the_options():
    with pytest.raises(qt.TooLargeError, match=r"spans 40 qubits.*32,800 GiB.*fewer qubits"):
        qt.expectation(qt.hardware_efficient(40, 6, "ring"), np.zeros(480), np.zeros((1, 40)))


def single_gate(angle):
    return qt.CircuitBuilder(1).ry(angle, 0).build()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: qt.expectation(CIRCUIT, WEIGHTS[1:], ROWS), "12 weights"),
        (lambda: qt.expectation(CIRCUIT, WEIGHTS, ROWS[0]), r"Pass \(batch, 3\)"),
        (lambda: qt.expectation(CIRCUIT, WEIGHTS), "inputs is missing"),
        (lambda: qt.expectation(CIRCUIT, [WEIGHTS] * 2, [ROWS] * 3), "inputs has shape"),
        (lambda: qt.expectation(CIRCUIT, [*WEIGHTS[1:], np.nan], ROWS), r"weights\[11\] is nan"),
        (lambda: qt.jacobian(CIRCUIT, WEIGHTS, [[0, np.inf, 0]]), r"inputs\[0, 1\] is inf"),
        (lambda: qt.expectation(CIRCUIT, WEIGHTS, ROWS * 1j), "complex"),
        (lambda: qt.expectation(CIRCUIT, WEIGHTS, ROWS, "gpu"), "engine must be"),
        (lambda: qt.expectation("circuit", WEIGHTS, ROWS), "Expected a qertify Circuit"),
        (lambda: qt.vjp(CIRCUIT, WEIGHTS, ROWS, np.ones(5)), "cotangent has shape"),
        (
            lambda: qt.expectation(single_gate(qt.Input("x").arccos()), [], [[2.0]]),
            "angle is undefined",
        ),
        (lambda: qt.expectation(single_gate(qt.Input("x")), [], [[1e18]]), "beyond"),
        (
            lambda: qt.expectation(qt.CircuitBuilder(1).amplitudes().build(), [], [[1, 0], [0, 0]]),
            "Row 1.*all zero",
        ),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(qt.InputError, match=cause):
        call()


def test_weights_are_matched_by_name_and_reordered_columns_refused():
    angle = qt.Weight("a") * qt.Input("x") + 2 * qt.Weight("b") + 3 * qt.Input("y")
    circuit = qt.CircuitBuilder(1).ry(angle, 0).build()
    rows = pd.DataFrame({"x": [0.7], "y": [0.1]})
    with pytest.raises(qt.InputError, match="another order"):
        qt.expectation(circuit, [0.5, 0.2], rows[["y", "x"]])
    assert qt.expectation(circuit, {"b": 0.2, "a": 0.5}, rows)[0, 0] == pytest.approx(
        np.cos(0.35 + 0.4 + 0.3)
    )
    with pytest.raises(qt.InputError, match="weights are a, b"):
        qt.expectation(circuit, {"a": 0.5}, rows)


@pytest.mark.parametrize("call", [qt.expectation, qt.to_qiskit, qt.to_qasm, qt.to_pennylane])
def test_an_estimator_in_place_of_its_circuit_is_explained(call):
    with pytest.raises(qt.InputError, match=r"model_\.circuit"):
        call(qt.QuantumClassifier(steps=0).fit([[0.0], [1.0]], [0, 1]))


FIRST_USE_IN_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import qertify as qt
from qertify.base import threads
from qertify.engines.routine import routine_for

names = ["QuantumClassifier", "jacobian", "solve", "train_policy"]
names += ["certify", "select", "analyze", "load"]
with ThreadPoolExecutor(len(names)) as pool:
    assert all(map(callable, pool.map(lambda name: getattr(qt, name), names)))
"""


def test_threads_may_be_the_first_to_use_the_library():
    subprocess.run([sys.executable, "-c", FIRST_USE_IN_THREADS], check=True, timeout=120)


def test_a_circuit_too_wide_to_trace_is_refused():
    with pytest.raises(qt.TooLargeError, match="5,000 qubits, past the limit"):
        qt.plan(qt.hardware_efficient(5000, 1, "ring"))


def test_threads_that_share_a_row_give_one_answer_and_refuse_bad_numbers(monkeypatch):
    circuit = qt.hardware_efficient(17, 3, "ring", readouts=["Z0", "X3X9"])
    assert routine_for(circuit, "statevector").lowered.pieces is not None
    rng = np.random.default_rng(0)
    weights, row = rng.normal(size=circuit.n_weights), rng.normal(size=(1, 17))

    def answers(weights=weights):
        gradients = qt.vjp(circuit, weights, row, [[1.0, -2.0]], "statevector")
        return np.hstack([*map(np.ravel, gradients), *qt.expectation(circuit, weights, row)])

    with threads.one_thread():
        alone = answers()
    monkeypatch.setattr(threads, "_configured_threads", lambda: 5)
    monkeypatch.setattr(threads, "_pool", functools.cache(threads._pool.__wrapped__))
    with pytest.raises(qt.InputError, match=r"weights\[0\] is nan"):
        answers(np.full_like(weights, np.nan))
    for _ in range(10):
        assert np.array_equal(answers(), alone)
