"""``GraphCircuit``: a circuit of the user's own that scores a problem's moves."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import qertify.engines as engines
from qertify.base.arrays import FloatArray, IntArray, as_floats
from qertify.base.checks import check_whole
from qertify.base.records import HIDDEN
from qertify.base.text import first_few
from qertify.circuits import Angle, Circuit, CircuitBuilder, Readout
from qertify.circuits.circuit import check_circuit
from qertify.errors import InputError
from qertify.graphs.measuring import Measuring
from qertify.graphs.rules import Rules
from qertify.graphs.stepping import MeasuredScorer, StateScorer, SteppingPolicy, simulation_work
from qertify.training.evolution import Evolution
from qertify.training.settings import Schedule

_START_SPREAD = 0.3


class GraphCircuit(ABC):
    """A circuit of your own for a graph problem. Pass one as ``circuit=``.

    Write ``build`` and ``inputs``. At each step the policy takes the legal move whose readout is
    largest. Weights are matched by name, so a circuit with the same ones at every size transfers.

    Example:
        >>> import qertify as qt
        >>> class Sparsest(qt.GraphCircuit):
        ...     def build(self, graph):
        ...         builder = qt.CircuitBuilder(graph.size)
        ...         gamma, is_open = builder.weight("gamma"), builder.inputs(graph.size)
        ...         for u, v in graph.edges:
        ...             builder.rxx(gamma * is_open[u] * is_open[v], u, v)
        ...         return builder.build([f"Z{v}" for v in range(graph.size)])
        ...
        ...     def inputs(self, graph, state, moves):
        ...         return [v in moves for v in range(graph.size)]
        >>> qt.train_solver("mis", 6, circuit=Sparsest(), steps=1).circuit
        'Sparsest'
    """

    @cached_property
    def name(self) -> str:
        """What results and the model file call the circuit."""
        return type(self).__name__

    @abstractmethod
    def build(self, instance: Any) -> Circuit:
        """The circuit for one instance, whose readout number m scores move m.

        Args:
            instance: the problem's instance.
        """

    @abstractmethod
    def inputs(self, instance: Any, state: Any, moves: IntArray) -> ArrayLike:
        """The values of that circuit's inputs in a state, whose legal moves are ``moves``.

        Args:
            instance: the problem's instance.
            state: the state so far. For a built-in problem, the tuple of the moves.
            moves: its legal moves, in rising order.
        """

    def layer(self, weight_name: str) -> int:
        """The layer that a weight is in, from 1, for ``tune_layers`` and ``restart_from``.

        Args:
            weight_name: the name that ``build`` gave it.
        """
        return 1


class AbsentCircuit(GraphCircuit):
    """Stands for the user's circuit in a loaded policy, since a model file holds no code."""

    def __init__(self, name: str) -> None:
        self.name = name

    def inputs(self, instance: Any, state: Any, moves: IntArray) -> Any:
        return self.build(instance)

    def build(self, instance: Any) -> Circuit:
        raise InputError(
            f"The policy runs on your own circuit {self.name}, and a model file holds no code. Pass"
            " it again: circuit=, or --circuit module:object."
        )


@dataclass(frozen=True, eq=False)
class OwnCircuitPolicy(SteppingPolicy):
    """Its parameters are the weights of a ``GraphCircuit``."""

    design: GraphCircuit = field(metadata=HIDDEN)
    weight_names: Sequence[str]

    evolution = Evolution(Schedule(40, 0.05), spread=0.2, pairs=4, trials=4, scouts=32)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(set(self.weight_names)) == len(self.weight_names) == len(self.parameters):
            raise InputError(
                f"The circuit {self.name} needs one or more weights to train, and one value for"
                " each. Make them with CircuitBuilder.weight."
            )

    @classmethod
    def start(
        cls, rng: np.random.Generator, rules: Rules[Any], example: Any, design: GraphCircuit
    ) -> Self:
        """An untrained policy, with the weights of the example's circuit near their centres."""
        circuit = design.build(example)
        check_circuit(circuit)
        parameters = rng.normal(circuit.weight_centres or 0.0, _START_SPREAD, circuit.n_weights)
        return cls(parameters, parameters, rules, design, circuit.weight_names)

    @property
    def name(self) -> str:
        return self.design.name

    @property
    def layers(self) -> IntArray:
        layers = map(self.design.layer, self.weight_names)
        return np.array([check_whole(f"{self.name}.layer", layer) for layer in layers])

    def state_scorer(self, instance: Any) -> StateScorer:
        circuit, columns = self._built(instance)

        def score(state: Any, moves: IntArray, parameter_sets: FloatArray) -> FloatArray:
            inputs = self._inputs(circuit, instance, state, moves)
            return engines.expectation(circuit, parameter_sets[:, columns], inputs)[:, 0, moves]

        return score

    def measured_scorer(self, instance: Any, measuring: Measuring) -> tuple[MeasuredScorer, float]:
        circuit, columns = self._built(instance)
        noisy = measuring.noisy(circuit)

        def score(
            rng: np.random.Generator, state: Any, moves: IntArray, parameter_sets: FloatArray
        ) -> FloatArray:
            inputs = self._inputs(circuit, instance, state, moves)
            return measuring.readouts(noisy, parameter_sets[0, columns], inputs, rng)[None, moves]

        return score, simulation_work(circuit.qubits, measuring)

    def circuit(self, instance: Any, moves: Sequence[int]) -> Circuit:
        """The circuit with its inputs as numbers, and one readout for each legal move."""
        circuit, columns = self._built(instance)
        state, legal = self.position(instance, moves)
        return filled_in(
            circuit,
            inputs=self._inputs(circuit, instance, state, legal)[0],
            weight_names=self.weight_names,
            sources=columns,
            readouts=[circuit.readouts[move] for move in legal],
        )

    def _built(self, instance: Any) -> tuple[Circuit, list[int]]:
        """The instance's circuit, and the parameter behind each of its weights."""
        circuit = self.design.build(instance)
        check_circuit(circuit)
        columns = {name: column for column, name in enumerate(self.weight_names)}
        if new := [name for name in circuit.weight_names if name not in columns]:
            raise InputError(
                f"On this instance {self.name} has weights that were not trained: {first_few(new)}."
                " Give it the same weights at every size, or train at this size."
            )
        return circuit, [columns[name] for name in circuit.weight_names]

    def _inputs(self, circuit: Circuit, instance: Any, state: Any, moves: IntArray) -> FloatArray:
        if moves[-1] >= len(circuit.readouts):
            raise InputError(
                f"Move {moves[-1]} is legal, but {self.name} has {len(circuit.readouts)} readouts."
                " Give it one for each move, so that readout m scores move m."
            )
        inputs = self.design.inputs(instance, state, moves.copy())
        return as_floats(inputs, f"{self.name}.inputs").reshape(1, -1)


def filled_in(
    template: Circuit,
    *,
    inputs: FloatArray,
    weight_names: Sequence[str],
    sources: Iterable[int],
    readouts: Sequence[Readout],
) -> Circuit:
    """A circuit with numbers for its inputs, whose weight k is ``weight_names[sources[k]]``."""
    if template.amplitude_qubits:
        raise InputError("A circuit with amplitude inputs cannot be exported for a single move.")
    builder = CircuitBuilder(template.qubits)
    weights = [builder.weight(name) for name in weight_names]
    values: Mapping[str, Angle | float] = {
        **dict(zip(template.input_names, inputs.tolist(), strict=True)),
        **dict(zip(template.weight_names, (weights[at] for at in sources), strict=True)),
    }
    return _substituted(template, builder, values).build(readouts)


def with_weights_filled_in(circuit: Circuit, weights: FloatArray) -> Circuit:
    """A move's circuit with numbers for its weights, if it has any."""
    if not circuit.n_weights:
        return circuit
    values = dict(zip(circuit.weight_names, weights.tolist(), strict=True))
    return _substituted(circuit, CircuitBuilder(circuit.qubits), values).build(circuit.readouts)


def _substituted(
    template: Circuit, builder: CircuitBuilder, values: Mapping[str, Angle | float]
) -> CircuitBuilder:
    for gate in template.unitary_gates("be a graph circuit"):
        angles = (angle.evaluate(values) for angle in gate.angles)
        builder.add(gate.name, gate.qubits, *angles, pauli=gate.pauli)
    return builder
