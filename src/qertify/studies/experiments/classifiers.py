"""The classification tasks of "Entanglement as a Structural Complexity Axis"."""

import dataclasses
import functools
import math
import tempfile
from typing import Any, NamedTuple

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.circuits import hardware_efficient
from qertify.complexity import GAMMA, Analysis, analyze, effective_dimension, fisher_matrix
from qertify.data.generators import SYNTHETIC, synthetic
from qertify.engines import Engine
from qertify.models import CircuitModel, Head
from qertify.models.conditions import with_noise
from qertify.studies.study import Study
from qertify.training import Schedule, fit

STEPS = 600
LEARNING_RATE = 0.08
DELTA = 0.05
INPUT_SCALE = math.pi
"""The paper leaves it out. This was picked because it matches Table 1."""
TEST_ROWS = 2000
FISHER_ROWS = 40
HARDWARE_TEST_ROWS = 40
POSTERIOR_DRAWS = 400
EIGENVALUES_KEPT = 10
CLASS_PAIRS = {
    "iris": ("versicolor", "virginica"),
    "wine": ("class_0", "class_1"),
    "digits": (3, 8),
}
CONTROLS: dict[str, dict[str, Any]] = {
    "matched accuracy": {"stop_at": 0.72},
    "readout Z1": {"readout": "Z1"},
    "SGD": {"optimiser": "sgd", "learning_rate": 0.5},
}
_OF_ANALYSIS = (
    "effective_dimension",
    "entangling_power",
    "displacement",
    "weights",
    "live_weights",
    "rank",
)


class Rows(NamedTuple):
    X: FloatArray
    y: IntArray

    def part(self, rows: slice | IntArray) -> "Rows":
        return Rows(self.X[rows], self.y[rows])

    def accuracy(self, model: CircuitModel, parameters: FloatArray | None = None) -> FloatArray:
        decisions = model.head.decide(model.outputs(self.X, parameters))
        return np.asarray((decisions == self.y).mean(axis=-1))

    def log_loss(self, model: CircuitModel, parameters: FloatArray | None = None) -> float:
        logits = model.outputs(self.X, parameters)[..., 0]
        return float(np.logaddexp(0, (1 - 2 * self.y) * logits).mean())


class Run(NamedTuple):
    """A trained classifier and its rows."""

    model: CircuitModel
    train: Rows
    test: Rows

    def accuracies(self) -> dict[str, float]:
        train, test = float(self.train.accuracy(self.model)), float(self.test.accuracy(self.model))
        return {"train_accuracy": train, "test_accuracy": test, "gap": train - test}

    def analysis(self, entanglement: bool = False) -> Analysis:
        found: Analysis = analyze(
            self.model,
            self.test.X[:FISHER_ROWS],
            rows=len(self.train.y),
            delta=DELTA,
            entanglement=entanglement,
        )
        return found


def classifier(
    entangler: str,
    seed: int,
    rows: int = 64,
    layers: int = 2,
    qubits: int = 4,
    data: str = "interaction",
    readout: str = "Z0",
    steps: int = STEPS,
    input_scale: float = INPUT_SCALE,
) -> dict[str, float | None]:
    """Train the paper's classifier, and measure its gap and the paper's predictors of it."""
    run = trained(Recipe(entangler, seed, rows, layers, qubits, data, readout, steps, input_scale))
    found = run.analysis(entanglement=qubits <= 4)
    return run.accuracies() | {name: getattr(found, name) for name in _OF_ANALYSIS}


def controlled(
    control: str, entangler: str, seed: int, steps: int = STEPS, input_scale: float = INPUT_SCALE
) -> dict[str, float]:
    run = train(entangler, seed, steps=steps, input_scale=input_scale, **CONTROLS[control])
    return run.accuracies()


def at_gamma(
    gamma: float, entangler: str, rows: int, layers: int, seed: int, steps: int = STEPS
) -> dict[str, float]:
    run = train(entangler, seed, rows=rows, layers=layers, steps=steps)
    dimension = effective_dimension(run.analysis().fisher_eigenvalues, gamma)
    return run.accuracies() | {"effective_dimension": dimension}


def eigenvalue(position: int, entangler: str, seed: int, steps: int = STEPS) -> dict[str, float]:
    found = train(entangler, seed, steps=steps).analysis()
    values = found.fisher_eigenvalues
    return {
        "eigenvalue": values[position - 1],
        "rank": found.rank,
        "live_weights": found.live_weights,
        "felt": np.count_nonzero(GAMMA * values > 0.5),
    }


def untrained(qubits: int, seed: int, alpha: float = 1.0) -> dict[str, float]:
    """The Fisher figures of four all-to-all layers at weights drawn uniformly."""
    rng = np.random.default_rng([seed, qubits])
    circuit = hardware_efficient(qubits, 4, "full", input_scale=INPUT_SCALE)
    model = CircuitModel.start(
        circuit, Head("sigmoid"), weights=rng.uniform(0, 2 * np.pi, circuit.n_weights)
    )
    inputs = rng.uniform(-1, 1, (FISHER_ROWS, qubits))
    scaled = model.with_parameters(np.append(model.weights, alpha))
    found = analyze(scaled, inputs, entanglement=False)
    variance = float(model.jacobian(inputs)[:, 0, : found.weights].var(axis=0).mean())
    return {
        "weights": found.weights,
        "effective_dimension": found.effective_dimension,
        "gradient_variance": variance,
    }


def bounds(
    entangler: str, rows: int, seed: int, steps: int = STEPS, input_scale: float = INPUT_SCALE
) -> dict[str, float]:
    """The paper's formula, what its posterior really does, and two true bounds at delta = 0.05."""
    run = train(entangler, seed, rows=rows, steps=steps, input_scale=input_scale)
    rng = np.random.default_rng([seed, rows, 1])
    found = run.analysis()
    return {
        **run.accuracies(),
        **_pac_bayes(run, rng),
        **_hold_out(run, steps),
        "complexity": (found.displacement + found.effective_dimension) / 2,
        "ranking_score": found.ranking_score,
        "loss_shift": _loss_shift(run, rng),
    }


def _pac_bayes(run: Run, rng: np.random.Generator) -> dict[str, float]:
    """Theorem 2's bound, and the test error of the randomised predictor that it covers."""
    from qertify.certificates import theorem_bound

    model = run.model
    certificate = theorem_bound(
        model.initial_parameters,
        model.parameters,
        lambda parameters, _: 1 - run.train.accuracy(model, parameters),
        len(run.train.y),
        fisher=fisher_matrix(model, run.train.X),
        live=model.live_parameters,
        delta=DELTA,
        seed=rng,
    )
    assert certificate.posterior is not None
    drawn = certificate.posterior.sample(POSTERIOR_DRAWS, rng)
    accuracy = float(run.test.part(slice(500)).accuracy(model, drawn).mean())
    return {"pac_bayes_bound": certificate.risk_bound, "posterior_error": 1 - accuracy}


def _hold_out(run: Run, steps: int) -> dict[str, float]:
    """The binomial bound of a model trained on half the rows, and its test error."""
    from qertify.certificates import binomial_bound

    half = len(run.train.y) // 2
    start = run.model.with_parameters(run.model.initial_parameters)
    model = _fit(start, run.train.part(slice(half)), Schedule(steps, LEARNING_RATE, "adam"))
    held_out = run.train.part(slice(half, None))
    errors = round(len(held_out.y) * (1 - float(held_out.accuracy(model))))
    return {
        "hold_out_bound": binomial_bound(errors, len(held_out.y), DELTA),
        "half_model_error": 1 - float(run.test.accuracy(model)),
    }


def _loss_shift(run: Run, rng: np.random.Generator) -> float:
    """How far the paper's posterior moves the training loss, which its Lemma 1 limits."""
    from qertify.certificates import Gaussian

    model, weights = run.model, run.model.weights
    fisher = fisher_matrix(model, run.test.X[:FISHER_ROWS])[: len(weights), : len(weights)]
    posterior = Gaussian.diagonal(weights, 1.0).fisher_shaped(weights, fisher, GAMMA)
    alphas = np.full(POSTERIOR_DRAWS, model.parameters[-1])
    drawn = np.column_stack([posterior.sample(POSTERIOR_DRAWS, rng), alphas])
    return run.train.log_loss(model, drawn) - run.train.log_loss(model)


def on_backend(
    entangler: str,
    backend: str,
    shots: int,
    seed: int,
    steps: int = STEPS,
    budget: float | None = None,
) -> dict[str, float]:
    """Train exactly on 16 rows, then score those and 40 fresh ones on a backend."""
    from qertify import backends

    engine = backends.backend(backend, shots, seed, budget=budget)
    return _scores_on(engine, entangler, seed=seed, steps=steps)


def budget_for_each_cell(study: Study, budget: float | None) -> int:
    """Have the cost of all ``on_backend`` cells approved, and share it out: they cost the same."""
    from qertify import backends
    from qertify.backends.billing import approved_seconds

    cells = [study.arguments(point) for point in study.points] * study.seeds
    name, shots = cells[0]["backend"], cells[0]["shots"]

    def run_all() -> None:
        for cell in cells:
            _scores_on(engine, cell["entangler"], seed=0, steps=1)

    with tempfile.TemporaryDirectory() as no_jobs:  # finished jobs would make the shares uneven
        engine = backends.backend(name, shots, jobs=no_jobs, budget=budget)
        return int(approved_seconds(engine, run_all) // len(cells))


def _scores_on(engine: Engine, entangler: str, *, seed: int, steps: int) -> dict[str, float]:
    from qertify.backends.billing import rehearsed

    run = train(entangler, seed, rows=16, steps=steps)
    exact = run._replace(test=run.test.part(slice(HARDWARE_TEST_ROWS)))
    noisy = exact._replace(model=dataclasses.replace(run.model, engine=engine))
    return rehearsed(engine, noisy.accuracies) | {"noiseless_gap": exact.accuracies()["gap"]}


class Recipe(NamedTuple):
    """All that fixes a run. The defaults are the paper's."""

    entangler: str
    seed: int
    rows: int = 64
    layers: int = 2
    qubits: int = 4
    data: str = "interaction"
    readout: str = "Z0"
    steps: int = STEPS
    input_scale: float = INPUT_SCALE
    optimiser: str = "adam"
    learning_rate: float = LEARNING_RATE
    stop_at: float | None = None
    noise: float | None = None


def train(entangler: str, seed: int, **changes: Any) -> Run:
    return trained(Recipe(entangler, seed, **changes))


@functools.lru_cache(maxsize=1024)  # cells share runs, as those of one model at five gammas do
def trained(recipe: Recipe) -> Run:
    """The rows and the start depend on the seed and sizes only, so entanglers compare fairly."""
    qubits, readout = recipe.qubits, recipe.readout
    if readout == "global":
        readout = " + ".join(f"{1 / qubits}*Z{qubit}" for qubit in range(qubits))
    exact = hardware_efficient(
        qubits, recipe.layers, recipe.entangler, input_scale=recipe.input_scale, readouts=readout
    )
    circuit, _ = with_noise(exact, recipe.noise)
    training, test = _split(recipe.data, recipe.rows, qubits, recipe.seed)
    rng = np.random.default_rng([recipe.seed, recipe.rows, qubits, recipe.layers])
    start = CircuitModel.start(circuit, Head("sigmoid"), rng, 0.3)
    schedule = Schedule(recipe.steps, recipe.learning_rate, recipe.optimiser)
    return Run(_fit(start, training, schedule, recipe.stop_at), training, test)


def _fit(
    model: CircuitModel, rows: Rows, schedule: Schedule, stop_at: float | None = None
) -> CircuitModel:
    if stop_at is None:
        return fit(model, rows.X, rows.y, "cross_entropy", schedule).model

    def is_accurate(parameters: FloatArray) -> bool:
        return bool(rows.accuracy(model.with_parameters(parameters)) >= stop_at)

    if is_accurate(model.parameters):
        return model
    return fit(model, rows.X, rows.y, "cross_entropy", schedule, until=is_accurate).model


@functools.lru_cache(maxsize=256)
def _split(data: str, rows: int, features: int, seed: int) -> tuple[Rows, Rows]:
    rng = np.random.default_rng([seed, rows, features])
    if data in SYNTHETIC:
        table = Rows(*synthetic(data, rows + TEST_ROWS, rng, features))
    else:
        table = _real_table(data, features)
        table = table.part(rng.permutation(len(table.y)))
    return table.part(slice(rows)), table.part(slice(rows, None))


@functools.cache
def _real_table(name: str, features: int) -> Rows:
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import minmax_scale, scale

    from qertify.data.datasets import built_in_table

    table = built_in_table(name)
    labels = table.pop(table.columns[-1])
    pair = CLASS_PAIRS.get(name, sorted(labels.unique()))
    kept = labels.isin(pair)
    values = scale(table[kept].to_numpy())
    if values.shape[1] > features:
        values = PCA(features, svd_solver="full").fit_transform(values)
    return Rows(minmax_scale(values, (-1, 1)), np.array(labels[kept] == pair[1], dtype=np.int64))
