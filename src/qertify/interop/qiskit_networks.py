"""Qiskit Machine Learning's networks, each as a circuit with its inputs, weights and readouts."""

from typing import Any, NamedTuple

from qertify.base.imports import require
from qertify.circuits.names import natural_order
from qertify.errors import InputError
from qertify.interop.qiskit_readouts import bit_string_classes
from qertify.interop.qiskit_steps import all_steps_of, loop_parameters, steps_of
from qertify.interop.refusals import unsupported


class Network(NamedTuple):
    circuit: Any
    inputs: list[str]
    weights: list[str]
    readouts: list[Any]


def as_network(source: Any) -> Network:
    """The parts of an ``EstimatorQNN`` or ``SamplerQNN``, a model that holds one, or a circuit."""
    network = getattr(source, "neural_network", source)
    if not hasattr(network, "weight_params"):
        return _of_circuit(source)
    is_sampled = hasattr(network, "interpret")
    return Network(
        circuit=network.circuit,
        inputs=[parameter.name for parameter in network.input_params],
        weights=[parameter.name for parameter in network.weight_params],
        readouts=_classes(network) if is_sampled else list(network.observables),
    )


def _of_circuit(circuit: Any) -> Network:
    if not isinstance(circuit, require("qiskit", "qiskit").QuantumCircuit):
        raise InputError(
            "from_qiskit takes a Qiskit QuantumCircuit, EstimatorQNN or SamplerQNN, not"
            f" {type(circuit).__name__}."
        )
    counters = set(loop_parameters(circuit))
    names = [parameter.name for parameter in circuit.parameters if parameter not in counters]
    return Network(circuit, inputs=[], weights=sorted(names, key=natural_order), readouts=["Z0"])


def _classes(network: Any) -> list[Any]:
    circuit = network.circuit
    if circuit.layout or (circuit.clbits and not _measures_all_at_the_end(circuit)):
        raise unsupported(
            "A SamplerQNN that is transpiled, or has measurements of its own choice,",
            "import its circuit, and name the readouts.",
        )
    if len(network.output_shape) > 1:
        raise unsupported("An output_shape with several axes", "let interpret give one number.")
    return bit_string_classes(circuit.num_qubits, network.output_shape[0], network.interpret)


def _measures_all_at_the_end(circuit: Any) -> bool:
    """Whether its one register holds qubit k in bit k, as after ``measure_all``."""
    if [list(register) for register in circuit.cregs] != [list(circuit.clbits)]:
        return False
    if any(step.operation.name == "measure" for step in steps_of(circuit)):
        return False
    measurements = [step for step in all_steps_of(circuit) if step.operation.name == "measure"]
    pairs = sorted(step.qubits + step.clbits for step in measurements)
    return pairs == [(qubit, qubit) for qubit in range(circuit.num_qubits)]
