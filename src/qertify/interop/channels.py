"""Another framework's noise as the cheapest channels that equal it, and the way back."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray
from qertify.circuits import Channel, Circuit, Gate, PauliSum, Readout
from qertify.circuits.channels import LETTERS, READOUT_ERROR
from qertify.errors import InputError
from qertify.interop.refusals import unsupported

_ROUNDING = 1e-12
_SIGNS = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]])
"""Whether a letter, in the order of ``LETTERS``, commutes with an error I, X, Y or Z."""
_WITHOUT_IDENTITY = [4 * first + second for first in (1, 2, 3) for second in (1, 2, 3)]


def channels_of(operators: Iterable[ArrayLike], qubits: Sequence[int]) -> list[Channel]:
    """The channels, in turn, that equal a Kraus map. The first qubit is the top bit of its rows.

    A general map on two qubits costs several times more than its factors, where it has any.
    """
    if len(qubits) > 2:
        raise unsupported(f"noise on {len(qubits)} qubits at once", "use channels on one or two")
    whole = Channel.from_kraus(operators, qubits)
    return _simplest(whole.transfer, whole.qubits)


def _simplest(transfer: FloatArray, qubits: tuple[int, ...]) -> list[Channel]:
    if _are_equal(transfer, np.eye(len(transfer))):
        return []
    suffix = "2" if len(qubits) == 2 else ""
    if _are_equal(transfer, np.diag(transfer.diagonal())):
        chances = pauli_chances(transfer)[1:]
        chances /= max(chances.sum(), 1)
        if _are_equal(chances, chances.mean()):
            return [Channel("depolarising" + suffix, qubits, (min(float(chances.sum()), 1.0),))]
        return [Channel("pauli_error" + suffix, qubits, tuple(chances.tolist()))]
    if len(qubits) == 2 and (factors := _factors(transfer, qubits)):
        return factors
    return [Channel("transfer" + suffix, qubits, tuple(transfer.ravel().tolist()))]


def pauli_chances(transfer: FloatArray) -> FloatArray:
    """A Pauli channel's chance of each error, in alphabetical order from the identity."""
    signs = _SIGNS if len(transfer) == 4 else np.kron(_SIGNS, _SIGNS)
    return np.asarray(np.clip(transfer.diagonal() @ signs / len(transfer), 0, 1))


def _factors(transfer: FloatArray, qubits: tuple[int, ...]) -> list[Channel]:
    """Depolarising noise, before or after a channel on each qubit, if that is what this is."""
    first, second = transfer[::4, ::4], transfer[:4, :4]
    # Each qubit's own part is shrunk once, and so their product twice.
    product = np.kron(first[1:, 1:], second[1:, 1:])
    overlap = np.vdot(product, transfer[np.ix_(_WITHOUT_IDENTITY, _WITHOUT_IDENTITY)])
    shrinking = np.vdot(product, product) / overlap if abs(overlap) > _ROUNDING else 1.0
    scales = np.array([1, *[shrinking] * 15])
    for is_before in (True, False):
        by_letter = scales[None, :] if is_before else scales[:, None]
        local = transfer / by_letter
        parts = local[::4, ::4], local[:4, :4]
        if not _are_equal(local, np.kron(*parts)):
            continue
        try:
            shared = _simplest(np.diag(scales), qubits)
            own = [*_simplest(parts[0], qubits[:1]), *_simplest(parts[1], qubits[1:])]
        except InputError:  # a factor is not a channel by itself
            continue
        factors = shared + own if is_before else own + shared
        if not shared or _are_equal(shared[0].transfer.diagonal(), scales):
            return factors
    return []


def _are_equal(first: ArrayLike, second: ArrayLike) -> bool:
    return np.allclose(first, second, rtol=0, atol=_ROUNDING)


def exportable_gates(circuit: Circuit) -> list[Gate | Channel]:
    """The gates, with each readout error as noise on the state that gives the same readouts."""
    return [
        _on_the_state(gate, circuit)
        if isinstance(gate, Channel) and gate.name == READOUT_ERROR
        else gate
        for gate in circuit.gates
    ]


def _on_the_state(error: Channel, circuit: Circuit) -> Channel:
    """One channel serves every basis if it can. Otherwise the qubit must be read in only one."""
    (qubit,) = error.qubits
    one_for_zero, zero_for_one = error.parameters
    if one_for_zero == zero_for_one <= 2 / 3:
        return Channel("depolarising", error.qubits, (1.5 * one_for_zero,))
    letters = {letter for at, letter in letters_read(circuit.readouts) if at == qubit} or {"Z"}
    is_kept = [letter == "I" or letter in letters for letter in LETTERS]
    for transfer in (error.transfer, error.transfer * np.outer(is_kept, is_kept)):
        try:
            return Channel("transfer", error.qubits, tuple(transfer.ravel().tolist()))
        except InputError:
            continue
    raise InputError(
        f"Cannot export {error} on qubit {qubit}, which is read in {' and '.join(sorted(letters))}:"
        " no channel misreads them all so. Export the readouts of one basis at a time."
    )


def letters_read(readouts: Iterable[Readout]) -> Iterator[tuple[int, str]]:
    """Each qubit that is read, with its basis."""
    for readout in readouts:
        if isinstance(readout, PauliSum):
            yield from (pair for _, string in readout.terms for pair in string)
        else:
            yield from ((qubit, "Z") for qubit in readout.qubits)
