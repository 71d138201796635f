"""``CircuitBuilder``: write a circuit gate by gate."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qertify.base.checks import check_whole
from qertify.circuits.angles import ZERO, Angle, Input, Weight, as_angle, symbols_of
from qertify.circuits.channels import CHANNELS, Channel
from qertify.circuits.circuit import Circuit, check_size
from qertify.circuits.gates import GATES, PAULI_ROTATION, Gate
from qertify.circuits.names import entry_name
from qertify.circuits.readouts import PauliSum, Readout, parse_readout, parse_readouts
from qertify.errors import InputError


class CircuitBuilder:
    """Writes a circuit gate by gate: each is a method that takes its angles, then its qubits.

    So is each channel, with its numbers in place of angles.

    Args:
        qubits: How many the circuit has.

    Example:
        >>> import qertify as qt
        >>> builder = qt.CircuitBuilder(2)
        >>> x, w = builder.input("x"), builder.weight("w")
        >>> builder.ry(w * x, 0).cnot(0, 1).build("Z1")
        <Circuit: 2 qubits, 2 gates, 1 weights, 1 inputs, 1 readouts>
    """

    def __init__(self, qubits: int) -> None:
        self.qubits = check_whole("qubits", qubits)
        check_size(qubits, 0)
        self._gates: list[Gate | Channel] = []
        self._weight_centres: dict[str, float] = {}
        self._inputs: dict[str, None] = {}
        self._amplitude_qubits: tuple[int, ...] = ()
        self._phase: Angle = ZERO

    def weight(self, name: str | None = None, centre: float = 0.0) -> Weight:
        """Declare a weight that starts near ``centre``.

        Weights are ordered as they are declared.
        """
        name = name or self._unused_name("w", len(self._weight_centres))
        self._weight_centres.setdefault(name, float(centre))
        return Weight(name)

    def weights(self, *shape: int, name: str = "w") -> NDArray[Any]:
        """Declare an array of new weights, named like ``w[0,2]``.

        Their values can then be passed as one array, in ``{"w": array}``.
        """
        check_size(self.qubits, math.prod(check_whole("shape", size) for size in shape))
        names = [entry_name(name, index) for index in np.ndindex(shape)]
        if names[0] in self._weight_centres:
            raise InputError(
                f"There are weights called {name!r} already. Give these another name=."
            )
        return np.array([self.weight(entry) for entry in names]).reshape(shape)

    def input(self, name: str | None = None) -> Input:
        """Declare an input. Inputs are ordered as they are declared."""
        name = name or self._unused_name("x", len(self._inputs))
        self._inputs[name] = None
        return Input(name)

    def inputs(self, count: int) -> list[Input]:
        """Declare ``count`` more inputs."""
        return [self.input() for _ in range(count)]

    def amplitudes(
        self, count: int | None = None, qubits: Iterable[int] | None = None
    ) -> CircuitBuilder:
        """Start from the state whose amplitudes are the inputs, padded with zeros and normalised.

        Args:
            count: How many inputs there are. The default fills the qubits.
            qubits: The qubits that hold them, top bit first. The default is all.
        """
        if self._gates or self._inputs:
            raise InputError(
                "Amplitude inputs set the starting state: call amplitudes() before any gate or"
                " input."
            )
        self._amplitude_qubits = tuple(range(self.qubits) if qubits is None else qubits)
        count = 2 ** len(self._amplitude_qubits) if count is None else count
        check_size(self.qubits, count)
        self.inputs(count)
        return self

    def add(
        self, name: str, qubits: Iterable[int], *angles: Angle | float, pauli: str = ""
    ) -> CircuitBuilder:
        """Append a gate or a channel by name."""
        qubits = tuple(qubits)
        if not all(isinstance(qubit, numbers.Integral) for qubit in qubits):
            raise InputError(
                f"Gate {name} got the qubits {qubits}; give the angles first, then whole qubit"
                " numbers."
            )
        qubits = tuple(map(int, qubits))
        if name not in CHANNELS:
            self._gates.append(Gate(name, qubits, tuple(map(as_angle, angles)), pauli))
        elif all(isinstance(number, numbers.Real) for number in angles):
            self._gates.append(Channel(name, qubits, tuple(map(float, angles))))  # type: ignore[arg-type]
        else:
            raise InputError(f"Channel {name} takes fixed numbers, not weights or inputs.")
        return self

    def kraus(self, operators: Iterable[ArrayLike], *qubits: int) -> CircuitBuilder:
        """Append the channel with these Kraus operators, on one or two qubits."""
        self._gates.append(Channel.from_kraus(operators, qubits))
        return self

    def pauli_rotation(self, angle: Angle | float, string: str) -> CircuitBuilder:
        """Append exp(-i angle P / 2) for a Pauli string such as ``"X0 Z2"``."""
        parsed = parse_readout(string)
        if not isinstance(parsed, PauliSum) or [term[0] for term in parsed.terms] != [1]:
            raise InputError(
                "A Pauli rotation takes one string with no coefficient, such as 'X0 Z2', not"
                f" {string!r}."
            )
        letters = dict(parsed.terms[0][1])
        return self.add(PAULI_ROTATION, letters, angle, pauli="".join(letters.values()))

    def global_phase(self, angle: Angle | float) -> CircuitBuilder:
        """Multiply the state by exp(i angle)."""
        self._phase += as_angle(angle)
        return self

    def __getattr__(self, name: str) -> Callable[..., CircuitBuilder]:
        if name not in GATES and name not in CHANNELS:
            raise AttributeError(
                f"CircuitBuilder has no gate or method {name!r}; the gates are {', '.join(GATES)},"
                f" and the channels {', '.join(CHANNELS)}."
            )
        count = GATES[name].angles if name in GATES else CHANNELS[name].parameters

        def append(*arguments: Any) -> CircuitBuilder:
            return self.add(name, arguments[count:], *arguments[:count])

        return append

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *GATES, *CHANNELS]

    def build(self, readouts: str | Readout | Iterable[str | Readout] = "Z0") -> Circuit:
        """Return the circuit.

        Weights and inputs that were never declared follow in order of first use.
        """
        angles = [angle for gate in self._gates for angle in gate.angles]
        for node in symbols_of([*angles, self._phase]):
            if isinstance(node, Weight):
                self.weight(node.name)
            else:
                self.input(node.name)
        centres = tuple(self._weight_centres.values())
        return Circuit(
            qubits=self.qubits,
            gates=tuple(self._gates),
            readouts=parse_readouts(readouts),
            weight_names=tuple(self._weight_centres),
            input_names=tuple(self._inputs),
            amplitude_qubits=self._amplitude_qubits,
            weight_centres=centres if any(centres) else (),
            phase=self._phase,
        )

    def _unused_name(self, stem: str, number: int) -> str:
        """A name that is taken already would silently make two parameters one."""
        while (name := f"{stem}{number}") in self._weight_centres or name in self._inputs:
            number += 1
        return name
