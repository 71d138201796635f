"""The gates that a program may use without defining them, as Qiskit's operations.

They are those of ``stdgates.inc`` and ``qelib1.inc``, and those that Qiskit, Braket and tket write.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import pi
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Gate
from qiskit.circuit.library import IGate, get_standard_gate_name_mapping

# Qiskit's u0(n) is n identity gates, however large n is.
VERSION_2_GATES = [
    replace(one, constructor=lambda _: IGate()) if one.name == "u0" else one
    for one in qasm2.LEGACY_CUSTOM_INSTRUCTIONS
]


class LibraryEntry(NamedTuple):
    angles: int
    qubits: int
    build: Callable[..., Any]


class _RecipeGate(Gate):  # type: ignore[misc]
    """A gate whose definition a function writes into a circuit, given the angles."""

    def __init__(self, name: str, qubits: int, recipe: Callable[..., None], *angles: Any) -> None:
        super().__init__(name, qubits, list(angles))
        self._recipe = recipe

    def with_angles(self, *angles: Any) -> "_RecipeGate":
        return _RecipeGate(self.name, self.num_qubits, self._recipe, *angles)

    def _define(self) -> None:
        body = QuantumCircuit(self.num_qubits)
        self._recipe(body, *self.params)
        self.definition = body


def _built_in_u(body: Any, theta: Any, phi: Any, lam: Any) -> None:
    body.u(theta, phi, lam, 0)
    body.global_phase = theta / 2


def _u3(body: Any, theta: Any, phi: Any, lam: Any) -> None:
    body.u(theta, phi, lam, 0)
    body.global_phase = -(phi + lam) / 2


def _phase_on(flipped: Sequence[int]) -> Callable[..., None]:
    def recipe(body: Any, angle: Any) -> None:
        body.x(flipped)
        body.cp(angle, 0, 1)
        body.x(flipped)

    return recipe


def _phased_swap(body: Any, angle: Any) -> None:
    body.swap(0, 1)
    body.rzz(angle, 0, 1)
    body.global_phase = angle / 2


def _xy(body: Any, angle: Any) -> None:
    body.rxx(-angle / 2, 0, 1)
    body.ryy(-angle / 2, 0, 1)


def _gpi(body: Any, phi: Any) -> None:
    body.x(0)
    body.rz(2 * phi, 0)


def _molmer_sorensen(body: Any, first: Any, second: Any, theta: Any) -> None:
    body.rz(-first, 0)
    body.rz(-second, 1)
    body.rxx(theta, 0, 1)
    body.rz(first, 0)
    body.rz(second, 1)


def _xx_yy_zz(body: Any, alpha: Any, beta: Any, gamma: Any) -> None:
    body.rxx(alpha, 0, 1)
    body.ryy(beta, 0, 1)
    body.rzz(gamma, 0, 1)


Recipes = dict[str, tuple[int, Callable[..., None]]]
_RECIPES: Recipes = {
    "cphaseshift00": (2, _phase_on([0, 1])),
    "cphaseshift01": (2, _phase_on([0])),
    "cphaseshift10": (2, _phase_on([1])),
    "pswap": (2, _phased_swap),
    "xy": (2, _xy),
    "gpi": (1, _gpi),
    "gpi2": (1, lambda body, phi: body.r(pi / 2, phi, 0)),
    "ms": (2, _molmer_sorensen),
    "ZZ": (2, lambda body: body.rzz(pi / 2, 0, 1)),
    "Rxxyyzz": (2, _xx_yy_zz),
}
_SPECIFIED_PHASES: Recipes = {
    "U": (1, _built_in_u),
    "u3": (1, _u3),
    "u2": (1, lambda body, phi, lam: _u3(body, pi / 2, phi, lam)),
}
"""Version 3's specification gives these another global phase than Qiskit and Braket do."""
_OTHER_NAMES = {
    "id": "i",
    "u": "U",
    "p": "phase phaseshift",
    "cp": "cphase cphaseshift",
    "cx": "CX cnot",
    "ccx": "ccnot",
    "sdg": "si",
    "tdg": "ti",
    "sx": "v",
    "sxdg": "vi",
    "csx": "cv",
    "r": "prx U1q",
    "rz": "Rz",
    "rxx": "xx",
    "ryy": "yy",
    "rzz": "zz RZZ",
    "global_phase": "gphase",
}


@functools.cache
def library(has_specified_phases: bool) -> dict[str, LibraryEntry]:
    """Each gate by name, with the phases of version 3's specification or else with Qiskit's."""
    entries = {
        one.name: LibraryEntry(one.num_params, one.num_qubits, one.constructor)
        for one in VERSION_2_GATES
        if one.name != "delay"
    }
    for name, gate in get_standard_gate_name_mapping().items():
        if isinstance(gate, Gate):
            entry = LibraryEntry(len(gate.params), gate.num_qubits, gate.base_class)
            entries |= dict.fromkeys([name, *_OTHER_NAMES.get(name, "").split()], entry)
    recipes = _RECIPES | (_SPECIFIED_PHASES if has_specified_phases else {})
    for name, (qubits, recipe) in recipes.items():
        angles = len(inspect.signature(recipe).parameters) - 1
        build = functools.partial(_RecipeGate, name, qubits, recipe)
        entries[name] = LibraryEntry(angles, qubits, build)
    return entries
