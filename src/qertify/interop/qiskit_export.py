"""``to_qiskit``."""

from collections.abc import Mapping
from typing import Any

from qertify.base.imports import require
from qertify.circuits import Channel, Circuit
from qertify.circuits.names import Values, bound_values
from qertify.interop.channels import exportable_gates
from qertify.interop.qiskit_angles import expression_of
from qertify.interop.qiskit_channels import instruction_of
from qertify.interop.refusals import check_amplitudes


def to_qiskit(circuit: Circuit, weights: Values | None = None, inputs: Values | None = None) -> Any:
    """Export the gates and the global phase. ``qiskit_observables`` gives the readouts.

    Args:
        circuit: Its qubit k stays qubit k. Its channels become instructions that Aer runs.
        weights: Bound if they are given, in the circuit's order or by name.
        inputs: One row, bound if it is given.

    Returns:
        A ``QuantumCircuit``. What is unbound is a ``Parameter`` of the same name. Qiskit lists
        parameters in its own order, so bind them by name.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Weight("w") * qt.Input("x"), 0).build()
        >>> qt.to_qiskit(circuit, weights=[2.0]).parameters
        ParameterView([Parameter(x)])
    """
    qiskit = require("qiskit", "qiskit")
    standard = qiskit.circuit.library.get_standard_gate_name_mapping()
    bound = bound_values(circuit, weights, inputs)
    names = circuit.weight_names + circuit.input_names
    free = {name: qiskit.circuit.Parameter(name) for name in names if name not in bound}
    values = free | bound
    exported = qiskit.QuantumCircuit(circuit.qubits)
    exported.global_phase = expression_of(circuit.phase, values)
    if circuit.amplitude_qubits:
        preparation = _amplitudes(circuit, values, is_bound=inputs is not None)
        exported.append(preparation, circuit.amplitude_qubits[::-1])
    for gate in exportable_gates(circuit):
        if isinstance(gate, Channel):
            exported.append(instruction_of(gate), gate.qubits[::-1])
            continue
        angles = [expression_of(angle, values) for angle in gate.angles]
        if gate.pauli:
            generator = qiskit.quantum_info.Pauli(gate.pauli[::-1])
            rotation = qiskit.circuit.library.PauliEvolutionGate(generator, angles[0] / 2)
            exported.compose(rotation.definition, gate.qubits, inplace=True)
        else:
            exported.append(standard[gate.kind.qiskit].base_class(*angles), gate.qubits, copy=False)
    for unused in set(free.values()).difference(exported.parameters):
        # Keeps it among the parameters, so that every name can be bound.
        exported.global_phase += 0 * unused
    return exported


def _amplitudes(circuit: Circuit, values: Mapping[str, Any], is_bound: bool) -> Any:
    amplitudes = [values[name] for name in circuit.input_names]
    amplitudes += [0.0] * (2 ** len(circuit.amplitude_qubits) - len(amplitudes))
    if not is_bound:
        library = require("qiskit_machine_learning.circuit.library.raw_feature_vector", "qiskit")
        return library.ParameterizedInitialize(amplitudes)
    check_amplitudes(amplitudes)
    return require("qiskit.circuit.library", "qiskit").StatePreparation(amplitudes, normalize=True)
