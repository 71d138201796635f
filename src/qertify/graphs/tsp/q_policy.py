"""What the published circuits share: each city gets a Q-value, and the tour follows the largest."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from qertify.backends.billing import one_bill
from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.circuits import Circuit
from qertify.errors import TooLargeError
from qertify.graphs.policy import CircuitPolicy, Scorer, Walker, greedy_moves
from qertify.graphs.tsp.instance import Cities, as_cities
from qertify.graphs.tsp.walkers import SteppingWalker
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

if TYPE_CHECKING:
    from qertify.engines import Engine

MAX_SIMULATED_CITIES = 500
START_SPREAD = 0.3


class States(NamedTuple):
    """A batch of partial tours."""

    lengths: FloatArray
    """(batch, cities, cities) distances, in each instance's ``unit``."""
    current: IntArray
    unvisited: BoolArray

    @classmethod
    def on(cls, cities: Cities, current: IntArray, unvisited: BoolArray) -> Self:
        """Partial tours of one instance."""
        lengths = np.broadcast_to(
            cities.matrix() / cities.unit, (len(current), cities.size, cities.size)
        )
        return cls(lengths, current, unvisited)

    @classmethod
    def after(cls, cities: Cities, moves: Sequence[int]) -> Self:
        """The one state that visiting ``moves`` in order leads to."""
        unvisited = cities.unvisited(moves)
        return cls.on(cities, np.array([moves[-1]], dtype=np.int64), unvisited[None])

    @property
    def reach(self) -> FloatArray:
        """(batch, cities) distances from the current city, and zero for those already visited."""
        return self.lengths[np.arange(len(self.current)), self.current] * self.unvisited


@dataclass(frozen=True, eq=False)
class QPolicy(CircuitPolicy[Cities]):
    """A policy whose Q-value for a city is its distance, times an expectation."""

    evolution = Evolution(Schedule(80, 0.04), spread=0.2, pairs=2, trials=16, scouts=32)

    @abstractmethod
    def values(
        self, states: States, parameters: FloatArray, engine: "str | Engine" = "auto"
    ) -> FloatArray:
        """(batch, cities) Q-values, zero for the cities already visited."""

    @abstractmethod
    def vjp(self, states: States, cotangent: FloatArray, parameters: FloatArray) -> FloatArray:
        """The gradient of ``(cotangent * values).sum()`` for the parameters."""

    @abstractmethod
    def circuit(self, instance: Cities, moves: Sequence[int]) -> Circuit:
        """The parameters are its weights, and the unvisited cities' Q-values its readouts."""

    @abstractmethod
    def step_work(self, size: int) -> float:
        """Roughly the nanoseconds that one state's Q-values take."""

    def q_values(
        self, cities: object, moves: Sequence[int], engine: "str | Engine" = "auto"
    ) -> FloatArray:
        """Every city's Q-value once ``moves`` have been visited."""
        states = States.after(as_cities(cities), moves)
        return np.asarray(self.values(states, self.parameters, engine)[0])

    @one_bill
    def tour(self, cities: object, engine: "str | Engine" = "auto") -> IntArray:
        """The greedy tour from city 0, of coordinates, a distance matrix or a NetworkX graph."""
        return greedy_moves(self.walker(as_cities(cities), engine))

    def walker(self, instance: Cities, engine: "str | Engine" = "auto") -> Walker:
        if instance.size > MAX_SIMULATED_CITIES:
            raise TooLargeError(
                f"This circuit is simulated on at most {MAX_SIMULATED_CITIES} cities, not"
                f" {instance.size}. Use the equivariant circuit at depth 1, which has a closed"
                " form."
            )

        def scores(current: IntArray, unvisited: BoolArray) -> FloatArray:
            return self.values(States.on(instance, current, unvisited), self.parameters, engine)

        return SteppingWalker(instance, scores, instance.size * self.step_work(instance.size))

    def scorer(self, instance: Cities) -> Scorer:
        def score(moves: Sequence[int], parameter_sets: FloatArray) -> FloatArray:
            states = States.after(instance, moves)
            values = np.concatenate([self.values(states, row) for row in parameter_sets])
            return values[:, states.unvisited[0]]

        return score
