import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qertify as qt
from qertify.storage.circuit_files import read_circuit
from qertify.storage.circuits import CircuitRecord
from tests.oracle import random_circuit, with_random_noise


@given(st.integers(0, 10**6), st.sampled_from([0, 5]))
def test_any_circuit_survives_json(seed, amplitudes):
    circuit = random_circuit(np.random.default_rng(seed), 4, 30, amplitudes=amplitudes)
    circuit = circuit if amplitudes else with_random_noise(np.random.default_rng(seed), circuit)
    assert (
        CircuitRecord.model_validate_json(CircuitRecord.of(circuit).model_dump_json()).build()
        == circuit
    )


def test_a_saved_circuit_serves_as_a_circuit_file(tmp_path):
    circuit, path = qt.hardware_efficient(2, 1), tmp_path / "circuit.json"
    qt.save(circuit, path)
    assert read_circuit(path, readouts=["Z1"]) == circuit.with_readouts("Z1")
    with pytest.raises(qt.InputError, match="already names its inputs"):
        read_circuit(path, train_angles=True)
