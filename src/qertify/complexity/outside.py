"""The Fisher spectrum of the circuits in a Torch model, a QNode or a Qiskit network."""

from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.complexity.entanglement import affordable_meyer_wallach
from qertify.complexity.fisher import fisher_eigenvalues
from qertify.models import CircuitModel, Head
from qertify.models.conditions import conditions_text
from qertify.models.outside import OutsidePredictor


class _AsModel:
    """The part of ``Model`` that a Fisher matrix needs, with logits for outputs."""

    def __init__(self, predictor: OutsidePredictor, parameters: FloatArray) -> None:
        self._predictor = predictor
        self.parameters = parameters
        self.head = Head(predictor.reading.link)

    def outputs(self, rows: FloatArray) -> FloatArray:
        return self._predictor.reading.as_logits(self._exact_outputs(rows))[0]

    def jacobian(self, rows: FloatArray) -> FloatArray:
        slopes = self._predictor.reading.as_logits(self._exact_outputs(rows))[1]
        jacobians = [self._predictor.program.jacobian(row) for row in rows]
        return np.asarray(slopes[..., None] * jacobians)

    def _exact_outputs(self, rows: FloatArray) -> FloatArray:
        return np.array([self._predictor.program.exact_outputs(row) for row in rows])


def measure_outside(predictor: OutsidePredictor, X: Any, entanglement: bool) -> dict[str, Any]:
    """What ``Analysis.of_spectrum`` needs. Classical layers count as preprocessing and head."""
    rows, program = predictor.rows(X), predictor.program
    layers = program.layers()
    weights = np.concatenate([own for _, own in layers])
    models = [CircuitModel.start(circuit, Head("identity"), weights=own) for circuit, own in layers]
    is_live = np.concatenate([one.live_parameters[: one.circuit.n_weights] for one in models])
    model: Any = _AsModel(predictor, weights)
    eigenvalues = fisher_eigenvalues(model, rows, is_live)
    start, power = program.initial_weights(), None
    if entanglement and len(layers) == 1:
        power = affordable_meyer_wallach(*layers[0], program.circuit_inputs(rows))
    noises = (one.noise_text() for one in models)
    return {
        "eigenvalues": eigenvalues,
        "live_weights": int(is_live.sum()),
        "moved": None if start is None else weights - start,
        "entangling_power": power,
        "computed_on": conditions_text(models[0].engine, next(filter(None, noises), None)),
        "outputs": predictor.reading.name,
    }
