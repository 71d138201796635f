"""``analyze``: how much a trained model can bend to its data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from qertify.base.arrays import FloatArray
from qertify.base.records import Result
from qertify.base.text import text_table, wrapped
from qertify.complexity import spectra
from qertify.complexity.entanglement import affordable_meyer_wallach
from qertify.complexity.fisher import as_rows, fisher_eigenvalues
from qertify.complexity.outside import measure_outside
from qertify.errors import InputError
from qertify.models import CircuitModel, Model
from qertify.models.conditions import EXACT, conditions_text
from qertify.models.outside import OutsidePredictor, adopted
from qertify.models.predictor import Predictor, predictor_in


@dataclass(frozen=True, eq=False)
class Analysis(Result):
    """The figures of "Entanglement as a Structural Complexity Axis".

    They are for a circuit's weights, without its head's.

    Attributes:
        effective_dimension: ln det(I + gamma F), for the Fisher matrix F. On the same rows, more
            tends to mean more overfitting. It can exceed the number of weights.
        fisher_eigenvalues: The spectrum of F, largest first, with one for each weight. Those above
            1 / gamma are the directions that the model really uses.
        rank: How many of them exceed 1e-12 of the largest.
        participation_ratio: How many directions share the information evenly.
        weights: How many weights the circuit has.
        live_weights: How many lie in the light cone of the readouts.
        dead_weights: How many do not, and so never change a prediction.
        entangling_power: The Meyer-Wallach measure, from 0 to 1, on as many of the rows as are
            quick to simulate. It is ``None`` if that is fewer than 16, and under noise.
        displacement: The squared distance that training moved the weights, or NaN if their start
            is not known.
        ranking_score: Orders circuits by the train-to-test gap to expect. It is not a bound.
        rows: The number of training rows or episodes in the ranking score.
        gamma: The scale of the effective dimension.
        outputs: What the outputs of a Torch model or a QNode were read as.
        computed_on: The simulation and noise behind the figures, in words.
    """

    effective_dimension: float
    fisher_eigenvalues: FloatArray
    rank: int
    participation_ratio: float
    weights: int
    live_weights: int
    dead_weights: int
    entangling_power: float | None
    displacement: float
    ranking_score: float
    rows: int
    gamma: float
    outputs: str | None = None
    computed_on: str = EXACT

    @classmethod
    def of_spectrum(
        cls,
        eigenvalues: FloatArray,
        *,
        live_weights: int,
        moved: FloatArray | None,
        entangling_power: float | None,
        rows: int,
        gamma: float,
        outputs: str | None = None,
        computed_on: str = EXACT,
        **ranking: float,
    ) -> Self:
        """``moved`` is w - w0, and ``ranking`` holds the ranking score's tau, delta and kappa."""
        dimension = spectra.effective_dimension(eigenvalues, gamma)
        displacement = score = math.nan
        if moved is not None:
            displacement = float(moved @ moved)
            score = spectra.ranking_score(displacement, dimension, rows, **ranking)
        return cls(
            effective_dimension=dimension,
            fisher_eigenvalues=eigenvalues,
            rank=int(np.count_nonzero(eigenvalues)),
            participation_ratio=spectra.participation_ratio(eigenvalues),
            weights=len(eigenvalues),
            live_weights=live_weights,
            dead_weights=len(eigenvalues) - live_weights,
            entangling_power=entangling_power,
            displacement=displacement,
            ranking_score=score,
            rows=rows,
            gamma=gamma,
            outputs=outputs,
            computed_on=computed_on,
        )

    def table(self) -> list[tuple[str, str, str]]:
        """Each figure's name, value and meaning."""
        dimension = f"{self.effective_dimension:.1f}"
        live = f"{self.live_weights} of {self.weights}"
        ratio = f"{self.participation_ratio:.1f}"
        power = _shown(self.entangling_power, ".2f")
        moved = _shown(self.displacement, ".3g")
        score = _shown(self.ranking_score, ".3f")
        reading = [("Outputs read as", self.outputs or "", "outputs= sets another reading")]
        return [
            ("Fisher effective dimension", dimension, "how freely it can bend to its data"),
            ("Live weights", live, "those that can change a prediction"),
            ("Dead weights", str(self.dead_weights), "outside the light cone of the readouts"),
            ("Fisher rank", str(self.rank), "independent directions among the live weights"),
            ("Participation ratio", ratio, "how many of those directions matter"),
            ("Entangling power", power, "Meyer-Wallach, from 0 (none) to 1; pure states only"),
            ("Displacement", moved, "squared distance that training moved the weights"),
            ("Ranking score", score, "lower tends to overfit less; not a bound"),
            *(reading if self.outputs else []),
        ]

    def remark(self) -> str:
        """What the figures were computed on, unless that goes without saying."""
        return "" if self.computed_on == EXACT else f"Computed on {self.computed_on}."

    def __str__(self) -> str:
        return f"{text_table(self.table())}\n{wrapped(self.remark())}".rstrip()


def _shown(figure: float | None, spec: str) -> str:
    return "unavailable" if figure is None or math.isnan(figure) else format(figure, spec)


def analyze(
    model: Any,
    X: Any = None,
    *,
    rows: int | None = None,
    gamma: float = spectra.GAMMA,
    tau: float = 1.0,
    delta: float = 0.05,
    kappa: float = 1.0,
    entanglement: bool = True,
    outputs: str | None = None,
    weights: Mapping[str, Any] | None = None,
) -> Any:
    """Measure how freely a trained model can bend to its data. No labels are needed.

    The circuit's noise channels count. Shots and backends do not: the model is simulated exactly,
    so nothing is sent to a device, and ``.computed_on`` says so.

    Args:
        model: A fitted estimator, a pipeline or search that ends in one, a policy, a value
            function, a graph policy, a ``CircuitModel``, a QNode, a Torch model that holds a
            quantum layer, or Qiskit's ``VQC``, ``VQR`` or one of its networks. A randomised one
            is taken at its mean.
        X: Rows or observations, best held-out ones. A graph policy takes instances, and by default
            draws new ones.
        rows: The size of the training set, for the ranking score. By default it is what the model
            was trained on, or else ``len(X)``.
        gamma: The scale of the effective dimension.
        tau: The width of the prior in the ranking score.
        delta: The chance of failure in the ranking score.
        kappa: How many rows count as one independent sample in the ranking score.
        entanglement: False skips Meyer-Wallach, the one figure that needs the whole circuit.
        outputs: What a Torch model's or a QNode's outputs are, as in ``certify_fitted``.
        weights: A QNode's trained arguments by name, or the weights of a bare Qiskit network.

    Returns:
        An ``Analysis``, with ``effective_dimension``, ``fisher_eigenvalues``, ``live_weights``,
        ``entangling_power`` and ``ranking_score``.

    Raises:
        TooLargeError: Both the live weights and the rows times outputs exceed 8,192.

    Example:
        >>> import qertify as qt
        >>> model = qt.CircuitModel.start(qt.hardware_efficient(3, 1, "none"), rng=0)
        >>> qt.analyze(model, [[0.1, 0.2, 0.3]]).entangling_power
        0.0
    """
    options: dict[str, Any] = {"gamma": gamma, "tau": tau, "delta": delta, "kappa": kappa}
    if isinstance(model, Model) and not isinstance(model, Predictor):
        return _of_model(model, as_rows(X), rows=rows, entanglement=False, **options)
    model = adopted(model, X, outputs=outputs, weights=weights, simulated=True)
    found = predictor_in(model, "analyse", "For a circuit that is not trained, call inspect.")
    predictor = found.core
    X = None if X is None else found.rows_for_core(X)
    rows = predictor.training_history().units if rows is None else rows
    if own := predictor.own_analysis(X, rows=rows, entanglement=entanglement, **options):
        return own
    if X is None:
        raise InputError(f"Give the rows to analyse the {type(model).__name__} on, as X.")
    if isinstance(predictor, OutsidePredictor):
        measured = measure_outside(predictor, X, entanglement)
        return Analysis.of_spectrum(rows=len(X) if rows is None else rows, **measured, **options)
    inputs = as_rows(predictor.circuit_inputs(X))
    return _of_model(
        predictor.circuit_model(), inputs, rows=rows, entanglement=entanglement, **options
    )


def computed_on(model: CircuitModel) -> str:
    """What stands in for the model's engine in an analysis, in words."""
    noise = model.noise_text()
    text = conditions_text(model.simulated().engine, noise)
    if model.engine.exact:
        return text
    return f"{text}{'' if noise else ' without noise'}, and not on the model's {model.engine.name}"


def _of_model(
    model: Model, inputs: FloatArray, *, rows: int | None, entanglement: bool, **options: Any
) -> Analysis:
    is_live, power = np.ones(len(model.parameters), dtype=np.bool_), None
    if isinstance(model, CircuitModel):
        options["computed_on"] = computed_on(model)
        model = model.simulated()
        is_live = model.live_parameters[: model.circuit.n_weights]
        if entanglement:
            power = affordable_meyer_wallach(model.circuit, model.weights, inputs)
    return Analysis.of_spectrum(
        fisher_eigenvalues(model, inputs, is_live),
        live_weights=int(is_live.sum()),
        moved=(model.parameters - model.initial_parameters)[: len(is_live)],
        entangling_power=power,
        rows=len(inputs) if rows is None else rows,
        **options,
    )
