"""The synthetic targets of "Entanglement as a Structural Complexity Axis", on inputs uniform in
[-1, 1].

The paper gives the interaction rule on four inputs, parity and the value's map. It describes the
others without their constants, so those are fixed here.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.checks import check_choice
from qertify.errors import InputError, TooLargeError

MAX_VALUES = 100_000_000
MAX_TEACHER_FEATURES = 10
_CONSTANTS_SEED = 0


def interaction(x: FloatArray) -> IntArray:
    """1 where x1 x2 - x3 x4 + x5 x6 - ... + x1 / 2 is positive."""
    pairs = x.shape[1] // 2
    products = x[:, 0 : 2 * pairs : 2] * x[:, 1 : 2 * pairs : 2]
    return _is_positive(products @ (-1.0) ** np.arange(pairs) + x[:, 0] / 2)


def low_order(x: FloatArray) -> IntArray:
    """1 where x1 x2 + x1 / 2 is positive: the interaction rule cut to its first product."""
    return interaction(x[:, :2])


def parity(x: FloatArray) -> IntArray:
    """1 where an even number of inputs is negative."""
    return _is_positive(np.sign(x).prod(axis=1))


def fourier(x: FloatArray) -> IntArray:
    """1 where the sum of six waves cos(w_k . x + b_k) is positive.

    The w_k are drawn from N(0, 1.5^2). Every b_k is -pi/2, which makes the two classes equally
    likely at any width.
    """
    frequencies = np.random.default_rng(_CONSTANTS_SEED).normal(0, 1.5, (x.shape[1], 6))
    return _is_positive(np.sin(x @ frequencies).sum(axis=1))


def teacher_weights(qubits: int) -> FloatArray:
    """The teacher's angles, by layer, qubit, (RZ, RY, RZ)."""
    return np.random.default_rng(_CONSTANTS_SEED).uniform(0, 2 * np.pi, (2, qubits, 3))


def teacher(x: FloatArray) -> IntArray:
    """1 where <Z0> is positive after RY(pi x) and two strongly entangling layers with
    ``teacher_weights``.
    """
    if x.shape[1] > MAX_TEACHER_FEATURES:
        raise TooLargeError(
            f"The teacher target takes up to {MAX_TEACHER_FEATURES} features, not {x.shape[1]}."
        )
    observable = _teacher_observable(x.shape[1])
    labels = []
    for half_angles in np.array_split(np.pi * x / 2, 1 + len(x) // 4096):
        state = np.ones((len(half_angles), 1))
        for angle in half_angles.T[::-1, :, None]:
            state = np.hstack([np.cos(angle) * state, np.sin(angle) * state])
        labels.append(_is_positive(((state @ observable) * state).sum(axis=1)))
    return np.concatenate(labels)


def _teacher_observable(qubits: int) -> FloatArray:
    """The real part of U^dagger Z0 U, which is all that a real state sees.

    Qubit 0 is the most significant bit.
    """
    index = np.arange(2**qubits)
    unitary = np.eye(2**qubits, dtype=complex)
    for layer, angles in enumerate(teacher_weights(qubits)):
        rotations = np.ones((1, 1), dtype=complex)
        for first, tilt, last in angles / 2:
            ry = np.array([[np.cos(tilt), -np.sin(tilt)], [np.sin(tilt), np.cos(tilt)]])
            rotation = np.exp([[-1j * last], [1j * last]]) * ry * np.exp([-1j * first, 1j * first])
            rotations = np.kron(rotations, rotation)
        unitary = rotations @ unitary
        for control in range(qubits):
            target = (control + layer % (qubits - 1) + 1) % qubits
            is_set = (index >> (qubits - 1 - control)) & 1
            unitary = unitary[index ^ (is_set << (qubits - 1 - target))]
    signs = np.where(index < 2 ** (qubits - 1), 1.0, -1.0)
    return np.asarray(((unitary.conj().T * signs) @ unitary).real)


def value(x: FloatArray) -> FloatArray:
    """A regression target: the interaction rule's sign, discounted by 0.9, over six steps of a
    fixed map.
    """
    total = np.zeros(len(x))
    for step in range(6):
        total += 0.9**step * (2 * interaction(x) - 1)
        x = np.tanh(1.3 * np.roll(x, 1, axis=1) + 0.2 * x)
    return total


def _is_positive(score: FloatArray) -> IntArray:
    return (score > 0).astype(np.int64)


SYNTHETIC: dict[str, Callable[[FloatArray], NDArray[Any]]] = {
    "interaction": interaction,
    "low-order": low_order,
    "parity": parity,
    "fourier": fourier,
    "teacher": teacher,
    "value": value,
}


def synthetic(
    name: str, rows: int, rng: np.random.Generator | int | None = None, features: int = 4
) -> tuple[FloatArray, NDArray[Any]]:
    """Draw independent rows ``(X, y)`` of a synthetic target.

    Args:
        name: ``interaction``, ``low-order``, ``parity``, ``fourier``, ``teacher`` or ``value``.
        rows: How many to draw.
        rng: Seeds the rows. The rule is the same whatever it is.
        features: How many inputs there are, each uniform in [-1, 1].

    Returns:
        The inputs, and their classes 0 and 1, or for ``value`` their numbers.
    """
    check_choice("A synthetic target", name, SYNTHETIC)
    if rows < 1 or features < 2:
        raise InputError(
            f"A synthetic table needs 1 or more rows and 2 or more features, not {rows} and"
            f" {features}."
        )
    if rows * features > MAX_VALUES:
        raise TooLargeError(
            f"{rows:,} rows of {features:,} features are past the limit of {MAX_VALUES:,} values."
        )
    x = np.random.default_rng(rng).uniform(-1, 1, (rows, features))
    return x, SYNTHETIC[name](x)
