"""``from_qiskit``."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from qertify.circuits import Angle, Channel, Circuit, Input, Probability, Readout, Weight
from qertify.circuits.angles import ZERO
from qertify.circuits.names import select_inputs
from qertify.errors import InputError
from qertify.interop import qiskit_reference as reference
from qertify.interop.assembly import Assembly, outcomes_where
from qertify.interop.checking import (
    Translation,
    can_check,
    can_simulate,
    check_operation,
    check_readouts,
    evaluate,
    fresh_points,
    warn_unchecked,
)
from qertify.interop.qiskit_angles import angle_of
from qertify.interop.qiskit_channels import channels_of_error, is_noise
from qertify.interop.qiskit_gates import QiskitTranslator
from qertify.interop.qiskit_networks import as_network
from qertify.interop.qiskit_readouts import as_several, observable_of, physical_readout
from qertify.interop.qiskit_steps import Step, at, is_amplitude_inputs, name_of, steps_of
from qertify.interop.refusals import unsupported

_ADVICE = "If Qiskit only approximates one of its gates, import circuit.decompose()."


class Source(NamedTuple):
    """A Qiskit circuit or an OpenQASM program, ready to translate."""

    qubits: int
    steps: Sequence[Step]
    parameters: Sequence[str]
    """The names of the weights and inputs, in the order that the weights are to have."""
    formulas: Mapping[str, Angle] = {}
    """Other parameters of the steps, each an expression in weights named as in ``parameters``."""
    final_places: Sequence[int] = ()
    """For a transpiled circuit, the physical qubit on which each of the original ones ends."""


def from_qiskit(
    source: Any, inputs: Any = None, readouts: Any = None, *, train_angles: bool = False
) -> Circuit:
    """Import a ``QuantumCircuit`` or a network, and check the import against Qiskit.

    Gates outside qertify's table are decomposed by Qiskit, and Aer's errors become channels. The
    qubits of a transpiled circuit get back the numbers that they had before, and the device's idle
    qubits are left out.

    Args:
        source: A ``QuantumCircuit``. Its weights are the parameters that are not inputs, in natural
            order of name, so ``w_2`` comes before ``w_10``. Or an ``EstimatorQNN``, a
            ``SamplerQNN``, or a model that holds one, such as a ``VQC``. That brings its own inputs
            and readouts, and its weights keep their order. Its primitive is never run.
        inputs: The parameters that a row of data supplies, in the order of its columns:
            ``Parameter`` objects, a ``ParameterVector``, or names. ``"x"`` stands for ``x[0]``,
            ``x[1]`` and so on, or for ``x0``, ``x1`` and so on.
        readouts: One or several of: text such as ``"0.5*X1 Z2"``, a Qiskit label such as ``"IIZ"``,
            a ``SparsePauliOp``, a ``probability``. The default is ``"Z0"``. For ``VQC``'s rule, see
            ``bit_string_classes``. Of a transpiled circuit they name the original qubits, except
            that an operator as wide as the device is taken to have been through ``apply_layout``.
        train_angles: Turn each numeric angle into a weight ``angle[k]`` that starts at the angle's
            value.

    Returns:
        The same circuit, global phase included, less its barriers and final measurements.

    Example:
        >>> import qertify as qt
        >>> from qiskit.circuit.library import real_amplitudes, z_feature_map
        >>> source = z_feature_map(2).compose(real_amplitudes(2, reps=1))
        >>> qt.from_qiskit(source, inputs="x", readouts="ZZ").input_names
        ('x[0]', 'x[1]')
    """
    network = as_network(source)
    circuit = network.circuit
    flat = Source(
        qubits=circuit.num_qubits,
        steps=steps_of(circuit),
        parameters=network.inputs + network.weights,
        final_places=circuit.layout.final_index_layout() if circuit.layout else (),
    )
    inputs = network.inputs if inputs is None else inputs
    readouts = network.readouts if readouts is None else readouts
    return import_source(flat, inputs, readouts, train_angles=train_angles)


def import_source(
    source: Source, inputs: Any, readouts: Any, *, train_angles: bool, is_checked: bool = True
) -> Circuit:
    """Translate the steps, with the other arguments as for ``from_qiskit``."""
    chosen = select_inputs(_input_names(inputs), source.parameters)
    physical = [
        physical_readout(readout, source.qubits, source.final_places)
        for readout in as_several(readouts)
    ]
    importer = _Importer(source, chosen, physical, train_angles=train_angles)
    circuit = importer.circuit()
    if is_checked:
        importer.check(circuit)
    return circuit


def _input_names(inputs: Any) -> list[str]:
    """Flatten parameters, vectors of them and names into names."""
    if isinstance(inputs, set | frozenset):
        raise InputError(
            "inputs is a set, which has no order; give a list in the order of the data's columns."
        )
    if isinstance(inputs, Iterable) and not isinstance(inputs, str):
        return [name for item in inputs for name in _input_names(item)]
    return [] if inputs is None else [str(inputs)]


class _Importer:
    """Translates a source's steps, and keeps what each became for the check."""

    def __init__(
        self, source: Source, inputs: list[str], readouts: list[Readout], train_angles: bool
    ) -> None:
        self._source = source
        self._inputs = inputs
        self._readouts = readouts
        symbols: dict[str, Angle] = {name: Weight(name) for name in source.parameters}
        symbols |= {name: Input(name) for name in inputs}
        formulas = {name: angle.evaluate(symbols) for name, angle in source.formulas.items()}
        self._translator = QiskitTranslator(symbols | formulas, train_angles)
        parts: list[Step | Readout] = [*source.steps, *readouts]
        self._used = sorted({qubit for part in parts for qubit in part.qubits})
        # Of a device's other qubits, only those that the circuit uses are kept.
        order = [*source.final_places, *self._used] if source.final_places else range(source.qubits)
        self._place = {qubit: place for place, qubit in enumerate(dict.fromkeys(order))}
        self._assembly = Assembly(len(self._place))
        self._is_noisy = any(is_noise(step.operation) for step in source.steps)
        self._spare_of_clbit: dict[int, int] = {}
        self._translations: dict[int, Translation] = {}

    def circuit(self) -> Circuit:
        for position, step in enumerate(self._source.steps):
            with at(step):
                if translation := self._add(step):
                    self._translations[position] = translation
        inputs = set(self._inputs)
        weights = {name: 0.0 for name in self._source.parameters if name not in inputs}
        readouts = [readout.moved(self._place) for readout in self._readouts]
        trained = self._translator.trained_angles
        return self._assembly.build(readouts, weights | trained, self._inputs)

    def check(self, circuit: Circuit) -> None:
        """Qiskit binds each step's parameters and simulates it, and then the whole if it can."""
        is_narrow = can_simulate(circuit, len(self._used) + self._assembly.spares)
        formulas = self._source.formulas
        for point in fresh_points(circuit, pinned=self._translator.trained_angles):
            values = evaluate(list(formulas.values()), point)
            known = point | dict(zip(formulas, values, strict=True))
            steps = []
            for position, step in enumerate(self._source.steps):
                with at(step):
                    operation = reference.bound(step.operation, known)
                    translation = self._translations.get(position)
                    if translation and can_check(translation):
                        evolve = functools.partial(reference.evolve, operation)
                        check_operation(translation, point, evolve, _ADVICE)
                steps.append(step._replace(operation=operation))
            if is_narrow and self._used:
                theirs = reference.simulate(steps, self._used, self._observables())
                check_readouts(circuit, point, theirs, _ADVICE)
        if not is_narrow:
            wide = [place for place, one in self._translations.items() if not can_check(one)]
            warn_unchecked({name_of(self._source.steps[place]) for place in wide})

    def _observables(self) -> list[Any]:
        width = self._source.qubits
        return [
            readout if isinstance(readout, Probability) else observable_of(readout, width)
            for readout in self._readouts
        ]

    def _add(self, step: Step) -> Translation | None:
        qubits = tuple(self._place[qubit] for qubit in step.qubits)
        name = step.operation.name
        if name == "measure":
            self._spare_of_clbit[step.clbits[0]] = self._assembly.measure(*qubits)
        elif is_noise(step.operation):
            self._assembly.extend(channels_of_error(step.operation, qubits))
        elif name == "reset" and self._is_noisy:  # which then needs no spare qubit
            self._assembly.extend([Channel("reset", qubits)])
        elif name == "reset":
            self._assembly.reset(*qubits)
        elif is_amplitude_inputs(step.operation):
            return self._load_amplitudes(step, qubits)
        elif condition := self._condition(step):
            unitary = self._translator.unitary(step.operation, qubits)
            return self._assembly.apply(unitary, qubits, None if condition is True else condition)
        return None

    def _condition(self, step: Step) -> Probability | bool:
        """The outcomes of the spare qubits for which the step acts, if it depends on any."""
        clbits = [clbit for condition in step.conditions for clbit in condition.clbits]
        spares = {bit: self._spare_of_clbit[bit] for bit in clbits if bit in self._spare_of_clbit}

        def holds(bit_in: Mapping[int, int]) -> bool:
            outcomes = {clbit: bit_in[spare] for clbit, spare in spares.items()}
            return all(condition.holds(outcomes) for condition in step.conditions)

        return outcomes_where(spares.values(), holds) if spares else holds({})

    def _load_amplitudes(self, step: Step, qubits: tuple[int, ...]) -> Translation | None:
        if step.conditions:
            raise unsupported("loading amplitudes under an `if`", "load them first")
        amplitudes = [angle_of(value, self._translator.symbols) for value in step.operation.params]
        padding = [ZERO] * (len(amplitudes) - len(self._inputs))
        is_all_inputs = amplitudes == [*map(Input, self._inputs), *padding]
        unitary = self._assembly.load(amplitudes, qubits[::-1], is_all_inputs)
        return None if unitary is None else Translation(unitary, qubits, is_preparation=True)
