"""What a circuit measures: a sum of Pauli strings, or the probability of some bit strings."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qertify.errors import InputError

PauliString = tuple[tuple[int, str], ...]
"""``(qubit, letter)`` pairs in rising order of qubit. The empty string is the identity."""
Places = Mapping[int, int] | Sequence[int]

_TERM = re.compile(
    r"\s*(?P<sign>(?:[+-]\s*){0,2})(?P<number>(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)?"
    r"\s*(?P<letters>(?:[*@]?\s*[XYZ]\d{1,9}\s*)*)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class PauliSum:
    """The expectation of a sum of ``(coefficient, Pauli string)`` terms."""

    terms: tuple[tuple[float, PauliString], ...]

    def __post_init__(self) -> None:
        for coefficient, string in self.terms:
            qubits = [qubit for qubit, _ in string]
            letters = {letter for _, letter in string}
            if len(set(qubits)) != len(qubits) or not letters <= {"X", "Y", "Z"}:
                raise InputError(
                    f"Readout {self} must put at most one of X, Y, Z on each qubit of a term."
                )
            if not math.isfinite(coefficient):
                raise InputError(
                    f"Readout {self} has the coefficient {coefficient}; use a finite number."
                )

    @property
    def qubits(self) -> tuple[int, ...]:
        return tuple(sorted({qubit for _, string in self.terms for qubit, _ in string}))

    def as_pauli_sum(self) -> PauliSum:
        return self

    def moved(self, place: Places) -> PauliSum:
        """The same readout, with each qubit q at ``place[q]``."""

        def moved_string(string: PauliString) -> PauliString:
            return tuple(sorted((place[qubit], letter) for qubit, letter in string))

        return PauliSum(tuple((value, moved_string(string)) for value, string in self.terms))

    def __str__(self) -> str:
        return " + ".join(_term_text(*term) for term in self.terms).replace("+ -", "- ") or "0"


@dataclass(frozen=True)
class Probability:
    """The probability that measuring ``qubits`` gives one of ``outcomes``.

    An outcome is a bit string read as a binary number: the first of ``qubits`` is its most
    significant bit.
    """

    qubits: tuple[int, ...]
    outcomes: tuple[int, ...]

    def __post_init__(self) -> None:
        if not self.qubits or len(set(self.qubits)) != len(self.qubits):
            raise InputError(
                f"A probability readout needs one or more different qubits, not {self.qubits}."
            )
        in_range = all(0 <= outcome < 2 ** len(self.qubits) for outcome in self.outcomes)
        if not in_range or len(set(self.outcomes)) != len(self.outcomes):
            raise InputError(
                f"Outcomes on qubits {self.qubits} must be different strings of {len(self.qubits)}"
                " bits."
            )

    def moved(self, place: Places) -> Probability:
        """The same readout, with each qubit q at ``place[q]``."""
        return Probability(tuple(place[qubit] for qubit in self.qubits), self.outcomes)

    def as_pauli_sum(self) -> PauliSum:
        """The same observable as Z strings. There are up to 2^len(qubits) of them."""
        spectrum = np.zeros(2 ** len(self.qubits))
        spectrum[list(self.outcomes)] = 1.0
        spectrum = walsh_means(spectrum)

        def z_string(mask: int) -> PauliString:
            chosen = [qubit for bit, qubit in enumerate(self.qubits[::-1]) if mask >> bit & 1]
            return tuple((qubit, "Z") for qubit in sorted(chosen))

        masks = np.flatnonzero(spectrum).tolist()
        return PauliSum(tuple((float(spectrum[mask]), z_string(mask)) for mask in masks))

    def __str__(self) -> str:
        shown = [f"{outcome:0{len(self.qubits)}b}" for outcome in self.outcomes[:4]]
        more = ["..."] if len(self.outcomes) > 4 else []
        return f"P(qubits {','.join(map(str, self.qubits))} in {' '.join(shown + more)})"


Readout = PauliSum | Probability


def probability(qubits: Iterable[int], bit_strings: str | Iterable[str]) -> Probability:
    """A readout: the probability of one bit string, or of any of several.

    Args:
        qubits: The qubits that are measured.
        bit_strings: Each has one 0 or 1 for each of ``qubits``, in their order.

    Returns:
        A readout for ``CircuitBuilder.build`` or ``readouts=``.

    Example:
        >>> import qertify as qt
        >>> even = qt.probability([0, 1], ["00", "11"])
        >>> qt.expectation(qt.CircuitBuilder(2).h(0).cnot(0, 1).build(even)).round(9)
        array([[1.]])
    """
    qubits = tuple(qubits)
    strings = [bit_strings] if isinstance(bit_strings, str) else list(bit_strings)
    for string in strings:
        if not re.fullmatch(f"[01]{{{len(qubits)}}}", string):
            raise InputError(
                f"Bit string {string!r} must have one 0 or 1 for each of the qubits {qubits}."
            )
    return Probability(qubits, tuple(sorted({int(string, 2) for string in strings})))


def parse_readout(readout: str | Readout) -> Readout:
    """Read text such as ``"Z0"`` or ``"0.5*X1 Z2 - Y0 + 1"``.

    A readout object is returned as it is.
    """
    if isinstance(readout, PauliSum | Probability):
        return readout
    if not isinstance(readout, str):
        raise InputError(
            f"A readout is text such as '0.5*X1 Z2', a PauliSum or a Probability, not {readout!r}."
        )
    terms: list[tuple[float, PauliString]] = []
    position = 0
    while position < len(readout) or not terms:
        match = _TERM.match(readout, position)
        if not match or not (match["number"] or match["letters"]) or (terms and not match["sign"]):
            raise InputError(
                f"Cannot read the readout {readout!r} from character {position + 1}. "
                "Write a sum of Pauli strings with their qubits, such as 'Z0' or '0.5*X1 Z2 - Y0'."
            )
        letters = re.findall(r"([XYZ])(\d+)", match["letters"].upper())
        string = tuple(sorted((int(qubit), letter) for letter, qubit in letters))
        sign = (-1) ** match["sign"].count("-")  # joining terms with + gives "+ -0.5*X0"
        terms.append((sign * float(match["number"] or 1), string))
        position = match.end()
    return PauliSum(tuple(terms))


def parse_readouts(readouts: str | Readout | Iterable[str | Readout]) -> tuple[Readout, ...]:
    """Read one readout or several."""
    several = [readouts] if isinstance(readouts, str | PauliSum | Probability) else readouts
    return tuple(map(parse_readout, several))


def walsh_means(values: Any, xp: Any = np) -> Any:
    """The Walsh-Hadamard transform of the last axis, divided by its length."""
    *leading, size = values.shape
    for _ in range(size.bit_length() - 1):
        even, odd = values[..., ::2], values[..., 1::2]
        values = xp.concatenate([even + odd, even - odd], len(leading)) / 2
    return values


def _term_text(coefficient: float, string: PauliString) -> str:
    letters = " ".join(f"{letter}{qubit}" for qubit, letter in string)
    if not letters:
        return f"{coefficient:g}"
    return {1: "", -1: "-"}.get(coefficient, f"{coefficient:g}*") + letters  # type: ignore[call-overload,no-any-return]
