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
from qertify.base.arrays import FloatArray, IntArray
from qertify.base.checks import check_choice
from qertify.circuits import Angle, Circuit, CircuitBuilder, Input, PauliSum
from qertify.circuits.circuit import check_size
from qertify.engines import ExactEngine, find_engine, ising
from qertify.engines.ising_layers import layered_zz_correlations
from qertify.errors import InputError, TooLargeError
from qertify.graphs.measuring import Measuring
from qertify.graphs.policy import Player, Walker, check_depth
from qertify.graphs.tsp.closed_form import ClosedForm
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.q_policy import START_SPREAD, QPolicy, States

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
        return self.closed_form(instance).walker()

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
            self.with_parameters(row).closed_form(instance).player(fading, shots)
            for row in parameter_sets
        )

    def closed_form(self, cities: Cities) -> ClosedForm:
        """The circuit on one instance, if its depth is 1."""
        strength, mixer = (self.parameters * SCALINGS[self.scaling](cities.size)).tolist()
        return ClosedForm(cities, strength, mixer)

    def step_work(self, size: int) -> float:
        return 3e4 + 0.2 * self.depth * size * 2.0 ** min(size, 60)

    def _has_closed_form(self, engine: "str | Engine") -> bool:
        return self.depth == 1 and engine == "auto"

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
