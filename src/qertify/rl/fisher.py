"""A policy's Fisher analysis within its action masks."""

from typing import Any

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray
from qertify.complexity import Analysis, analyze
from qertify.complexity.fisher import fisher_eigenvalues
from qertify.models import CircuitModel
from qertify.rl.actions import masked


def analyze_within_masks(
    model: CircuitModel, inputs: FloatArray, allowed: BoolArray | None, **options: Any
) -> Analysis:
    """As ``analyze``. An action that a mask rules out adds nothing to the Fisher matrix."""
    analysis: Analysis = analyze(model, inputs, **options)
    if allowed is None or model.head.link == "identity":
        return analysis
    weights = model.circuit.n_weights
    within: Any = _WithinMasks(model.simulated())
    return Analysis.of_spectrum(
        fisher_eigenvalues(within, np.hstack([inputs, allowed]), model.live_parameters[:weights]),
        live_weights=analysis.live_weights,
        moved=(model.parameters - model.initial_parameters)[:weights],
        entangling_power=analysis.entangling_power,
        rows=analysis.rows,
        gamma=analysis.gamma,
        computed_on=analysis.computed_on,
        **{name: options[name] for name in ("tau", "delta", "kappa") if name in options},
    )


class _WithinMasks:
    """As much of a ``Model`` as the Fisher matrix asks for. A row is the inputs, then the mask."""

    def __init__(self, model: CircuitModel) -> None:
        self.head, self.parameters = model.head, model.parameters
        self._model, self._width = model, model.circuit.n_inputs

    def outputs(self, rows: FloatArray) -> FloatArray:
        return masked(self._model.outputs(rows[:, : self._width]), rows[:, self._width :] > 0)

    def jacobian(self, rows: FloatArray) -> FloatArray:
        return self._model.jacobian(rows[:, : self._width])
