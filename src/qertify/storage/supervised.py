"""A fitted ``QuantumClassifier`` or ``QuantumRegressor`` as plain data."""

from typing import Literal, Self

import numpy as np
from pydantic import NonNegativeFloat

from qertify.engines import Engine
from qertify.engines.shots import Shots
from qertify.models.conditions import noise_name
from qertify.storage.circuit_models import CircuitModelRecord, HeadRecord
from qertify.storage.tables import TableRecord
from qertify.supervised import QuantumClassifier, QuantumEstimator, QuantumRegressor


class Record(TableRecord):
    circuit_model: CircuitModelRecord
    given_head: HeadRecord | None
    penalty: NonNegativeFloat | Literal["sparse"] | None = None
    """What the default circuit was trained with."""

    @classmethod
    def of(cls, model: QuantumEstimator) -> Self:
        record = cls.of_table(
            model,
            circuit_model=CircuitModelRecord.of(model.model_),
            given_head=model.head and HeadRecord.of(model.head),
            penalty=model.penalty_,
        )
        if model.noise is not None:  # or a refit would go without it
            record.settings["noise"] = noise_name(model.noise)
        return record

    def build(self, engine: Engine) -> QuantumEstimator:
        trained = self.circuit_model.build(engine)
        model: QuantumEstimator = self.restored(QuantumClassifier, QuantumRegressor, trained)
        model.penalty_ = self.penalty
        model.head = None if self.given_head is None else self.given_head.build()
        if model.shots is not None and isinstance(engine, Shots):
            model.shots, model.engine = engine.shots, "auto"
        else:
            model.shots = None
        model.loss_curve_ = np.zeros(0)
        model.check_head(trained.circuit, trained.head)
        return model
