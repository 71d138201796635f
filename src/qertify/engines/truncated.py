"""``TruncatedPaulis``: Pauli propagation that keeps the largest terms, and says what it lost."""

import functools
import threading
from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.checks import check_whole
from qertify.base.threads import map_threads
from qertify.circuits import Angle, Circuit, Readout
from qertify.circuits.paulis import Pauli
from qertify.circuits.pruning import live_steps
from qertify.circuits.rotations import Mixing, Step, local_strings, rotation_form
from qertify.engines.engine import Engine
from qertify.engines.propagation import Steps, propagate
from qertify.engines.slots import angle_values, points_of
from qertify.errors import InputError

_TERMS_AT_ONCE = 10**7
"""The kernel returns to Python, which then hears Ctrl-C, after handling about so many."""
_reports = threading.Lock()


class TruncatedPaulis(Engine):
    """An approximate engine for circuits past the exact ones, at its best under strong noise.

    It carries each readout back through the circuit as a sum of Pauli strings, and after each step
    drops all but the ``max_strings`` largest. Gradients are by parameter shift.

    Args:
        max_strings: How many strings to keep. Time grows in proportion.

    Attributes:
        error_bound: No value given so far is further than this from the exact one. It is the sum of
            the sizes of the dropped coefficients, and is often far above the true error. It
            does not cover derivatives, or runs in other processes.
        error_estimate: The largest root of the sum of their squares, which is the typical error for
            random angles. It is not a bound.

    Example:
        >>> import qertify as qt
        >>> engine = qt.TruncatedPaulis(max_strings=1)
        >>> circuit = qt.CircuitBuilder(1).ry(0.3, 0).rx(0.2, 0).build("Z0")
        >>> qt.expectation(circuit, engine=engine).round(4), round(engine.error_bound, 2)
        (array([[0.9363]]), 0.49)
    """

    exact = False

    def __init__(self, max_strings: int = 10_000) -> None:
        self.max_strings = check_whole("max_strings", max_strings, most=10**7)
        self.name = f"Pauli propagation with up to {self.max_strings:,} strings"
        self.error_bound = self.error_estimate = 0.0

    def __str__(self) -> str:
        return (
            f"{self.name}: error at most {self.error_bound:.3g}, and typically"
            f" {self.error_estimate:.3g}"
        )

    def __deepcopy__(self, memo: dict[int, Any]) -> "TruncatedPaulis":
        return self  # or an estimator's clone would run a copy, and this one would report no error

    def expectation(self, circuit: Circuit, weights: FloatArray, inputs: FloatArray) -> FloatArray:
        if circuit.amplitude_qubits:
            raise InputError('Pauli propagation takes no amplitude inputs. Use engine="auto".')
        points = points_of(weights, inputs)
        found = np.empty((len(points), len(circuit.readouts), 3))
        for position, route in enumerate(_routes(circuit)):
            angles = angle_values(circuit, route.angles, points)
            run = functools.partial(route.run, most=self.max_strings)
            found[:, position] = np.reshape(map_threads(run, angles), (-1, 3))
        values, lost, lost_squares = found.transpose(2, 0, 1)
        with _reports:
            self.error_bound = float(lost.max(initial=self.error_bound))
            self.error_estimate = float(np.sqrt(lost_squares).max(initial=self.error_estimate))
        return values.reshape(len(weights), inputs.shape[1], len(circuit.readouts))


@functools.lru_cache(maxsize=8)
def _routes(circuit: Circuit) -> list["_Route"]:
    return [_Route(circuit, readout) for readout in circuit.readouts]


class _Route:
    """One readout's way back through its light cone, in the kernel's arrays."""

    def __init__(self, circuit: Circuit, readout: Readout) -> None:
        form = rotation_form(circuit)
        self._words = -(-circuit.qubits // 64)
        terms: dict[Pauli, float] = {}
        for value, string in readout.as_pauli_sum().terms:
            pauli = form.frame.pull_back(string)
            terms[pauli] = terms.get(pauli, 0.0) + value * pauli.sign
        self._strings = self._rows([(pauli.x, pauli.z) for pauli in terms])
        self._values = np.array(list(terms.values()))
        steps = live_steps(form.steps, terms)[0][::-1]
        self._steps = self._packed(steps)
        turns = {at: step.angle for at, step in enumerate(steps) if not isinstance(step, Mixing)}
        self._turns = np.array(list(turns), np.int64)
        self.angles: list[Angle] = list(turns.values())

    def run(self, angles: FloatArray, most: int) -> list[float]:
        """The value, and the sums of the dropped values' sizes and squares."""
        stays, shares = self._steps.stays.copy(), self._steps.shares.copy()
        stays[self._turns, 1] = np.cos(angles)
        shares[self._steps.first_move[self._turns, 1]] = np.sin(angles)
        steps = self._steps._replace(stays=stays, shares=shares)
        strings, values, losses = self._strings, self._values, np.zeros(2)
        at_once = max(_TERMS_AT_ONCE // most, 1)
        for first in range(0, len(stays), at_once):
            stop = min(first + at_once, len(stays))
            strings, values, *lost = propagate(steps, first, stop, strings, values, most)
            losses += lost
        has_x = strings[:, : self._words].any(axis=1)
        return [values[~has_x].sum(), *losses]

    def _packed(self, steps: list[Step]) -> Steps:
        stays = np.ones((len(steps), 16))
        first_move = np.empty((len(steps), 17), np.int64)
        moves: list[tuple[Pauli, float]] = []
        for at, step in enumerate(steps):
            first_move[at] = len(moves)
            if not isinstance(step, Mixing):
                moves.append((step.pauli.turned(1), 0.0))
                first_move[at, 2:] = len(moves)
                continue
            local = local_strings(step.axes)
            stays[at, : len(local)] = step.transfer.diagonal()
            for after, before in np.argwhere(step.transfer).tolist():
                if after != before:
                    moves.append((local[before].times(local[after]), step.transfer[after, before]))
                    first_move[at, after + 1 :] = len(moves)
        return Steps(
            first_test=np.cumsum([0] + [len(step.axes) for step in steps]),
            tests=self._rows([(axis.z, axis.x) for step in steps for axis in step.axes[::-1]]),
            stays=stays,
            first_move=first_move,
            factors=self._rows([(factor.x, factor.z) for factor, _ in moves]),
            phases=np.array([factor.phase for factor, _ in moves], np.int64),
            shares=np.array([share for _, share in moves]),
        )

    def _rows(self, masks: list[tuple[int, int]]) -> IntArray:
        data = b"".join(mask.to_bytes(8 * self._words, "little") for pair in masks for mask in pair)
        return np.frombuffer(data, "<i8").astype(np.int64).reshape(len(masks), 2 * self._words)
