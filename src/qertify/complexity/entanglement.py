"""The Meyer-Wallach measure of how entangled a circuit's final state is."""

import functools

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.circuits.rotations import rotation_form
from qertify.complexity.fisher import as_rows
from qertify.engines import expectation, plan
from qertify.errors import TooLargeError
from qertify.kernels.projected import bloch_circuit

_CYCLES = 1e10  # the planner's cycles include a gradient, so values alone take a third of this
_FEWEST_ROWS = 16
_PLANNING_LIMIT = 500_000  # qubits times gates: each qubit's light cone is found separately


def meyer_wallach(
    circuit: Circuit, weights: ArrayLike, inputs: ArrayLike, engine: str = "auto"
) -> float:
    """How entangled the final state is, from 0 for a product state to 1 for a GHZ state.

    It reads X, Y and Z on every qubit, so gates outside the light cone of the circuit's own
    readouts count too.

    Args:
        circuit: A circuit without noise.
        weights: Its weights.
        inputs: Rows of its inputs.
        engine: The engine that runs it.

    Returns:
        1 less the squared length of the Bloch vector, as a mean over the qubits and the rows.
    """
    circuit.unitary_gates("have an entangling power, which would count noise as entanglement")
    bloch = expectation(bloch_circuit(circuit), weights, as_rows(inputs), engine)
    # A product state gives exactly 0.
    return round(float(1 - 3 * np.vdot(bloch, bloch) / bloch.size), 12) + 0.0


def affordable_meyer_wallach(
    circuit: Circuit, weights: FloatArray, inputs: FloatArray
) -> float | None:
    """Meyer-Wallach over as many evenly spaced inputs as take about a second.

    None if that is too few, or the circuit is noisy: the measure is one of pure states.
    """
    if circuit.is_noisy:
        return None
    engine, affordable = _engine_and_rows(circuit)
    rows = min(len(inputs), affordable)
    if rows < min(len(inputs), _FEWEST_ROWS):
        return None
    return meyer_wallach(circuit, weights, inputs[np.arange(rows) * len(inputs) // rows], engine)


@functools.lru_cache(maxsize=256)
def _engine_and_rows(circuit: Circuit) -> tuple[str, int]:
    """A deep Pauli expansion takes longer to list than these few rows take to simulate."""
    is_product = all(
        (pauli.x | pauli.z).bit_count() == 1 for pauli, *_ in rotation_form(circuit).rotations
    )
    engine = "pauli" if is_product and not circuit.amplitude_qubits else "statevector"
    if circuit.qubits * len(circuit.gates) > _PLANNING_LIMIT:
        return engine, 0
    try:
        return engine, int(_CYCLES / plan(bloch_circuit(circuit), engine).cycles)
    except TooLargeError:
        return engine, 0
