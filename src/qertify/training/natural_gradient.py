"""The Fubini-Study metric, which turns a gradient into the quantum natural gradient."""

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.limits import check_memory
from qertify.circuits import Circuit
from qertify.engines import ExactEngine
from qertify.engines.tangents import Tangents, tangent_bytes


class Metric:
    """g[i, j] = Re(<di|dj> - <di|state><state|dj>), where |di> is the derivative by weight i.

    It is the whole matrix, not a block-diagonal part, and is simulated whatever engine is in use.
    """

    def __init__(self, circuit: Circuit) -> None:
        circuit.unitary_gates("take the natural gradient, whose metric is that of pure states")
        self.bytes = tangent_bytes(circuit) + 32 * circuit.n_weights**2
        """The memory that one evaluation holds."""
        what = f"The natural gradient, with a state for each of {circuit.n_weights:,} weights,"
        check_memory(self.bytes, what, 'Use another optimiser, such as "l-bfgs-b".')
        self._tangents = Tangents(circuit, ExactEngine().state)

    def at(self, weights: FloatArray, rows: FloatArray) -> FloatArray:
        """The mean over the rows of inputs, as (weights, weights)."""
        total = np.zeros((len(weights), len(weights)))
        for row in rows:
            state, tangents = self._tangents.at(weights, row)
            parts = tangents.view(np.float64)
            along = tangents @ state.conj()
            total += parts @ parts.T - np.outer(along.conj(), along).real
        return total / len(rows)
