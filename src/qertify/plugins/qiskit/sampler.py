"""``QiskitSampler``."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BaseSamplerV2, DataBin, PrimitiveResult
from qiskit.primitives.containers.sampler_pub import SamplerPub

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.limits import check_memory
from qertify.engines.sampling import draw_outcomes
from qertify.plugins.qiskit.distributions import FEWER, Measured
from qertify.plugins.qiskit.jobs import finished_job
from qertify.plugins.qiskit.pubs import plain_values, values_of
from qertify.plugins.qiskit.results import Distribution, SamplerResult, Shots, packed


class QiskitSampler(BaseSamplerV2):  # type: ignore[misc]
    """A Qiskit sampler that runs on qertify, in place of ``StatevectorSampler``.

    Args:
        default_shots: For a call and a PUB that give none. With ``None`` there are no shots, as
            with the default sampler of ``VQC``, ``SamplerQNN`` and ``FidelityQuantumKernel``. A
            register is then no ``BitArray``: its ``get_counts`` and ``get_int_counts`` give exact
            probabilities.
        seed: Gives the same shots as it does in ``StatevectorSampler``. As there, a number starts
            the same random stream for each set of parameter values, and a ``Generator`` runs on.

    Example:
        >>> import qertify as qt
        >>> from qiskit import QuantumCircuit
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.x(0), circuit.measure_all()
        >>> qt.QiskitSampler().run([circuit]).result()[0].data.meas.get_counts()
        {'01': 1024}
    """

    def __init__(
        self, *, default_shots: int | None = 1024, seed: np.random.Generator | int | None = None
    ) -> None:
        self.default_shots = default_shots
        self.seed = seed

    def run(self, pubs: Iterable[Any], *, shots: int | None = None) -> Any:
        """Sample each PUB's classical registers.

        Args:
            pubs: As for any of Qiskit's samplers.
            shots: For the PUBs that give none.

        Returns:
            A finished job. Its ``result()`` raises ``QiskitError`` for what cannot run.
        """
        checked = list(_checked(list(pubs), self.default_shots if shots is None else shots))
        if not all(circuit.cregs for circuit in _distinct_circuits(checked)):
            warnings.warn(
                "A circuit has no classical registers, so its result is empty. Add measurements.",
                stacklevel=2,
            )
        return finished_job(lambda: self._results(checked))

    def _results(self, pubs: Sequence["_Pub"]) -> Any:
        measured = {id(circuit): Measured(circuit) for circuit in _distinct_circuits(pubs)}

        def kind(pub: _Pub) -> tuple[object, ...]:
            own = measured[id(pub.circuit)]
            start = id(own) if own.reading.preparations else None
            return own.translation, start, own.registers, pub.shots

        results: list[Any] = []
        # Only neighbours are run together, so that a Generator is drawn from in the PUBs' order.
        for _, neighbours in itertools.groupby(pubs, kind):
            alike = list(neighbours)
            points = [measured[id(pub.circuit)].reading.points(pub.values) for pub in alike]
            results += self._sample(alike, measured[id(alike[0].circuit)], np.concatenate(points))
        return PrimitiveResult(results, metadata={"version": 2})

    def _sample(
        self, pubs: Sequence["_Pub"], measured: Measured, points: FloatArray
    ) -> Iterator[Any]:
        shots = pubs[0].shots
        arrays = self._shots(measured, points, shots) if shots else _distributions(measured, points)
        first = 0
        for pub in pubs:
            rows = slice(first, first + len(pub.values))
            first = rows.stop
            data: dict[str, Any] = {}
            for name, bits in measured.registers.items():
                own = arrays[name][rows].reshape(pub.shape + arrays[name].shape[1:])
                data[name] = Shots(own, len(bits)) if shots else Distribution(own, bits)
            metadata = {"shots": shots, "circuit_metadata": pub.circuit.metadata}
            yield SamplerResult(DataBin(**data, shape=pub.shape), metadata)

    def _shots(self, measured: Measured, points: FloatArray, shots: int) -> dict[str, Any]:
        """For each register, its bytes at each point and shot."""
        outcomes = 2**measured.translation.measured
        widths = {name: -(-len(bits) // 8) for name, bits in measured.registers.items()}
        check_memory(shots * (32 + len(points) * sum(widths.values())), "The shots", FEWER)
        arrays = {name: np.empty((len(points), shots, widths[name]), np.uint8) for name in widths}
        for rows, probabilities in measured.probabilities(points, shots):
            drawn = self._draw(probabilities, shots)
            for name, bits in measured.registers.items():
                if outcomes < drawn.size:
                    arrays[name][rows] = packed(np.arange(outcomes), bits).take(drawn, axis=0)
                else:
                    arrays[name][rows] = packed(drawn, bits)
        return arrays

    def _draw(self, probabilities: FloatArray, shots: int) -> IntArray:
        if self.seed is None or isinstance(self.seed, np.random.Generator):
            return draw_outcomes(probabilities, shots, np.random.default_rng(self.seed))
        drawn = [
            draw_outcomes(row, shots, np.random.default_rng(self.seed)) for row in probabilities
        ]
        return np.array(drawn)


def _distributions(measured: Measured, points: FloatArray) -> dict[str, Any]:
    """Each outcome's probability at each point, in one table that all the registers share."""
    outcomes = 2**measured.translation.measured
    check_memory(len(points) * 8 * outcomes, "The probabilities", FEWER)
    table = np.empty((len(points), outcomes))
    for rows, probabilities in measured.probabilities(points, 1):
        table[rows] = probabilities
    return dict.fromkeys(measured.registers, table)


class _Pub(NamedTuple):
    circuit: Any
    values: FloatArray
    shape: tuple[int, ...]
    shots: int | None


def _checked(pubs: Sequence[Any], shots: int | None) -> Iterator[_Pub]:
    """Qiskit checks the first PUB, and with it the shots, and any that is not plain."""
    for position, given in enumerate(pubs):
        if position and (plain := plain_values(given, values_at=1)):
            yield _Pub(given[0], *plain, shots)
        else:
            pub = SamplerPub.coerce(given, shots)
            yield _Pub(pub.circuit, values_of(pub), pub.shape, pub.shots)


def _distinct_circuits(pubs: Iterable[_Pub]) -> Iterable[Any]:
    return {id(pub.circuit): pub.circuit for pub in pubs}.values()
