"""The public calls that give back the kind of array that they are given."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

import qertify.engines as engines
from qertify.autodiff.frameworks import NUMPY, Array, Framework, framework_of
from qertify.autodiff.function import function_of
from qertify.circuits import Circuit
from qertify.circuits.circuit import check_circuit
from qertify.circuits.names import flat_weights
from qertify.engines import Engine
from qertify.engines.evaluate import check_inputs_order, check_shapes
from qertify.engines.parities import from_parities, with_parities
from qertify.engines.plans import Goal
from qertify.engines.routine import READOUTS, STATE
from qertify.errors import InputError


def expectation(
    circuit: Circuit, weights: Any = (), inputs: Any = None, engine: str | Engine = "auto"
) -> Array:
    """The value of each readout, for each row of inputs.

    Given Torch, JAX or autograd arrays, it returns their kind and dtype, and is differentiable in
    the weights and in the inputs, to any order.

    Args:
        circuit: The circuit, with its readouts.
        weights: In the order of ``circuit.weight_names``, or a dict by name. With the shape (draws,
            weights), the result gets a draws axis first.
        inputs: (batch, inputs) in the order of ``circuit.input_names``, or left out for a batch of
            one. Beside draws of weights it may be (draws, batch, inputs).
        engine: ``"auto"``, ``"statevector"``, ``"pauli"``, or an ``Engine`` such as a backend.

    Returns:
        (batch, readouts).

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Weight("w") * qt.Input("x"), 0).build("Z0")
        >>> qt.expectation(circuit, [2.0], [[0.0], [0.5]]).round(4)
        array([[1.    ],
               [0.5403]])
    """
    is_plain = type(weights) is np.ndarray and type(inputs) is np.ndarray
    framework = NUMPY if is_plain else framework_of(weights, inputs)
    if framework is NUMPY:
        return engines.expectation(circuit, weights, inputs, engine)
    return _traced(framework, circuit, weights, inputs, engine, READOUTS)


def state(
    circuit: Circuit, weights: Any = (), inputs: Any = None, engine: str | Engine = "auto"
) -> Array:
    """The state vector, global phase included. The readouts play no part.

    Args:
        circuit: The circuit.
        weights: As in ``expectation``, and differentiable as there.
        inputs: As in ``expectation``, and differentiable as there.
        engine: As in ``expectation``.

    Returns:
        (batch, 2^qubits) amplitudes. Qubit 0 is the top bit of an index.

    Example:
        >>> import qertify as qt
        >>> qt.state(qt.CircuitBuilder(2).x(0).build()).round(9).real
        array([[0., 0., 1., 0.]])
    """
    framework = framework_of(weights, inputs)
    if framework is NUMPY:
        return engines.state(circuit, weights, inputs, engine)
    return framework.as_complex(_traced(framework, circuit, weights, inputs, engine, STATE))


def probabilities(
    circuit: Circuit, weights: Any = (), inputs: Any = None, engine: str | Engine = "auto"
) -> Array:
    """The probability of each bit string when every qubit is measured.

    Args:
        circuit: The circuit.
        weights: As in ``expectation``, and differentiable as there.
        inputs: As in ``expectation``, and differentiable as there.
        engine: As in ``expectation``.

    Returns:
        (batch, 2^qubits). Qubit 0 is the top bit of an index.

    Example:
        >>> import qertify as qt
        >>> qt.probabilities(qt.CircuitBuilder(2).h(0).cnot(0, 1).build()).round(9)
        array([[0.5, 0. , 0. , 0.5]])
    """
    framework = framework_of(weights, inputs)
    if framework is NUMPY:
        return engines.probabilities(circuit, weights, inputs, engine)
    check_circuit(circuit)
    if circuit.is_noisy:
        parities = _traced(framework, with_parities(circuit), weights, inputs, engine, READOUTS)
        return from_parities(parities, framework.xp)
    pairs = _traced(framework, circuit, weights, inputs, engine, STATE)
    squares = pairs * pairs
    return squares[..., ::2] + squares[..., 1::2]


def _traced(
    framework: Framework,
    circuit: Circuit,
    weights: Any,
    inputs: Any,
    engine: str | Engine,
    goal: Goal,
) -> Array:
    check_circuit(circuit)
    check_inputs_order(circuit, inputs)
    function = function_of(circuit, engines.find_engine(engine), goal)
    weights, inputs = framework.unpacked(weights), framework.unpacked(inputs)
    if isinstance(weights, Mapping):
        weights = _by_name(framework, circuit, weights)
    rows = np.empty((1, 0)) if inputs is None else _stacked(framework, inputs)
    sets, rows = framework.real_arrays([_stacked(framework, weights), rows])
    has_draws, is_paired = check_shapes(circuit, sets.shape, None if inputs is None else rows.shape)
    if not has_draws:
        return framework.apply(function, sets[None], rows[None])[0]
    rows = rows if is_paired else rows[None]
    return framework.apply(function, sets, framework.broadcast(rows, (len(sets), *rows.shape[1:])))


def _stacked(framework: Framework, value: Any) -> Any:
    """One array from nested lists, keeping the gradients of the arrays in them."""
    if not isinstance(value, list | tuple) or framework_of(value) is NUMPY:
        return value
    parts = framework.real_arrays([_stacked(framework, part) for part in value])
    if len({tuple(part.shape) for part in parts}) > 1:
        raise InputError("Weights and inputs must be rectangular, but these lists are ragged.")
    return framework.xp.stack(parts)


def _by_name(framework: Framework, circuit: Circuit, weights: Mapping[str, Any]) -> Any:
    """Number every entry, and let ``flat_weights`` say in which order the numbers go."""
    if framework_of(weights) is NUMPY:
        return flat_weights(circuit, weights)
    arrays = framework.real_arrays(list(_leaves(weights)))
    ends = np.cumsum([np.prod(array.shape, dtype=int) for array in arrays])
    numbers = np.split(np.arange(ends[-1]), ends[:-1])
    numbered = (part.reshape(array.shape) for part, array in zip(numbers, arrays, strict=True))
    order = flat_weights(circuit, _refilled(weights, numbered)).astype(np.int64)
    return framework.xp.concatenate([framework.xp.ravel(array) for array in arrays])[order]


def _leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, list | tuple | Mapping):
        for branch in tree.values() if isinstance(tree, Mapping) else tree:
            yield from _leaves(branch)
    else:
        yield tree


def _refilled(tree: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(tree, Mapping):
        return {key: _refilled(branch, leaves) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return [_refilled(branch, leaves) for branch in tree]
    return next(leaves)
