"""Whether a circuit sits on a barren plateau: are its gradients flat nearly everywhere?"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.records import Result
from qertify.circuits import Circuit, PauliSum, Readout
from qertify.complexity.fisher import as_rows
from qertify.complexity.spectra import GAMMA
from qertify.engines import jacobian

FLAT_VARIANCE = 1e-3
"""Below this, a typical gradient is lost in the noise of a thousand shots."""

_ROUNDING = 1e-26
_DRAWS = 16
_INPUTS = 8


@dataclass(frozen=True)
class Plateau(Result):
    """A circuit's gradients at random weights.

    Each readout is scaled so that its largest Pauli term is 1.

    Attributes:
        gradient_variance: The variance of a derivative over the random weights, for the weight and
            readout where it is largest.
        largest_eigenvalue: The mean of the top eigenvalue of the readouts' Fisher matrix.
        is_barren: Whether that variance is below 0.001, so that a thousand shots could not see a
            gradient, or that eigenvalue is below 1 / gamma.
    """

    gradient_variance: float
    largest_eigenvalue: float
    is_barren: bool

    def __str__(self) -> str:
        figures = (
            f"gradient variance {self.gradient_variance:.2g}, top Fisher eigenvalue"
            f" {self.largest_eigenvalue:.2g}"
        )
        if self.is_barren and self.gradient_variance < _ROUNDING:
            return (
                "Barren plateau: no weight moves the readouts at all, as when a symmetry fixes"
                " them. Change them."
            )
        if self.is_barren:
            return (
                f"Barren plateau: at random weights the readouts barely move ({figures}). Try fewer"
                " layers."
            )
        return f"No barren plateau at random weights (for readouts of unit size, {figures})."


def barren_plateau(circuit: Circuit, inputs: ArrayLike, seed: int = 0) -> Plateau:
    """Measure a circuit's gradients at 16 sets of weights, drawn uniformly from a full turn.

    Args:
        circuit: Any circuit.
        inputs: Rows of its inputs, of which up to 8 are used.
        seed: Draws the weights and those rows.

    Returns:
        A ``Plateau``, whose ``is_barren`` is the verdict.
    """
    rng = np.random.default_rng(seed)
    rows = as_rows(inputs)
    rows = rows[rng.choice(len(rows), min(len(rows), _INPUTS), replace=False)]
    gradients = jacobian(circuit, rng.uniform(-np.pi, np.pi, (_DRAWS, circuit.n_weights)), rows)
    if not gradients.size:
        return Plateau(0.0, 0.0, is_barren=False)
    gradients = gradients / np.array([_unit(readout) for readout in circuit.readouts])[:, None]
    variance = float(gradients.var(axis=0, ddof=1).mean(axis=0).max())
    norms = np.linalg.norm(gradients.reshape(_DRAWS, -1, circuit.n_weights), ord=2, axis=(1, 2))
    largest = float(np.mean(norms**2) / len(rows))
    return Plateau(variance, largest, is_barren=variance < FLAT_VARIANCE or GAMMA * largest < 1)


def _unit(readout: Readout) -> float:
    """Averaging a readout over many qubits shrinks its gradients, but makes no plateau."""
    if isinstance(readout, PauliSum):
        sizes = [abs(coefficient) for coefficient, string in readout.terms if string]
        return max(sizes, default=0.0) or 1.0
    return 0.5  # a probability spans half the range of a Pauli string
