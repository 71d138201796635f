import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from tests.oracle import matrix_values, random_circuit, with_random_noise


@given(st.integers(0, 10**6), st.sampled_from([3, 20, 256]))
def test_the_error_is_within_its_bound_and_none_if_nothing_is_dropped(seed, kept):
    rng = np.random.default_rng(seed)
    circuit = with_random_noise(rng, random_circuit(rng, 4, 20), 0.2)
    weights, row, engine = rng.normal(size=5), rng.normal(size=3), qt.TruncatedPaulis(kept)
    error = qt.expectation(circuit, weights, [row], engine)[0] - matrix_values(
        circuit, weights, row
    )
    assert abs(error).max() <= engine.error_bound + 1e-12
    assert kept < 256 or engine.error_bound == 0


def test_a_wide_noisy_circuit_is_close_to_the_exact_one():
    circuit = qt.noisy(qt.hardware_efficient(80, 3, "alt", readouts="Z63"), 0.05)
    rng = np.random.default_rng(0)
    weights, rows = rng.normal(0, 0.3, 480), rng.normal(0, 0.1, (1, 80))
    engine = qt.TruncatedPaulis(2000)
    exact = qt.expectation(circuit, weights, rows)
    error = abs(qt.expectation(circuit, weights, rows, engine) - exact).item()
    assert 0 < error < min(engine.error_bound, 5 * engine.error_estimate)
    assert engine.error_estimate < abs(exact.item()) / 10


def test_the_error_of_a_cloned_estimators_runs_is_reported_on_the_users_engine():
    X, y = qt.load_dataset("iris")
    engine = qt.TruncatedPaulis(2)
    estimator = qt.QuantumClassifier(qubits=2, layers=2, steps=5, engine=engine, backend_steps=0)
    model = qt.certify(estimator, X[::5], y[::5]).model.model_
    reported, row = engine.error_bound, np.ones((1, model.circuit.n_inputs))
    assert reported > 0
    assert abs(model.readouts(row) - model.simulated().readouts(row)).max() <= engine.error_bound


def test_terms_of_equal_size_are_cut_to_the_number_asked_for():
    circuit = qt.CircuitBuilder(5).build("Z0 + Z1 + Z2 + Z3 + Z4 - 0.5*Z4 + 0.5*Z4")
    circuit = qt.noisy(qt.CircuitBuilder(5).z(0).build().compose(circuit), 0.3)
    engine = qt.TruncatedPaulis(2)
    assert qt.expectation(circuit, engine=engine).item() == pytest.approx(2)
    assert engine.error_bound == pytest.approx(2.6)


def test_a_long_run_in_several_calls_of_the_kernel_gives_the_same(monkeypatch):
    circuit = qt.noisy(qt.hardware_efficient(5, 3, "ring"), qt.Noise(0.02, amplitude_damping=0.1))
    arguments = circuit, np.linspace(0, 3, 30), np.eye(5)
    whole = qt.expectation(*arguments, first := qt.TruncatedPaulis(50))
    monkeypatch.setattr("qertify.engines.truncated._TERMS_AT_ONCE", 120)
    assert (qt.expectation(*arguments, second := qt.TruncatedPaulis(50)) == whole).all()
    assert second.error_bound == pytest.approx(first.error_bound)
