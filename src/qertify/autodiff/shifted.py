"""First derivatives written with the framework's own operations, so that it can differentiate them.

The kernel's gradient is quick, but a black box. Here the same numbers come by parameter shift, from
calls that are differentiable in their turn. That gives forward mode, and derivatives of any order.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qertify.autodiff.frameworks import Array, Framework
from qertify.autodiff.function import CircuitFunction, function_of
from qertify.base.limits import check_memory
from qertify.circuits import Angle, Circuit, Constant, Input, Weight
from qertify.circuits.angles import ZERO, symbols_of
from qertify.circuits.derivatives import derivative
from qertify.engines.slots import slot_names, with_slots


class _Slotted(NamedTuple):
    circuit: Circuit
    """Its weights are the slots, and its only inputs are the amplitude inputs."""
    angles: list[Angle]
    chain: list[tuple[int, int, Angle]]
    """A slot, a column among the weights and then the inputs, and the derivative between them."""


def shifted_jvp(
    framework: Framework,
    function: CircuitFunction,
    weights: Array,
    inputs: Array,
    *tangents: Array,
) -> Array:
    """The change in the values, from that in the weights and, if given, that in the inputs."""
    xp = framework.xp
    slopes = _jacobian(framework, function, weights, inputs, by_inputs=len(tangents) > 1)
    n_weights = weights.shape[1]
    change = xp.einsum("dbcr,dc->dbr", slopes[:, :, :n_weights], tangents[0])
    if len(tangents) > 1:
        change = change + xp.einsum("dbcr,dbc->dbr", slopes[:, :, n_weights:], tangents[1])
    return change


def shifted_vjp(
    framework: Framework,
    function: CircuitFunction,
    by_inputs: bool,
    weights: Array,
    inputs: Array,
    cotangent: Array,
) -> tuple[Array, ...]:
    """What ``function.vjp`` gives."""
    slopes = _jacobian(framework, function, weights, inputs, by_inputs)
    gradient = framework.xp.einsum("dbcr,dbr->dbc", slopes, cotangent)
    n_weights = weights.shape[1]
    by_weights = framework.xp.sum(gradient[:, :, :n_weights], axis=1)
    return (by_weights, gradient[:, :, n_weights:]) if by_inputs else (by_weights,)


def _jacobian(
    framework: Framework, function: CircuitFunction, weights: Array, inputs: Array, by_inputs: bool
) -> Array:
    """(draws, batch, columns, width), where the columns are the weights and perhaps the inputs."""
    xp, circuit = framework.xp, function.circuit
    slotted = _slotted(circuit, function.goal.state)
    plain = function_of(slotted.circuit, function.engine, function.goal)
    (draws, batch, n_inputs), n_weights = inputs.shape, weights.shape[1]
    rows = draws * batch
    every_weights = framework.broadcast(weights[:, None], (draws, batch, n_weights))
    points = xp.concatenate([every_weights, inputs], 2).reshape(rows, n_weights + n_inputs)
    slots = _evaluated(framework, circuit, slotted.angles, points)
    first_start = n_weights + (0 if circuit.amplitude_qubits else circuit.n_inputs)
    start = points[:, first_start:]
    columns = n_weights + n_inputs * by_inputs
    slopes = framework.constant(np.zeros((rows, columns, function.width)), points)

    chain = [link for link in slotted.chain if link[1] < columns]
    if chain:
        moved, reached, factors = zip(*chain, strict=True)
        shifted, places = np.unique(moved, return_inverse=True)
        by_slots = _slot_slopes(framework, plain, slots, start, shifted)[:, places.tolist()]
        by_links = by_slots * _evaluated(framework, circuit, factors, points)[:, :, None]
        into_columns = framework.constant(np.equal.outer(range(columns), reached), points)
        slopes = xp.einsum("ce,ner->ncr", into_columns, by_links)
    if columns > first_start:
        by_start = slopes[:, first_start:] + _start_slopes(framework, plain, slots, start)
        slopes = xp.concatenate([slopes[:, :first_start], by_start], 1)
    return slopes.reshape(draws, batch, columns, function.width)


def _slot_slopes(
    framework: Framework, plain: CircuitFunction, slots: Array, start: Array, shifted: Array
) -> Array:
    """A readout has period 2 pi in a slot, and an amplitude 4 pi."""
    step, scale = (math.pi, 0.25) if plain.goal.state else (math.pi / 2, 0.5)
    rows, count = len(slots), len(shifted)
    _check_size(plain, rows * count, slots, start)
    steps = framework.constant(step * np.equal.outer(shifted, range(slots.shape[1])), slots)
    every_start = framework.broadcast(start[:, None], (rows, count, start.shape[1]))
    every_start = every_start.reshape(rows * count, 1, start.shape[1])

    def at(settings: Array) -> Array:
        values = framework.apply(plain, settings.reshape(rows * count, -1), every_start)
        return values.reshape(rows, count, plain.width)

    return scale * (at(slots[:, None] + steps) - at(slots[:, None] - steps))


def _start_slopes(
    framework: Framework, plain: CircuitFunction, slots: Array, start: Array
) -> Array:
    """Amplitudes are linear in the start and readouts quadratic, so a central difference is exact.

    Where the circuit normalises the start, that is undone first and differentiated by hand.
    """
    xp = framework.xp
    _check_size(plain, len(start) * start.shape[1], slots, start)
    units = framework.constant(np.eye(start.shape[1]), start)
    here = start[:, None]
    if plain.goal.resumed:
        up, down = (framework.apply(plain, slots, here + step) for step in (units, -units))
        return (up - down) / 2
    degree = 1 if plain.goal.state else 2

    def norm(amplitudes: Array) -> Array:
        return xp.sqrt(xp.sum(amplitudes * amplitudes, axis=2))[:, :, None]

    def unnormalised(amplitudes: Array) -> Array:
        return framework.apply(plain, slots, amplitudes) * norm(amplitudes) ** degree

    length = norm(here)
    steps = units * length / 2
    slopes = (unnormalised(here + steps) - unnormalised(here - steps)) / length
    along = degree * unnormalised(here) * start[:, :, None] / length**2
    return (slopes - along) / length**degree


def _evaluated(
    framework: Framework, circuit: Circuit, angles: Sequence[Angle], points: Array
) -> Array:
    """The angles at each point, as (points, angles)."""
    column_of = {name: k for k, name in enumerate(circuit.weight_names + circuit.input_names)}
    calls = [angle for angle in angles if not isinstance(angle, Constant | Weight | Input)]
    named = {symbol.name: points[:, column_of[symbol.name]] for symbol in symbols_of(calls)}
    fixed = [angle.value if isinstance(angle, Constant) else 0.0 for angle in angles]
    # One gather costs a framework far less than a slice for each angle.
    table = [framework.constant(np.tile(fixed, (len(points), 1)), points), points]
    table += [call.evaluate(named, framework.xp)[:, None] for call in calls]
    computed = iter(range(len(angles) + points.shape[1], 2 * len(angles) + points.shape[1]))

    def place(position: int, angle: Angle) -> int:
        if isinstance(angle, Weight | Input):
            return len(angles) + column_of[angle.name]
        return position if isinstance(angle, Constant) else next(computed)

    places = np.array([place(*pair) for pair in enumerate(angles)], np.int64)
    return framework.xp.concatenate(table, 1)[:, places]


@functools.lru_cache(maxsize=32)
def _slotted(source: Circuit, keeps_phase: bool) -> _Slotted:
    gates, angles = with_slots(source.gates)
    names = slot_names(len(angles) + keeps_phase)
    phase: Angle = ZERO
    if keeps_phase:  # as a rotation about the identity
        rewritten = (
            gate for gate in source.unitary_gates("give one state") if symbols_of(gate.angles)
        )
        angles.append(-2 * sum((gate.kind.phase(*gate.angles) for gate in rewritten), source.phase))
        phase = -0.5 * Weight(names[-1])
    amplitudes = [f"amplitude_{k}" for k in range(source.n_inputs) if source.amplitude_qubits]
    circuit = dataclasses.replace(
        source,
        gates=tuple(gates),
        weight_names=names,
        input_names=tuple(amplitudes),
        weight_centres=(),
        phase=phase,
    )
    column_of = {name: k for k, name in enumerate(source.weight_names + source.input_names)}
    chain = [
        (slot, column_of[symbol.name], derivative(angle, symbol))
        for slot, angle in enumerate(angles)
        for symbol in angle.symbols
    ]
    return _Slotted(circuit, angles, chain)


def _check_size(plain: CircuitFunction, runs: int, slots: Array, start: Array) -> None:
    check_memory(
        32 * runs * (slots.shape[1] + start.shape[1] + plain.width),
        f"The {2 * runs:,} shifted circuits behind these forward-mode or second derivatives",
        "Use fewer rows at a time.",
    )
