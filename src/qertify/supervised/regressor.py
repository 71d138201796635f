"""``QuantumRegressor``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.models import Head
from qertify.supervised.default_circuit import with_enough_readouts
from qertify.supervised.estimator import QuantumEstimator
from qertify.supervised.table_targets import TableRegressor


class QuantumRegressor(TableRegressor, QuantumEstimator):
    """A circuit that predicts one number or several, as a scikit-learn estimator.

    It takes the settings of ``QuantumClassifier``, but for ``class_weight``. The ``loss`` is
    "squared" (the default), which learns the mean, or "absolute", which learns the median. The
    default ``head`` is a trained sum of the readouts plus a bias. ``y`` may have a column for each
    of several targets. Preprocessing also standardises each target.

    Attributes:
        target_mean_: What is added to each scaled output of the head.
        target_scale_: What each output is multiplied by.

    Example:
        >>> import numpy as np
        >>> import qertify as qt
        >>> X = np.linspace(-1, 1, 40)[:, None]
        >>> qt.QuantumRegressor(random_state=0).fit(X, X[:, 0] ** 2).score(X, X[:, 0] ** 2) > 0.95
        True
    """

    _LOSSES = ("squared", "absolute")
    _DECAY = 0.6

    def _misses(self, outputs: FloatArray, targets: NDArray[Any]) -> NDArray[Any]:
        power = 1 if self.loss == "absolute" else 2
        return np.asarray(np.mean(np.abs(outputs - targets) ** power, axis=1))

    def _n_logits(self) -> int:
        return self.n_outputs_

    def _with_head(self, circuit: Circuit) -> tuple[Circuit, Head]:
        if self.head is not None:
            return circuit, self.head
        circuit = with_enough_readouts(circuit, self.n_outputs_)
        return circuit, Head.for_value(len(circuit.readouts), self.n_outputs_)

    def check_head(self, circuit: Circuit, head: Head) -> None:
        outputs = head.dense_outputs or len(circuit.readouts)
        if (head.link, outputs) != ("identity", self.n_outputs_):
            raise InputError(
                f"A {head.link} head with {outputs} outputs cannot predict {self.n_outputs_}"
                f" number(s). Use Head('identity', dense_outputs={self.n_outputs_}), or leave the"
                " head out."
            )
