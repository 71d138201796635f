"""A fitted ``QuantumKernelClassifier`` or ``QuantumKernelRegressor`` as plain data."""

from typing import Literal, Self

import numpy as np
from pydantic import Field

from qertify.engines import Engine
from qertify.storage.circuits import CircuitRecord
from qertify.storage.records import require
from qertify.storage.tables import TableRecord
from qertify.supervised import QuantumKernelClassifier, QuantumKernelRegressor
from qertify.supervised.kernel_estimator import MAX_LANDMARKS, KernelEstimator, feature_model


class Record(TableRecord):
    feature_map: CircuitRecord
    """Its readouts play no part."""
    weights: list[float]
    kernel: Literal["fidelity", "projected"]
    gamma: float = Field(ge=0)
    bandwidth: float = Field(gt=0)
    ridge: float = Field(gt=0)
    landmarks: list[list[float]] = Field(min_length=1, max_length=MAX_LANDMARKS)
    """The circuit's inputs for training rows, bandwidth included."""
    coefficients: list[list[float]]
    """One row for each landmark."""
    bias: list[float]

    @classmethod
    def of(cls, model: KernelEstimator) -> Self:
        return cls.of_table(
            model,
            feature_map=CircuitRecord.of(model.model_.circuit.with_readouts("Z0")),
            weights=model.model_.weights.tolist(),
            kernel=model.kernel_,
            gamma=model.gamma_,
            bandwidth=model.bandwidth_,
            ridge=model.ridge_,
            landmarks=model.landmarks_.tolist(),
            coefficients=model.dual_coef_.tolist(),
            bias=model.intercept_.tolist(),
        )

    def build(self, engine: Engine) -> KernelEstimator:
        trained = feature_model(self.feature_map.build(), np.array(self.weights), engine)
        model: KernelEstimator = self.restored(
            QuantumKernelClassifier, QuantumKernelRegressor, trained
        )
        widths = {len(row) for row in self.landmarks}
        require(widths == {trained.circuit.n_inputs}, "its landmarks do not fit its circuit")
        widths = {len(row) for row in [*self.coefficients, self.bias]}
        fits = widths == {self.target.outputs} and len(self.coefficients) == len(self.landmarks)
        require(fits, "its coefficients do not fit its landmarks and its target")
        model.kernel_, model.gamma_ = self.kernel, self.gamma
        model.bandwidth_, model.ridge_ = self.bandwidth, self.ridge
        model.landmarks_ = np.array(self.landmarks)
        model.dual_coef_, model.intercept_ = np.array(self.coefficients), np.array(self.bias)
        model.loss_curve_ = np.zeros(0)
        return model
