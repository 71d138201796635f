"""The default circuit: its shape for a table, and where and how its weights are trained.

Every angle is a trained sum of all the features, so no feature is tied to a qubit. The numbers
here were chosen on generated and development tables, and on none of the held-out ones of
``benchmarks.accuracy``.
"""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.circuits import Circuit, parse_readouts, reuploading
from qertify.circuits.library import projecting
from qertify.models import CircuitModel
from qertify.models.heads import BIAS
from qertify.supervised.row_weights import Examples, effective_rows, moments
from qertify.training import Schedule

MAX_INPUTS = 256
BATCH_ROWS = 64
SPARSE = "sparse"
Penalty = float | str
"""A multiple of the usual penalty on the weights, or ``SPARSE``."""

_FEW_INPUTS = 12
_FEWEST_COMPONENTS = 64
_DEEP_ROWS, _DEEP_INPUTS = 2000, 64
_USUAL_SPREAD = 0.3
"""Of the estimator. At this, the angles start with a standard deviation of one radian."""
_OWN_SLOPES, _OWN_DECAY = (1.1, 2.7), 0.55
_SAMPLED_ROWS = 20_000
_RADIAL_DEVIATION = 0.5
"""The squared length is trained as if it were a feature with this standard deviation."""


def input_count(features: int, rows: float) -> int:
    """Too many features are reduced, and there are no more principal components than rows."""
    if features <= MAX_INPUTS:
        return features
    return int(np.clip(round(rows), _FEWEST_COMPONENTS, MAX_INPUTS))


def default_circuit(inputs: int, outputs: int, rows: float, entangler: str) -> Circuit:
    """Large groups multiply many angles, which pays with few features or with many rows."""
    if rows >= _DEEP_ROWS and inputs <= _DEEP_INPUTS:
        return projecting(inputs, qubits=8, layers=2, entangler=entangler, group=4)
    if inputs <= _FEW_INPUTS:
        return projecting(inputs, qubits=8, layers=1, entangler=entangler, group=4)
    qubits = 8 if outputs > 1 else 6
    return projecting(inputs, qubits=qubits, layers=1, entangler=entangler, group=2)


@functools.lru_cache(maxsize=32)  # every fold of a table asks for the same one
def compact_circuit(inputs: int, qubits: int, layers: int, entangler: str) -> Circuit:
    """Each feature turns one qubit, so there are fewer weights, and few qubits will do."""
    readouts = [f"{letter}{qubit}" for letter in "ZXY" for qubit in range(qubits)]
    return reuploading(qubits, layers, entangler, inputs=inputs, readouts=readouts)


def with_enough_readouts(circuit: Circuit, count: int) -> Circuit:
    """Add Z, then X, then Y on the first qubits, while there are fewer than ``count`` readouts."""
    readouts = dict.fromkeys(circuit.readouts)
    for letter in "ZXY":
        if len(readouts) < count:
            qubits = range(min(circuit.qubits, count + 1))
            readouts |= dict.fromkeys(parse_readouts(f"{letter}{qubit}" for qubit in qubits))
    return circuit if len(circuit.readouts) >= count else circuit.with_readouts(readouts)


def schedule(rows: float) -> Schedule:
    """Small batches, whose noise helps a start out of a poor minimum. Their steps are annealed."""
    steps = int(np.clip(rows / 2, 600, 2400))
    batch_size = BATCH_ROWS if rows < 8000 else 2 * BATCH_ROWS
    return Schedule(steps=steps, learning_rate=0.12, batch_size=batch_size)


class Recipe(NamedTuple):
    """An untrained model, and a schedule with a rate and penalties for each of its parameters."""

    start: CircuitModel
    schedule: Schedule


class _Strengths(NamedTuple):
    """Penalties on the sum of the rows' losses."""

    decay: float
    l1: float
    head_decay: float


class Recipes:
    """Ways to train a ``projecting`` circuit on these examples, one for each penalty.

    Their inputs must come in order of relevance.
    """

    def __init__(self, blank: CircuitModel, examples: Examples, spread: float) -> None:
        self._blank, self._spread = blank, spread
        self.n_parameters = blank.n_parameters
        self._inputs = blank.circuit.n_inputs
        self._angles = blank.circuit.n_weights // (self._inputs + 2)
        self._rows = effective_rows(examples.weights)
        examples = _sample(examples)
        _, deviations = moments(examples.inputs, examples.weights)
        self._variance = max(float(deviations @ deviations), 0.01)
        self._centre, deviation = moments((examples.inputs**2).sum(axis=1), examples.weights)
        self._radial_unit = _RADIAL_DEVIATION / (float(deviation) + 0.1)

    def recipe(self, penalty: Penalty, schedule: Schedule, rng: np.random.Generator) -> Recipe:
        """``schedule`` has one rate, which is that of the offsets and the head."""
        # An angle's slopes are those of the inputs, then that of the squared length. The more the
        # inputs vary in all, the smaller they start and the more they are penalised.
        shape = self._angles, self._inputs + 1
        decay, l1, head_decay = self._strengths(penalty)
        decays = np.full(shape, decay * self._variance**0.75)
        l1s = np.full(shape, l1 * self._variance**0.375)
        slopes = rng.normal(0, self._spread / _USUAL_SPREAD / self._variance**0.5, shape)
        if penalty == SPARSE and self._inputs <= _FEW_INPUTS:
            own = self._own_features(rng)
            slopes *= 0.2
            slopes[own] = rng.uniform(*_OWN_SLOPES, len(own[0]))
            decays[own], l1s[own] = _OWN_DECAY, 0.0
        units = np.r_[np.ones(self._inputs), self._radial_unit]
        offsets = rng.uniform(-np.pi, np.pi, self._angles)
        mixing = rng.normal(0, 0.1, len(self._blank.wiring))
        start = self._joined(slopes * units, offsets, mixing, centre=float(self._centre))
        # Adam moves all weights alike, so an angle with many features would move too far.
        pace = np.broadcast_to(units * min(1.0, self._variance**-0.5), shape)
        head_decays = head_decay * (self._blank.wiring[:, 1] != BIAS)
        return Recipe(
            dataclasses.replace(self._blank, parameters=start, initial_parameters=start),
            dataclasses.replace(
                schedule,
                learning_rate=self._joined(pace, 1.0, 1.0) * np.asarray(schedule.learning_rate),
                weight_decay=self._joined(decays / units**2, 0.0, head_decays) / self._rows,
                l1=self._joined(l1s / units, 0.0, 0.0) / self._rows,
            ),
        )

    def _strengths(self, penalty: Penalty) -> _Strengths:
        if not isinstance(penalty, str):
            return _Strengths(2.5 * penalty, 0.2 * penalty**0.5, 0.3 * penalty**0.75)
        if self._inputs <= _FEW_INPUTS:
            return _Strengths(1.0, 3.0, 0.1)
        return _Strengths(1.0, 2.0, 0.5)

    def _own_features(self, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """Each RY with one of the most relevant features, as in an ordinary angle encoding."""
        qubits = self._blank.circuit.qubits
        rounds = [rng.permutation(min(self._inputs, qubits)) for _ in range(qubits)]
        turns = np.arange(0, self._angles, 2)
        return turns, np.concatenate(rounds)[turns // 2 % qubits]

    def _joined(
        self,
        slopes: FloatArray,
        offsets: FloatArray | float,
        head: FloatArray | float,
        centre: float = 0.0,
    ) -> FloatArray:
        """One number for each parameter, in the model's order."""
        angles = np.column_stack([slopes, np.broadcast_to(offsets, self._angles)])
        mixing = np.broadcast_to(head, len(self._blank.wiring))
        return np.concatenate([[centre], angles.ravel(), mixing])


def by_relevance(examples: Examples, classifies: bool) -> IntArray:
    """The inputs' positions, from the one that alone explains most of the target."""
    inputs, targets, weights = _sample(examples)
    mean, deviations = moments(inputs, weights)
    weighted = weights[:, None] * (inputs - mean) / np.maximum(deviations, 1e-9)
    if classifies:
        sums = np.array([np.bincount(targets, column) for column in weighted.T])
        explained = sums**2 / np.maximum(np.bincount(targets, weights), 1e-300)
    else:
        explained = (weighted.T @ targets) ** 2
    return np.argsort(-explained.sum(axis=1), kind="stable")


def _sample(examples: Examples) -> Examples:
    """Enough rows for a mean or a variance."""
    return examples.take(slice(None, None, 1 + len(examples.inputs) // _SAMPLED_ROWS))


def with_inputs_at(model: CircuitModel, positions: IntArray) -> CircuitModel:
    """The same function, of rows that hold the model's input ``k`` at ``positions[k]``."""
    places = np.arange(model.n_parameters)
    slopes = places[1 : model.circuit.n_weights].reshape(-1, len(positions) + 2)[:, :-2]
    slopes[:] = slopes[:, np.argsort(positions)]
    return dataclasses.replace(
        model,
        parameters=model.parameters[places],
        initial_parameters=model.initial_parameters[places],
    )
