"""Probabilities from expectations: those of commuting strings are a Walsh transform apart."""

import functools
from typing import Any

import numpy as np

from qertify.circuits import Circuit, PauliSum
from qertify.circuits.readouts import walsh_means
from qertify.engines.density.layout import MAX_QUBITS
from qertify.errors import TooLargeError


@functools.lru_cache(maxsize=32)
def with_parities(circuit: Circuit) -> Circuit:
    """The circuit read out by every Z string."""
    return circuit.with_readouts(parities_of(circuit.qubits))


def parities_of(qubits: int) -> list[PauliSum]:
    """Every Z string on the first qubits. A string's position is its mask, qubit 0 on top."""
    if qubits > MAX_QUBITS:
        raise TooLargeError(
            f"A noisy circuit gives all its probabilities for up to {MAX_QUBITS} qubits, not"
            f" {qubits}. Ask for readouts, which need only their light cone."
        )
    strings: list[tuple[tuple[int, str], ...]] = [()]
    for qubit in range(qubits):
        strings = [one for string in strings for one in (string, (*string, (qubit, "Z")))]
    return [PauliSum(((1.0, string),)) for string in strings]


def from_parities(parities: Any, xp: Any = np) -> Any:
    """The probability of each outcome, from the mean parity of each subset of its bits."""
    chances = walsh_means(parities, xp)
    return chances.clip(0) if xp is np else chances
