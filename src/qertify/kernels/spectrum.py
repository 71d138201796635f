"""What a kernel matrix's eigenvalues and entries say about learning with it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.base.checks import check_number
from qertify.base.records import Result
from qertify.base.text import text_table, wrapped
from qertify.errors import InputError

_FAR = 0.05
_EVEN = 1e-3
_NOISE = 1e-13


@dataclass(frozen=True, eq=False, repr=False)
class KernelAnalysis(Result):
    """Figures for one kernel on some rows. They compare kernels, and none is a bound.

    Attributes:
        effective_dimension: The sum of ``e / (e + level)`` over the eigenvalues: how many
            directions a ridge fit uses. It is not on the scale of the Fisher one.
        eigenvalues: Of the matrix over its number of rows, largest first. They add up to 1.
        level: The ridge, over the number of training rows.
        rank: How many eigenvalues are not zero.
        mean_similarity: The mean of the entries off the diagonal.
        similarity_spread: Their standard deviation.
        nearest_similarity: The median, over the rows, of the entry for the nearest other row.
        concentrated: Whether that median is under 0.05, or the spread under 0.001.
        rows: How many rows were analysed.
    """

    effective_dimension: float
    eigenvalues: FloatArray
    level: float
    rank: int
    mean_similarity: float
    similarity_spread: float
    nearest_similarity: float
    concentrated: bool
    rows: int

    def verdict(self) -> str:
        """Whether the kernel has concentrated, and what to do about it."""
        if not self.concentrated:
            return "The kernel has not concentrated: it finds some rows more alike than others."
        if self.nearest_similarity < _FAR:
            return (
                "The kernel has concentrated: a typical row is nearly orthogonal to every other, so"
                " a model can memorise its training rows and say little about new ones. Lower the"
                " bandwidth, or use fewer qubits or the projected kernel."
            )
        remedy = "Raise the bandwidth" if self.mean_similarity > 0.99 else "Use fewer layers"
        return (
            f"The kernel has concentrated: all pairs of rows give about {self.mean_similarity:.3g},"
            f" so shots or noise would hide their differences. {remedy}."
        )

    def table(self) -> list[tuple[str, str, str]]:
        """Each figure's name, value and meaning."""
        dimension = f"{self.effective_dimension:.1f}"
        return [
            ("Effective dimension", dimension, "directions that the ridge leaves free"),
            ("Kernel rank", f"{self.rank:,} of {self.rows:,}", "independent directions in all"),
            ("Mean similarity", f"{self.mean_similarity:.3g}", "of two different rows"),
            ("Spread", f"{self.similarity_spread:.3g}", "the standard deviation of that"),
            ("Nearest similarity", f"{self.nearest_similarity:.3g}", "a typical row's best match"),
        ]

    def __str__(self) -> str:
        return f"{text_table(self.table())}\n{wrapped(self.verdict())}"


def analyze_kernel(
    matrix: ArrayLike, ridge: float = 1.0, training_rows: int | None = None
) -> KernelAnalysis:
    """Find a kernel's spectrum and effective dimension, and whether it has concentrated.

    Args:
        matrix: The kernel of some rows with themselves.
        ridge: What a fit adds to the diagonal.
        training_rows: How many rows that fit has. The default is those of the matrix.

    Returns:
        The ``.eigenvalues``, the ``.effective_dimension``, and ``.concentrated``.

    Example:
        >>> import numpy as np
        >>> import qertify as qt
        >>> found = qt.kernels.analyze_kernel(np.eye(10))
        >>> round(found.effective_dimension), found.concentrated
        (5, True)
    """
    matrix = as_floats(matrix, "matrix")
    check_finite(matrix, "matrix")
    check_number("ridge", ridge, least=1e-12)
    rows = len(np.atleast_1d(matrix))
    if matrix.shape != (rows, rows) or rows < 2 or not np.allclose(matrix, matrix.T, atol=1e-6):
        raise InputError(
            "Give the symmetric kernel of two or more rows with themselves. This one has"
            f" shape {matrix.shape}."
        )
    eigenvalues = np.linalg.eigvalsh(matrix)[::-1] / rows
    eigenvalues[eigenvalues < _NOISE] = 0.0
    live = eigenvalues[eigenvalues > 0]
    level = ridge / (training_rows or rows)
    others = matrix[~np.eye(rows, dtype=bool)].reshape(rows, rows - 1)
    nearest, spread = float(np.median(others.max(axis=1))), float(others.std())
    return KernelAnalysis(
        effective_dimension=float(np.sum(live / (live + level))),
        eigenvalues=eigenvalues,
        level=level,
        rank=len(live),
        mean_similarity=float(others.mean()),
        similarity_spread=spread,
        nearest_similarity=nearest,
        concentrated=nearest < _FAR or (spread < _EVEN and rows > 2),
        rows=rows,
    )
