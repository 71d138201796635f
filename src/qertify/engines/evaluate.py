"""The questions that engines answer, with their arguments checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import ComplexArray, FloatArray, IntArray, as_floats, check_finite
from qertify.base.checks import check_whole
from qertify.base.limits import check_memory
from qertify.circuits import Circuit
from qertify.circuits.circuit import check_circuit
from qertify.circuits.names import Values, flat_weights
from qertify.engines.engine import Engine
from qertify.engines.exact import ExactEngine
from qertify.engines.lookup import find_engine
from qertify.engines.planner import ASK_FOR_READOUTS
from qertify.errors import InputError


def expectation(
    circuit: Circuit,
    weights: Values = (),
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
) -> FloatArray:
    """The readouts, as (batch, readouts), in NumPy. ``qertify.expectation`` has the arguments."""
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    values = chosen.expectation(circuit, sets, rows)
    return values if has_draws else values[0]


def jacobian(
    circuit: Circuit,
    weights: Values,
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
) -> FloatArray:
    """Each readout's derivative by each weight.

    Args:
        circuit, weights, inputs, engine: As in ``expectation``.

    Returns:
        (batch, readouts, weights), always in NumPy.

    Example:
        >>> import qertify as qt
        >>> qt.jacobian(qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("X0"), [0.0])
        array([[[1.]]])
    """
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    slopes = chosen.jacobian(circuit, sets, rows)
    return slopes if has_draws else slopes[0]


def vjp(
    circuit: Circuit,
    weights: Values,
    inputs: ArrayLike | None,
    cotangent: ArrayLike,
    engine: str | Engine = "auto",
) -> tuple[FloatArray, FloatArray]:
    """The gradients of ``sum(cotangent * expectation(...))``, in one pass forwards and one back.

    Args:
        circuit, weights, inputs, engine: As in ``expectation``.
        cotangent: Shaped like the readouts that ``expectation`` gives.

    Returns:
        The gradient by the weights, (weights,), and by the inputs, (batch, inputs), in NumPy.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Weight("w") + 2 * qt.Input("x"), 0).build("X0")
        >>> qt.vjp(circuit, [0.0], [[0.0]], [[1.0]])
        (array([1.]), array([[2.]]))
    """
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    seeds = as_floats(cotangent, "cotangent")
    shape = len(sets), rows.shape[1], len(circuit.readouts)
    expected = shape if has_draws else shape[1:]
    if seeds.shape != expected:
        raise InputError(
            f"cotangent has shape {seeds.shape}; it must have the readouts' {expected}."
        )
    check_finite(seeds, "cotangent")
    by_weights, by_inputs = chosen.vjp(circuit, sets, rows, seeds.reshape(shape))
    return (by_weights, by_inputs) if has_draws else (by_weights[0], by_inputs[0])


def state(
    circuit: Circuit,
    weights: Values = (),
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
) -> ComplexArray:
    """The amplitudes, as (batch, 2^qubits), in NumPy."""
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    _check_memory(
        len(sets) * rows.shape[1], 16 << circuit.qubits, f"states of {circuit.qubits} qubits"
    )
    found = chosen.state(circuit, sets, rows)
    return found if has_draws else found[0]


def probabilities(
    circuit: Circuit,
    weights: Values = (),
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
) -> FloatArray:
    """Each bit string's probability, as (batch, 2^qubits), in NumPy."""
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    _check_memory(
        len(sets) * rows.shape[1], 8 << circuit.qubits, f"probabilities of {circuit.qubits} qubits"
    )
    found = chosen.probabilities(circuit, sets, rows)
    return found if has_draws else found[0]


def sample(
    circuit: Circuit,
    weights: Values = (),
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
    *,
    shots: int = 1024,
    seed: int | np.random.Generator | None = None,
) -> IntArray:
    """Measure every qubit, many times.

    Args:
        circuit, weights, inputs, engine: As in ``expectation``.
        shots: How many bit strings to draw for each row.
        seed: The same seed gives the same bits.

    Returns:
        (batch, shots, qubits) zeros and ones.

    Example:
        >>> import qertify as qt
        >>> qt.sample(qt.CircuitBuilder(2).x(0).build(), shots=2, seed=0)
        array([[[1, 0],
                [1, 0]]])
    """
    chosen, sets, rows, has_draws = _checked(circuit, weights, inputs, engine)
    shots = check_whole("shots", shots)
    _check_memory(len(sets) * rows.shape[1], 8 * shots * (circuit.qubits + 2), f"{shots:,} shots")
    rng = np.random.default_rng(seed)
    bits = chosen.sample(circuit, sets, rows, shots, rng)
    return bits if has_draws else bits[0]


def check_shapes(
    circuit: Circuit, weights: Sequence[int], inputs: Sequence[int] | None
) -> tuple[bool, bool]:
    """Refuse shapes that do not fit. Returns whether the weights, and the inputs, have draws."""
    n_weights, n_inputs = len(circuit.weight_names), len(circuit.input_names)
    has_draws = len(weights) == 2
    if weights[has_draws:] != (n_weights,):
        raise InputError(
            f"weights has shape {tuple(weights)}, but the circuit has {n_weights} weights. Pass"
            f" ({n_weights},) in the order of circuit.weight_names, or (draws, {n_weights})."
        )
    rows = (1, 0) if inputs is None else inputs
    is_paired = has_draws and len(rows) == 3 and rows[0] in (1, weights[0])
    if rows[1 + is_paired :] != (n_inputs,):
        given = "is missing" if inputs is None else f"has shape {tuple(inputs)}"
        raise InputError(
            f"inputs {given}, but the circuit has {n_inputs} inputs. Pass (batch, {n_inputs})."
        )
    return has_draws, is_paired


def _checked(
    circuit: Circuit, weights: Values, inputs: ArrayLike | None, engine: str | Engine
) -> tuple[Engine, FloatArray, FloatArray, bool]:
    check_circuit(circuit)
    if type(inputs) is not np.ndarray:
        check_inputs_order(circuit, inputs)
    if type(weights) is not np.ndarray and isinstance(weights, Mapping):
        weights = flat_weights(circuit, weights)
    sets = as_floats(weights, "weights")
    rows = np.empty((1, 0)) if inputs is None else as_floats(inputs, "inputs")
    has_draws, is_paired = check_shapes(circuit, sets.shape, None if inputs is None else rows.shape)
    chosen = find_engine(engine)
    if type(chosen) is not ExactEngine:  # the kernel makes this check itself, for less
        check_finite(sets, "weights")
        check_finite(rows, "inputs")
    sets = sets if has_draws else sets[None]
    return chosen, sets, rows if is_paired else rows[None], has_draws


def check_inputs_order(circuit: Circuit, table: Any) -> None:
    """Training takes columns by position, so matching them by name here would silently disagree."""
    if not hasattr(table, "columns"):
        return
    names = circuit.input_names
    if set(table.columns) == set(names) and tuple(table.columns) != names:
        raise InputError(
            "The columns are the circuit's inputs in another order. Pass"
            " table[list(circuit.input_names)]."
        )


def _check_memory(rows: int, row_bytes: int, result: str) -> None:
    remedy = f"Ask for less at a time. {ASK_FOR_READOUTS}"
    check_memory(max(rows, 1) * row_bytes, f"The {result} for {rows:,} row(s)", remedy)
