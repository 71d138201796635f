"""The predictor that a PAC-Bayes certificate covers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.backends.billing import one_bill
from qertify.certificates import Gaussian
from qertify.models.predictor import Randomised
from qertify.supervised.seeds import Seed, generator
from qertify.supervised.table_estimator import TableEstimator

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True, eq=False)
class RandomisedPredictor(Randomised):
    """Predicts each row with its own draw from ``posterior``, so two calls can disagree."""

    centre: TableEstimator
    posterior: Gaussian

    @property
    def estimator(self) -> TableEstimator:
        """The centre: the preprocessing and the posterior's mean. No certificate covers it."""
        return self.centre

    @one_bill
    def predict(self, X: Any, random_state: Seed = None) -> NDArray[Any]:
        """One prediction for each row. Give ``random_state`` to make the draws repeatable."""
        inputs = self.centre.circuit_inputs(X)
        rng = generator(random_state)
        outputs = []
        for rows in np.split(inputs, range(_ROWS_AT_ONCE, len(inputs), _ROWS_AT_ONCE)):
            draws = self.posterior.sample(len(rows), rng)
            outputs.append(self.centre.model_.outputs(rows[:, None], draws)[:, 0])
        return np.asarray(self.centre.decode(np.concatenate(outputs)))

    def __repr__(self) -> str:
        return f"RandomisedPredictor({self.centre!r})"
