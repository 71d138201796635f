"""The default feature map."""

import functools

from qertify.base.checks import check_whole
from qertify.circuits import Circuit, CircuitBuilder, entangler_pairs
from qertify.circuits.circuit import check_size


@functools.lru_cache(maxsize=64)
def feature_map(qubits: int, layers: int = 2, entangler: str = "linear", group: int = 4) -> Circuit:
    """A feature map with one qubit and one trainable scale for each input.

    Each layer turns qubit q by ``RY(scale[q] * x_q / layers)``. Between layers, CZ gates join the
    entangler's pairs within each group of qubits. A kernel's cost then grows with the number of
    groups, and not with 2^qubits.

    Args:
        qubits: The width, which is also the number of inputs.
        layers: How often each input is uploaded.
        entangler: ``none``, ``linear``, ``ring``, ``alt`` or ``full``.
        group: How many neighbouring qubits are entangled with each other.

    Returns:
        The circuit. Its weights start near 1.

    Example:
        >>> import qertify as qt
        >>> qt.feature_map(8)
        <Circuit: 8 qubits, 22 gates, 8 weights, 8 inputs, 1 readouts>
    """
    for name, value in {"qubits": qubits, "layers": layers, "group": group}.items():
        check_whole(name, value)
    check_size(qubits, qubits * layers)
    pairs = dict.fromkeys(  # a ring of two would undo itself
        (first + min(pair), first + max(pair))
        for first in range(0, qubits, group)
        for pair in entangler_pairs(entangler, min(group, qubits - first))
    )
    check_size(qubits, (qubits + len(pairs)) * layers)
    builder = CircuitBuilder(qubits)
    angles = [
        builder.weight(f"scale[{qubit}]", centre=1.0) * feature / layers
        for qubit, feature in enumerate(builder.inputs(qubits))
    ]
    for layer in range(layers):
        for pair in pairs if layer else ():
            builder.add("cz", pair)
        for qubit, angle in enumerate(angles):
            builder.ry(angle, qubit)
    return builder.build()
