import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import qertify as qt
from qertify.noise.adding import find_noise

BELL = qt.CircuitBuilder(2).h(0).cnot(0, 1).build(["X0 X1", "Z0"])


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        (0.03, [0.96 * 0.968, 0]),
        ("0.03, two-qubit=0", [0.96, 0]),
        (" Depolarizing = 3E-2, two qubit=0\n", [0.96, 0]),
        ("None", [1, 0]),
        (qt.Noise(readout=0.1), [0.64, 0]),
        ("amplitude_damping=0.19", [0.9**3, 1 - 0.81**2]),
        ("phase_damping=0.19", [0.9**3, 0]),
    ],
)
def test_a_bell_pair_fades_as_the_formulas_say(noise, expected):
    assert_allclose(qt.expectation(qt.noisy(BELL, noise))[0], expected, atol=1e-14)


def test_noise_reads_back_from_its_own_text():
    noise = qt.Noise(0.01, two_qubit=0, readout=0.02)
    assert qt.noisy(BELL, str(noise)) == qt.noisy(BELL, noise)
    assert qt.noisy(BELL, 0) is qt.noisy(BELL, None) is BELL


@given(st.lists(st.sampled_from(["readout", "two_qubit", *"=,.01e-_ ", "nan"]), max_size=8))
def test_text_sets_only_what_it_names(pieces):
    text = "".join(pieces)
    with contextlib.suppress(qt.InputError):
        noise = find_noise(text) or qt.Noise()
        assert noise.depolarising == (0 if "=" in text.split(",")[0] else float(text.split(",")[0]))


def test_amplitude_inputs_are_loaded_by_gates():
    circuit = qt.CircuitBuilder(2).amplitudes(3).h(1).build(["Z0", "X0 Z1"])
    rows = np.random.default_rng(0).normal(size=(4, 3))
    faint = qt.expectation(qt.noisy(circuit, 1e-12), [], rows)
    assert_allclose(faint, qt.expectation(circuit, [], rows), atol=1e-10)


@pytest.mark.parametrize(
    ("noise", "cause"),
    [
        (1.5, "from 0 to 1"),
        ("0,01", "decimal point"),
        ("readout=0,01", "decimal point"),
        ("0_1", "decimal point"),
        ("0.1,depolarising=0.2", "twice"),
        ("redout=0.1", "'readout'"),
        ([0.1], "list"),
        (True, "bool"),
    ],
)
def test_bad_noise_is_named(noise, cause):
    with pytest.raises(qt.InputError, match=cause):
        qt.noisy(BELL, noise)
