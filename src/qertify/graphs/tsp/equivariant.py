"""The equivariant circuit of Skolik et al. (arXiv:2205.06109), as arXiv:2510.14533 transfers it.

One qubit per city, H on each; then in each layer RZZ(gamma * atan(d_ij)) on every pair, and RX(pi *
beta) on the cities not yet visited. With u the current city, Q(v) = d_uv <Z_u Z_v>.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np

import qertify.engines as engines
from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.checks import check_choice
from qertify.base.threads import map_threads
from qertify.circuits import Angle, Circuit, CircuitBuilder, Input, PauliSum
from qertify.circuits.circuit import check_size
from qertify.engines import ExactEngine, find_engine, ising
from qertify.engines.ising_layers import layered_zz_correlations
from qertify.errors import InputError, TooLargeError
from qertify.graphs.ising_move import Fading, IsingMove, noisy_values, sampled
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import Player, Rollouts, Walker, check_depth
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.joint_shots import (
    LEAST_JOINT_SHOTS,
    MAX_JOINT_CITIES,
    pair_means,
    sampled_jointly,
)
from qertify.graphs.tsp.q_policy import START_SPREAD, QPolicy, States
from qertify.graphs.tsp.walkers import SteppingWalker, TableWalker, fixed_score_walker

if TYPE_CHECKING:
    from qertify.engines import Engine

# From the number of cities to the factors on the RZZ angles and on the RX angles.
SCALINGS: dict[str, Callable[[int], tuple[float, float]]] = {
    "sqrt": lambda size: (math.sqrt(10 / size), math.pi),  # Skolik's angles at 10 cities
    "skolik": lambda size: (1.0, math.pi),
    # Each generator over its number of terms.
    "pooled": lambda size: (1 / math.comb(size, 2), math.pi / size),
}
MAX_STATE_VECTOR_CITIES = 26
MAX_DAMPED_CITIES = 2000
_MAX_DIRECT_CITIES = 100  # beyond this NumPy's vector functions win, even with the logarithms
_BLOCK_PAIRS = 2**16


@dataclass(frozen=True, eq=False)
class EquivariantPolicy(QPolicy):
    """The equivariant circuit.

    Its parameters are gamma and beta of the first layer, then of the next, and so on.
    """

    scaling: str = "sqrt"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_depth(len(self.parameters) / 2)
        check_choice("scaling", self.scaling, SCALINGS)

    @classmethod
    def start(cls, rng: np.random.Generator, depth: int = 1, scaling: str = "sqrt") -> Self:
        """An untrained policy, with parameters drawn from N(0, 0.3^2)."""
        check_depth(depth)
        parameters = rng.normal(0.0, START_SPREAD, 2 * int(depth))
        return cls(parameters, parameters, scaling)

    @classmethod
    def from_angles(
        cls, gamma: float | Sequence[float], beta: float | Sequence[float], scaling: str = "sqrt"
    ) -> Self:
        """A policy with the given angles: a number each at depth 1, or one for each layer."""
        if np.size(gamma) != np.size(beta):
            raise InputError(
                f"Give one gamma and one beta for each layer; got {np.size(gamma)} and"
                f" {np.size(beta)}."
            )
        parameters = np.column_stack([gamma, beta]).ravel()
        return cls(parameters, parameters, scaling)

    @property
    def name(self) -> str:
        return "equivariant" if self.scaling == "sqrt" else self.scaling

    @property
    def depth(self) -> int:
        return len(self.parameters) // 2

    def values(
        self, states: States, parameters: FloatArray, engine: "str | Engine" = "auto"
    ) -> FloatArray:
        size = states.unvisited.shape[1]
        if self._has_closed_form(engine):
            couplings, mixers = self._generators(states)
            gamma, beta = parameters
            return states.reach * ising.zz_correlations(
                gamma * couplings, beta * mixers, states.current
            )
        _check_engine(size, engine)
        if engine == "auto":
            angles = parameters[::2].copy(), parameters[1::2] * SCALINGS[self.scaling](size)[1]
            couplings, _ = self._generators(states)
            return states.reach * layered_zz_correlations(
                couplings, states.unvisited, states.current, *angles
            )
        circuit, inputs, swap = self._with_current_first(states)
        readouts = engines.expectation(circuit, parameters, inputs, engine=engine)
        return states.reach * np.take_along_axis(np.pad(readouts, ((0, 0), (1, 0))), swap, axis=1)

    def vjp(self, states: States, cotangent: FloatArray, parameters: FloatArray) -> FloatArray:
        cotangent = cotangent * states.reach
        if self.depth == 1:
            couplings, mixers = self._generators(states)
            angles = parameters[0] * couplings, parameters[1] * mixers
            for_couplings, for_mixers = ising.zz_gradients(*angles, states.current, cotangent)
            return np.array([np.vdot(for_couplings, couplings), np.vdot(for_mixers, mixers)])
        circuit, inputs, swap = self._with_current_first(states)
        return engines.vjp(
            circuit, parameters, inputs, np.take_along_axis(cotangent, swap, axis=1)[:, 1:]
        )[0]

    def circuit(self, instance: Cities, moves: Sequence[int]) -> Circuit:
        _check_gate_count(instance.size, self.depth)
        states = States.after(instance, moves)
        couplings, mixers = self._generators(states)
        reach = states.reach[0]
        readouts = [
            _zz(reach[v], int(moves[-1]), int(v)) for v in np.flatnonzero(states.unvisited[0])
        ]
        pair_angles = couplings[0][np.triu_indices(instance.size, 1)]
        builder = CircuitBuilder(instance.size)
        _add_layers(builder, self.depth, pair_angles.tolist(), mixers[0].tolist())
        return builder.build(readouts)

    def walker(self, instance: Cities, engine: "str | Engine" = "auto") -> Walker:
        if not self._has_closed_form(engine):
            return super().walker(instance, engine)
        if instance.size <= _MAX_DIRECT_CITIES:
            strength, mixer = self._angles(instance.size)
            lengths, table = instance.matrix(), np.empty((instance.size, instance.size))
            if ising.fill_weighted_correlations(lengths, instance.unit, strength, mixer, table):
                return TableWalker(instance, table)
        return fixed_score_walker(instance, self._ranks(instance), pair_work=30.0)

    def players(
        self, instance: Cities, parameter_sets: FloatArray, measuring: Measuring
    ) -> Iterator[Player] | None:
        fading, shots = measuring.fading, measuring.shots or 0
        if self.depth > 1 or fading is None or not fading.suits_triangles:
            return None
        if fading.decay and instance.size > MAX_DAMPED_CITIES:
            raise TooLargeError(
                "Under amplitude damping a tour of this circuit takes time n³, so it has at most"
                f" {MAX_DAMPED_CITIES:,} cities, not {instance.size:,}. Use the learnt circuit."
            )
        return (
            self.with_parameters(row)._player(instance, fading, shots) for row in parameter_sets
        )

    def noisy_correlations(
        self, cities: Cities, fading: Fading, *, to_scale: bool = True
    ) -> Callable[[int], FloatArray]:
        """At depth 1, from the current city u to <Z_u Z_v> for every v, were it unvisited.

        With no amplitude damping, noise only scales them: through every gate on v, and through
        the gates on u that follow their own. Unless ``to_scale``, they leave out a positive factor
        that all share, and that could underflow.
        """
        size, unit = cities.size, cities.unit
        strength, mixer = self._angles(size)
        if fading.decay:
            upper = np.triu_indices(size, 1)
            angles = strength * np.arctan(cities.matrix()[upper] / unit)
            gates = np.column_stack(upper), np.cos(angles), np.sin(angles)
            qubits = np.arange(size), np.empty(0), np.full(size, mixer)
            return functools.cache(
                lambda city: noisy_values(IsingMove(size, city, *qubits, *gates), fading)
            )
        signs, logarithms = self._cosine_products(cities)
        each_gate = fading.pair * fading.coherence
        shared = math.sin(mixer) * (fading.single * fading.readout) ** 2 * fading.coherence
        if to_scale:
            factors = shared * each_gate ** (size - 1) * signs * np.exp(logarithms)
        else:
            sign = np.sign(shared) * np.sign(each_gate) ** (size - 1)
            factors = sign * signs * np.exp(logarithms - logarithms.max())
        others = np.arange(size)

        def correlations(city: int) -> FloatArray:
            angles = strength * np.arctan(cities.rows(np.array([city]))[0] / unit)
            later_gates = size - 1 - others - (others < city)
            return np.asarray(factors * np.tan(angles) * fading.pair**later_gates)

        return correlations

    def pair_correlations(self, cities: Cities, fading: Fading) -> tuple[FloatArray, FloatArray]:
        """<Z_u Z_v> for every pair: with u as the current city, and with both unvisited."""
        strength, mixer = self._angles(cities.size)
        anchored = np.array(list(map(self.noisy_correlations(cities, fading), range(cities.size))))
        angles = strength * np.arctan(cities.matrix() / cities.unit)
        return anchored, pair_means(angles, mixer, anchored, fading)

    def _player(self, cities: Cities, fading: Fading, shots: int) -> Player:
        is_joint = shots >= LEAST_JOINT_SHOTS and cities.size <= MAX_JOINT_CITIES
        if is_joint and not fading.decay:
            anchored, products = self.pair_correlations(cities, fading)

            def draw(city: int, among: IntArray, rng: np.random.Generator) -> FloatArray:
                return sampled_jointly(anchored[city, among], products[among][:, among], shots, rng)

            work = 8e4 + 10.0 * cities.size**2
        else:
            correlations = self.noisy_correlations(cities, fading, to_scale=bool(shots))

            def draw(city: int, among: IntArray, rng: np.random.Generator) -> FloatArray:
                return sampled(correlations(city)[among], shots, rng)

            work = 4e4 + 150.0 * cities.size

        def play(prefix: IntArray, rng: np.random.Generator) -> Rollouts:
            def scores(current: IntArray, unvisited: BoolArray) -> FloatArray:
                among, values = np.flatnonzero(unvisited), cities.rows(current) / cities.unit
                values[0, among] *= draw(int(current[0]), among, rng)
                return values

            return SteppingWalker(cities, scores, work).complete(prefix)

        return Player(play, cities.size * work)

    def step_work(self, size: int) -> float:
        return 3e4 + 0.2 * self.depth * size * 2.0 ** min(size, 60)

    def _has_closed_form(self, engine: "str | Engine") -> bool:
        return self.depth == 1 and engine == "auto"

    def _angles(self, size: int) -> list[float]:
        """At depth 1, the factor on each atan(d) and the RX angle."""
        angles: list[float] = (self.parameters * SCALINGS[self.scaling](size)).tolist()
        return angles

    def _generators(self, states: States) -> tuple[FloatArray, FloatArray]:
        """What gamma multiplies on each pair, and what beta multiplies on each city."""
        coupling, mixer = SCALINGS[self.scaling](states.unvisited.shape[1])
        return coupling * np.arctan(states.lengths), np.where(states.unvisited, mixer, 0.0)

    def _with_current_first(self, states: States) -> tuple[Circuit, FloatArray, IntArray]:
        """Swap the current city with city 0, so that one circuit serves every state."""
        batch, size = states.unvisited.shape
        circuit = _template(size, self.depth)
        rows, swap = np.arange(batch), np.tile(np.arange(size), (batch, 1))
        swap[rows, states.current], swap[:, 0] = 0, states.current
        couplings, mixers = self._generators(states)
        first, second = np.triu_indices(size, 1)
        pairs = couplings[rows[:, None], swap[:, first], swap[:, second]]
        return circuit, np.hstack([pairs, mixers[rows[:, None], swap[:, 1:]]]), swap

    def _cosine_products(self, cities: Cities) -> FloatArray:
        """The sign and the logarithm of each city's product of cosines, at depth 1."""
        strength, unit = self._angles(cities.size)[0], cities.unit

        def products(block: IntArray) -> tuple[FloatArray, FloatArray]:
            return ising.log_cosine_products(strength * np.arctan(cities.rows(block) / unit))

        everyone, rows = np.arange(cities.size), 1 + _BLOCK_PAIRS // cities.size
        blocks = map_threads(
            products, (everyone[first : first + rows] for first in range(0, cities.size, rows))
        )
        return np.concatenate(blocks, axis=1)

    def _ranks(self, cities: Cities) -> Callable[[IntArray], FloatArray]:
        """Depth-1 scores from some cities to all, ordered as the Q-values, which underflow."""
        strength, mixer = self._angles(cities.size)
        unit = cities.unit
        signs, logarithms = self._cosine_products(cities)
        signs *= np.sign(math.sin(mixer))
        ceiling = 1.0 + math.log1p(cities.longest_edge / unit)  # above the logarithm of every |Q|

        def ranks(current: IntArray) -> FloatArray:
            lengths = cities.rows(current) / unit
            factors = lengths * np.tan(strength * np.arctan(lengths))
            with np.errstate(divide="ignore"):
                depths = ceiling - logarithms - np.log(np.abs(factors))
            return np.asarray(np.copysign(1.0, factors) * signs / depths)

        return ranks


@functools.lru_cache(maxsize=32)
def _template(size: int, depth: int) -> Circuit:
    """The circuit with qubit 0 as the current city.

    Its inputs are the generators' factors, pairs first.
    """
    _check_gate_count(size, depth)
    builder = CircuitBuilder(size)
    couplings: list[Input] = builder.inputs(math.comb(size, 2))
    mixers: list[Angle | float] = [0.0, *builder.inputs(size - 1)]
    _add_layers(builder, depth, couplings, mixers)
    return builder.build([_zz(1.0, 0, v) for v in range(1, size)])


def _add_layers(
    builder: CircuitBuilder,
    depth: int,
    couplings: Sequence[Angle | float],
    mixers: Sequence[Angle | float],
) -> None:
    for city in range(builder.qubits):
        builder.h(city)
    for layer in range(depth):
        gamma, beta = builder.weight(f"gamma[{layer}]"), builder.weight(f"beta[{layer}]")
        for pair, coupling in zip(combinations(range(builder.qubits), 2), couplings, strict=True):
            builder.rzz(gamma * coupling, *pair)
        for city, mixer in enumerate(mixers):
            if mixer != 0.0:
                builder.rx(beta * mixer, city)


def _zz(coefficient: float, u: int, v: int) -> PauliSum:
    return PauliSum(((float(coefficient), ((min(u, v), "Z"), (max(u, v), "Z"))),))


def _check_gate_count(size: int, depth: int) -> None:
    check_size(size, depth * math.comb(size + 1, 2))


def _check_engine(size: int, engine: "str | Engine") -> None:
    if size > MAX_STATE_VECTOR_CITIES and isinstance(find_engine(engine), ExactEngine):
        raise TooLargeError(
            f"The state vector holds at most {MAX_STATE_VECTOR_CITIES} cities, not {size}. Use"
            " depth 1, which has a closed form, or the approximate"
            " engine=qertify.engines.mps.MatrixProductEngine(max_bond)."
        )
