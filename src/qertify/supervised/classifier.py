"""``QuantumClassifier``."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.models import Head
from qertify.supervised.default_circuit import with_enough_readouts
from qertify.supervised.estimator import QuantumEstimator
from qertify.supervised.table_targets import TableClassifier


class QuantumClassifier(TableClassifier, QuantumEstimator):
    """A circuit that predicts one of two or more classes, as a scikit-learn estimator.

    ``X`` is an array, or a DataFrame that may hold text and empty cells. ``y`` holds labels, or
    one-hot rows, whose columns are then the classes.

    Args:
        circuit: Any circuit with inputs. By default, one that is shaped to suit the table, in which
            every angle is a trained sum of all the features.
        qubits: Give this or ``layers`` to get the compact circuit, ``reuploading`` with up to eight
            features on each qubit. Noise, shots, a backend, ``preprocess=False``, and a head,
            starting weights or input range of your own also get that circuit, on 4 qubits.
        layers: The compact circuit's depth, by default 3.
        entangler: Which qubits the default or the compact circuit joins.
        head: How readouts become logits. By default, one readout decides between two classes, one
            readout for each class gives that class's logit, and any other number is mixed by a
            trained matrix. A circuit with too few readouts for its classes is also read in Z on its
            other qubits, and then in X and Y.
        loss: "cross_entropy" (the default), "hinge", "squared", or a function
            ``(outputs, targets) -> (mean loss, gradient)``.
        initial_weights: Where the circuit's weights start. By default they are drawn at random.
            If your own circuit has at most 50 weights and then fits poorly, ``fit`` tries wider
            starts and unscaled columns, and keeps an attempt that halves the training error.
        spread: The standard deviation of the starting weights about their centres.
        steps: Training steps. "auto" is half as many as there are rows: from 600 to 2,400 for the
            default circuit, and from 300 to 1,500 for any other.
        learning_rate: "auto" falls evenly from 0.12 to nothing for the default circuit. For any
            other it is 0.05, and with minibatches a tenth of that in the last quarter of the steps.
        optimiser: "adam" or "sgd".
        batch_size: Rows for each step, or None for all. "auto" is 64 or 128 for the default
            circuit. For any other it is all rows up to 512, and else 256.
        weight_decay: A number decays all parameters alike, in place of ``penalty``. For other
            circuits than the default, "auto" is 0 unless an angle holds a weight and an input.
        penalty: On the default circuit's weights: a multiple of the usual one, or "sparse", which
            favours few features in each angle. "auto" chooses by validation inside the training
            rows, which takes most of a fit's time. ``weight_decay`` or ``patience`` skips that.
        restarts: How many starts to train. The one with the lowest loss is kept.
        patience: Stop once the loss on the validation rows has stalled for this many steps.
        validation_fraction: The share of the rows that ``patience`` holds back.
        preprocess: False hands ``X`` to the circuit as it is. It must then have one column of
            numbers for each input, and no empty cells.
        input_range: The (low, high) that features are scaled to. By default, the widest within
            [-1, 1] over which no angle sweeps more than half a turn. That is positive if the
            circuit cannot tell x from -x.
        include: Columns, by name or position, to use even if they look like identifiers or dates.
        class_weight: "balanced" gives each class the same total weight, and a dict gives a label's
            rows that weight. ``predict_proba`` then describes the reweighted classes.
        noise: As for ``noisy``: a ``Noise``, a chance, or a device such as "fake_aachen". Every
            step of training and every prediction runs under it.
        shots: Measure each prediction with so many fresh shots. Training is on exact values, but
            for its last ``backend_steps``.
        engine: "auto", "statevector", "pauli", or a backend, which then makes every prediction.
        backend_steps: Small steps to take with shots or on a backend, after ``steps`` of exact
            training. By default 3, or none on a billed device.
        random_state: Seeds the starting weights, the batches and the shots.

    Attributes:
        classes_: The labels, sorted.
        model_: The trained ``CircuitModel``.
        preprocessor_: A ``Pipeline`` that encodes the columns and scales them, or None.
        penalty_: The default circuit's penalty, or None for any other circuit.
        loss_curve_: The training loss at each step.

    Example:
        >>> import qertify as qt
        >>> X, y = qt.load_dataset("iris")
        >>> qt.QuantumClassifier(random_state=0).fit(X, y).predict(X[:1]).tolist()
        ['setosa']
    """

    _LOSSES = ("cross_entropy", "hinge", "squared")
    _DECAY = 0.3

    def check_head(self, circuit: Circuit, head: Head) -> None:
        classes, outputs = len(self.classes_), head.dense_outputs or len(circuit.readouts)
        is_binary = head.link == "sigmoid" and outputs == 1 and classes == 2
        if (head.link, outputs) != ("softmax", classes) and not is_binary:
            raise InputError(
                f"A {head.link} head with {outputs} outputs cannot tell {classes} classes apart."
                f" Use Head('softmax', dense_outputs={classes}), or leave the head out."
            )

    def _misses(self, outputs: FloatArray, targets: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.decode(outputs) != self.classes_[targets])

    def _errors(self, outputs: FloatArray, targets: NDArray[Any]) -> FloatArray:
        """The Brier score: smoother than the error rate, and not swayed by one confident miss."""
        chances = self.chances(outputs)
        return np.asarray(((chances - np.eye(chances.shape[1])[targets]) ** 2).sum(axis=1))

    def _n_logits(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _with_head(self, circuit: Circuit) -> tuple[Circuit, Head]:
        classes, readouts = len(self.classes_), len(circuit.readouts)
        logits = self._n_logits()
        if self.head is not None:
            return circuit, self.head
        if self.circuit is not None and readouts in (logits, classes):
            return circuit, Head("sigmoid" if readouts == 1 else "softmax", bias=True)
        link = "sigmoid" if logits == 1 else "softmax"
        return with_enough_readouts(circuit, logits), Head(link, bias=True, dense_outputs=logits)


def paper_classifier(circuit: Circuit, random_state: Any = None) -> QuantumClassifier:
    """The settings that reproduce "Entanglement as a Structural Complexity Axis".

    They are not good defaults: p = sigmoid(alpha <Z0>) with alpha trained from 1, raw inputs, and
    600 full-batch steps of Adam at 0.08.

    Args:
        circuit: The circuit, with one readout and one input for each column.
        random_state: Seeds the starting weights.

    Returns:
        A classifier that is not yet fitted.

    Example:
        >>> import qertify as qt
        >>> qt.supervised.paper_classifier(qt.hardware_efficient(4, 2)).steps
        600
    """
    return QuantumClassifier(
        circuit,
        head=Head("sigmoid"),
        spread=0.3,
        steps=600,
        learning_rate=0.08,
        batch_size=None,
        weight_decay=0.0,
        restarts=1,
        preprocess=False,
        random_state=random_state,
    )
