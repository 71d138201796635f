"""``Kernel``: how alike a circuit finds two rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qertify.autodiff import Framework, framework_of
from qertify.autodiff.frameworks import NUMPY, Array
from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.base.limits import check_memory
from qertify.circuits import Circuit
from qertify.circuits.circuit import check_circuit
from qertify.circuits.names import flat_weights
from qertify.engines import Engine
from qertify.engines.evaluate import check_inputs_order
from qertify.errors import InputError


@dataclass(frozen=True)
class Kernel:
    """A kernel with 1 on its diagonal. Only a call of the object itself checks its arguments."""

    circuit: Circuit
    engine: Engine

    def __post_init__(self) -> None:
        check_circuit(self.circuit)
        if not self.circuit.n_inputs:
            raise InputError(
                "The circuit has no inputs, so it finds all rows alike. Name its inputs when you"
                " import it."
            )

    def __call__(self, X: Any, Y: Any = None, weights: Any = None) -> Array:
        """The matrix, in the kind of array that is given."""
        weights = self.circuit.weight_centres if weights is None else weights
        framework = framework_of(X, Y, weights)
        Y = None if Y is X else Y
        if framework is not NUMPY:
            return self._traced(framework, weights, X, Y)
        rows = self.checked_rows(X, "X")
        columns = None if Y is None else self.checked_rows(Y, "Y")
        check_matrix_fits(len(rows), len(rows if columns is None else columns))
        return self.matrix(self.checked_weights(weights), rows, columns)

    def matrix(self, weights: FloatArray, X: FloatArray, Y: FloatArray | None = None) -> FloatArray:
        """(len(X), len(Y)). Without ``Y`` it is exactly symmetric."""
        raise NotImplementedError

    def gradient(
        self, weights: FloatArray, X: FloatArray, matrix: FloatArray, cotangent: FloatArray
    ) -> FloatArray:
        """The gradient of sum(cotangent * matrix) by the weights, for a symmetric cotangent."""
        raise NotImplementedError

    def has_live_weights(self) -> bool:
        """Whether any weight may change the kernel."""
        raise NotImplementedError

    def _traced(self, framework: Framework, weights: Any, X: Any, Y: Any) -> Array:
        """The matrix by the framework's own operations, which it can differentiate."""
        raise NotImplementedError

    def checked_rows(self, table: Any, name: str) -> FloatArray:
        check_inputs_order(self.circuit, table)
        rows = as_floats(table, name)
        if rows.shape[1:] != (self.circuit.n_inputs,):
            raise InputError(
                f"{name} has shape {rows.shape}, but the circuit has {self.circuit.n_inputs}"
                f" inputs. Pass (rows, {self.circuit.n_inputs})."
            )
        check_finite(rows, name)
        return rows

    def checked_weights(self, weights: Any) -> FloatArray:
        if isinstance(weights, Mapping):
            weights = flat_weights(self.circuit, weights)
        flat = as_floats(weights, "weights")
        self._check_one_set(flat.shape)
        check_finite(flat, "weights")
        return flat

    def _check_one_set(self, shape: tuple[int, ...]) -> None:
        if shape != (self.circuit.n_weights,):
            raise InputError(
                f"weights has shape {shape}, but the circuit has {self.circuit.n_weights} weights."
                f" Pass weights= as ({self.circuit.n_weights},), in the order of"
                " circuit.weight_names."
            )

    def _check_no_draws(self, found: Array) -> None:
        if len(found.shape) > 2:
            self._check_one_set((len(found), self.circuit.n_weights))


def check_matrix_fits(rows: int, columns: int, copies: int = 1) -> None:
    what = f"A kernel of {rows:,} by {columns:,} rows"
    check_memory(8 * rows * columns * copies, what, "Ask for fewer rows at a time.")
