"""``OutsidePredictor``: a program that was trained outside qertify, behind the contract."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.errors import InputError
from qertify.models.circuit_model import CircuitModel
from qertify.models.heads import Head
from qertify.models.predictor import Predictor, is_a
from qertify.models.programs import FunctionProgram, QiskitProgram, TorchProgram
from qertify.models.readings import reading_of

_EXAMPLE_ROWS = 4
_ALGORITHMS = "qiskit_machine_learning.algorithms"


class OutsidePredictor(Predictor):
    """What a certificate of a Torch, PennyLane or Qiskit model covers. ``predict`` answers."""

    def __init__(
        self,
        program: TorchProgram | FunctionProgram,
        X: Any,
        *,
        outputs: str | None,
        classes: Sequence[Any] | None,
        simulated: bool,
    ) -> None:
        self.program = program
        self._row_shape = np.shape(X)[1:]
        run = program.exact_outputs if simulated else program.outputs
        example = np.array([run(row) for row in self.rows(X)[:_EXAMPLE_ROWS]])
        self.reading = reading_of(outputs, example)
        self.width = example.shape[1]
        self.classifies = self.reading.link != "identity"
        if not self.classifies:
            return
        usual = (-1, 1) if outputs == "sign" else range(max(2, self.width))
        self.classes_ = np.array(list(usual if classes is None else classes))
        if not len(set(self.classes_.tolist())) == len(self.classes_) == len(usual):
            raise InputError(f"classes must list {len(usual)} different labels, not {classes}.")

    def rows(self, X: Any) -> FloatArray:
        """``X`` as numbers, with each row in the shape that the program takes."""
        rows = as_floats(X.cpu() if is_a(X, "torch", "Tensor") else X, "X")
        check_finite(rows, "X")
        if not rows.ndim or not rows.size or rows[0].size != np.prod(self._row_shape):
            raise InputError(f"X has the shape {rows.shape}; give rows of shape {self._row_shape}.")
        return rows.reshape(len(rows), *self._row_shape)

    def outputs(self, X: Any) -> FloatArray:
        """The program's own, as (rows, outputs)."""
        if isinstance(self.program, QiskitProgram):
            outputs = self.program.batch_outputs(self.rows(X))
        else:
            outputs = np.array([self.program.outputs(row) for row in self.rows(X)])
        check_finite(outputs, "outputs")
        return outputs

    def predict(self, X: Any) -> NDArray[Any]:
        """One label or value for each row."""
        outputs = self.outputs(X)
        if self.classifies:
            return np.asarray(self.classes_[self.reading.chosen(outputs)])
        return outputs if self.width > 1 else outputs[:, 0]

    def decision_function(self, X: Any) -> FloatArray:
        """The outputs, with probabilities turned into logits."""
        outputs = self.outputs(X)
        return self.reading.as_logits(outputs)[0] if self.reading.span == (0, 1) else outputs

    def check_labels(self, labels: NDArray[Any]) -> None:
        """Refuse targets that it can never give, which mean that they are coded in another way."""
        if not self.classifies:
            if (targets := labels[0].size) != self.width:
                raise InputError(
                    f"The model gives {self.width} values for each row, and y has {targets}."
                )
            return
        known = self.classes_.tolist()
        for label in set(labels.tolist()) - set(known):
            raise InputError(
                f"y has the label {label!r}, and the model's outputs are read as the classes"
                f" {known}. List its labels in the order of its outputs, as classes=."
            )

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags("classifier" if self.classifies else "regressor", TargetTags(required=True))

    def rule(self) -> str:
        """How outputs become answers, in words."""
        if not self.classifies:
            return "whose output is the prediction"
        labels = self.classes_.tolist()
        if self.reading.threshold is None:
            return f"whose largest output picks from the classes {labels}"
        return (
            f"which answers {labels[1]!r} where its output is above {self.reading.threshold:g},"
            f" and else {labels[0]!r}"
        )

    def circuit_model(self) -> CircuitModel:
        circuit, weights = self.program.layers()[0]
        return CircuitModel.start(circuit, Head("identity"), weights=weights)

    def runs_on(self) -> None:
        """It runs itself."""

    def description(self) -> str:
        return f"A trained {self.program.name}, {self.rule()}."

    def __repr__(self) -> str:
        return f"<{self.description()}>"


def is_outside(model: Any) -> bool:
    """Whether it is Qiskit's, or a program to call, as a Torch module or a QNode is."""
    is_known = isinstance(model, Predictor | type) or hasattr(model, "__sklearn_tags__")
    return _is_qiskits(model) or (callable(model) and not is_known)


def adopted(
    model: Any,
    X: Any,
    *,
    outputs: str | None,
    weights: Mapping[str, Any] | None,
    classes: Sequence[Any] | None = None,
    simulated: bool = False,
) -> Any:
    """A Torch module, a function or Qiskit's model as an ``OutsidePredictor``. All else stays.

    With ``simulated``, nothing is sent to a QNode's own device or to a network's own primitive.
    """
    if not is_outside(model):
        if any(option is not None for option in (outputs, weights, classes)):
            raise InputError(
                "outputs, weights and classes are for a Torch model, a QNode or a Qiskit network. A"
                f" {type(model).__name__} knows its own."
            )
        return model
    if is_a(X, "torch.utils.data", "Dataset") or not np.shape(X):
        raise InputError(
            "Give the rows as X: one array, tensor or DataFrame. From a DataLoader of rows and"
            " labels, that is X, y = map(torch.cat, zip(*loader))."
        )
    program: TorchProgram | FunctionProgram
    if _is_qiskits(model):
        program = QiskitProgram(model, weights)
        outputs = outputs or _outputs_of(model)
        classes = _labels_of(model) if classes is None else classes
    elif not is_a(model, "torch.nn", "Module"):
        program = FunctionProgram(model, weights, X)
    elif weights is None:
        program = TorchProgram(model, X, simulated)
    else:
        raise InputError("A Torch model holds its own weights. Leave weights out.")
    return OutsidePredictor(program, X, outputs=outputs, classes=classes, simulated=simulated)


def _is_qiskits(model: Any) -> bool:
    is_network = is_a(model, "qiskit_machine_learning.neural_networks", "NeuralNetwork")
    return is_network or is_a(model, _ALGORITHMS, "TrainableModel")


def _outputs_of(model: Any) -> str | None:
    """How Qiskit's own ``predict`` reads its network."""
    if is_a(model, _ALGORITHMS, "NeuralNetworkRegressor"):
        return "values"
    is_classifier = is_a(model, _ALGORITHMS, "NeuralNetworkClassifier")
    return "sign" if is_classifier and model.neural_network.output_shape == (1,) else None


def _labels_of(model: Any) -> Any:
    """Those that a Qiskit classifier was fitted on, unless it took them as they were."""
    encoder = getattr(model, "_target_encoder", None)
    return getattr(encoder, "categories_", [getattr(encoder, "classes_", None)])[0]
