"""The tasks that a study can give by name.

A setting left as ``None`` has the default of the call behind it.
"""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import AfterValidator, Field, NonNegativeInt, PositiveInt

from qertify.base.checks import check_names, given
from qertify.base.files import is_file
from qertify.base.settings import FunctionT, Setting, Settings, spelt_out
from qertify.circuits import (
    ENTANGLERS,
    Circuit,
    Noise,
    efficient_su2,
    hardware_efficient,
    reuploading,
    strongly_entangling,
)
from qertify.errors import InputError
from qertify.graphs.settings import SolverTraining
from qertify.storage.circuit_files import read_circuit
from qertify.studies.inputs import file_stamp
from qertify.studies.store import Metrics
from qertify.training.settings import Schedule, Training

if TYPE_CHECKING:
    from qertify.data.datasets import Dataset
    from qertify.graphs.solver import Solver

ANSATZES: dict[str, Callable[..., Circuit]] = {
    "reuploading": reuploading,
    "hardware-efficient": hardware_efficient,
    "efficient-su2": efficient_su2,
    "strongly-entangling": lambda qubits, layers, _: strongly_entangling(qubits, layers),
}
FISHER_ROWS = 256


def _absolute(text: object) -> object:
    """A file's full path, which a worker in another folder needs."""
    return str(Path(text).resolve()) if isinstance(text, str | Path) and is_file(text) else text


def _data(data: object) -> object:
    import pandas as pd

    if not isinstance(data, str | Path | pd.DataFrame):
        raise InputError(
            f"data must be a built-in name, a file or a DataFrame, not {type(data).__name__}."
        )
    return _absolute(data)


def _entangler(name: str) -> str:
    check_names([name], ENTANGLERS, "entangler")
    return name


def _noise(noise: Any) -> Any:
    from qertify.noise.adding import find_noise

    find_noise(noise)
    return noise


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


Data = Annotated[Any, AfterValidator(_data)]
Ansatz = Annotated[str | Path | Circuit, AfterValidator(_absolute)]
Entangler = Annotated[str, AfterValidator(_entangler)]
Columns = Annotated[str | Sequence[str], AfterValidator(_names)]
AnyNoise = Annotated[Any, AfterValidator(_noise)]
NamedNoise = Annotated[float | str | Noise | None, AfterValidator(_noise)]
ShotsSetting = NonNegativeInt | None
"""0 is exact too, since a study's file has no way to write ``None``."""
Delta = Annotated[float, Field(gt=0, lt=1)]


def _takes(
    group: type[Settings], *names: str, defaults: bool = True
) -> Callable[[FunctionT], FunctionT]:
    """Let a task take declared settings as ``**settings``, which a study checks before it runs."""

    def annotate(name: str, setting: Setting) -> Any:
        def checked(value: Any) -> Any:
            return None if value is None else setting.check(name, value)

        return Annotated[setting.kind | None, AfterValidator(checked)]

    return spelt_out(group, names, annotate, defaults)


class _Shape(NamedTuple):
    """The settings that make a circuit of its source."""

    qubits: int
    layers: int
    entangler: str
    readout: str | None
    train_angles: bool


def _table_task(regression: bool) -> Callable[..., Metrics]:
    @_takes(Schedule, "steps", "learning_rate", "optimiser", defaults=False)
    def task(
        seed: int,
        data: Data,
        target: str | None = None,
        ignore: Columns = (),
        include: Columns | None = None,
        decimal: Literal[".", ","] | None = None,
        sheet: str | None = None,
        header: bool | None = None,
        columns: Columns | None = None,
        rows: PositiveInt | None = None,
        features: PositiveInt = 4,
        circuit: Ansatz = "reuploading",
        qubits: PositiveInt = 4,
        layers: PositiveInt = 3,
        entangler: Entangler = "ring",
        readout: str | None = None,
        train_angles: bool = False,
        class_weight: Literal["none", "balanced"] = "none",
        noise: AnyNoise = None,
        shots: ShotsSetting = None,
        certify: bool = False,
        delta: Delta = 0.05,
        **schedule: Any,
    ) -> Metrics:
        """Train on ``rows`` random rows of ``data``, and test on the rest."""
        from qertify.studies.task_data import Reading, split_data
        from qertify.supervised import QuantumClassifier, QuantumRegressor

        reading = Reading(target, ignore, decimal, sheet, header, columns)
        train, test = split_data(seed, regression, data, reading, rows=rows, features=features)
        settings = given(**schedule, include=include, random_state=seed)
        settings |= given(noise=noise, shots=shots or None)
        if class_weight != "none":
            settings["class_weight"] = class_weight
        # The estimator fits it to the number of features.
        if circuit == "reuploading" and readout is None:
            settings |= {"qubits": qubits, "layers": layers, "entangler": entangler}
        else:
            shape = _Shape(qubits, layers, entangler, readout, train_angles)
            settings["circuit"] = _circuit(circuit, shape)
        estimator = (QuantumRegressor if regression else QuantumClassifier)(**settings)
        return _measured(estimator, train, test, regression, delta if certify else None, seed)

    return task


classify, regress = _table_task(regression=False), _table_task(regression=True)


@_takes(Training)
def rl(
    seed: int,
    env: str,
    qubits: PositiveInt | None = None,
    layers: PositiveInt | None = None,
    entangler: Entangler | None = None,
    noise: AnyNoise = None,
    shots: ShotsSetting = None,
    certify: bool = False,
    delta: Delta = 0.05,
    **settings: Any,
) -> Metrics:
    """Train a policy for a Gymnasium id. With ``train_episodes`` there is a gap to measure too."""
    from qertify.rl import default_circuit, train_policy

    circuit = default_circuit(env, **given(qubits=qubits, layers=layers, entangler=entangler))
    settings = given(**settings, noise=noise, shots=shots or None)
    found = train_policy(env, circuit, seed=seed, certify=certify, delta=delta, **settings)
    return given(
        mean_return=found.mean_return,
        train_return=found.train_return,
        gap=found.gap,
        effective_dimension=found.effective_dimension,
        return_bound=found.certificate and found.certificate.return_bound,
    )


@_takes(SolverTraining, "depth", "trainer", "steps")
def solve(
    seed: int,
    problem: str,
    size: PositiveInt,
    test_size: PositiveInt | None = None,
    family: str | None = None,
    circuit: str | None = None,
    decoding: Literal["greedy", "starts", "beam"] = "greedy",
    instances: PositiveInt = 20,
    noise: NamedNoise = None,
    shots: ShotsSetting = None,
    **settings: Any,
) -> Metrics:
    """Train a graph policy at ``size`` nodes, and compare it with the problem's simple rule."""
    from qertify.graphs.decoding import decode

    solver = _solver(seed, problem, size, family, circuit, noise=noise, shots=shots, **settings)
    task, rng = solver.problem, np.random.default_rng([seed, 1])
    tests = (task.draw_instance(test_size or size, rng, family) for _ in range(instances))
    found = []
    for index, test in enumerate(tests):
        policies = solver.measured(seed, index), task.simple_rule()
        found.append([decode(task, one.walker(test), decoding).objective for one in policies])
    ours, simple = np.mean(found, axis=0)
    return {"objective": ours, "simple_rule": simple, "ratio": ours / simple}


def check(task: str, cells: Sequence[Mapping[str, Any]]) -> None:
    """Refuse, before any cell runs, what only the data, the circuit or the environment shows."""
    if task == "rl":
        from qertify.rl import default_circuit

        for env, algorithm, greedy in _distinct(cells, "env", "algorithm", "greedy"):
            Training(**given(algorithm=algorithm, greedy=greedy))
            _check_names_no_code(env=env)
            default_circuit(env)
    elif task == "solve":
        names = "problem", "size", "family", "circuit", "depth", "trainer", "noise", "shots"
        for recipe in _distinct(cells, *names):
            _solver(0, steps=0, **dict(zip(names, recipe, strict=True)))
    else:
        _check_tables(cells, regression=task == "regress")


def _check_tables(cells: Sequence[Mapping[str, Any]], regression: bool) -> None:
    from qertify.studies.task_data import Reading, is_synthetic, split_data

    if regression and any(cell["class_weight"] != "none" for cell in cells):
        raise InputError('class_weight is for task = "classify". Leave it out.')
    used = set()
    sources = _distinct(cells, "data", "rows", "features", *Reading._fields)
    for data, rows, features, *reading in sources:
        split_data(0, regression, data, Reading(*reading), rows=rows, features=features)
        if is_synthetic(data):
            used.add("features")
    for circuit, *shape in _distinct(cells, "circuit", *_Shape._fields):
        _circuit(circuit, _Shape(*shape))
        if circuit in ANSATZES:
            used |= {"qubits", "layers"}
            if circuit != "strongly-entangling":
                used.add("entangler")
    # A flat line would suggest that a setting had been tried, and had made no difference.
    for name in ("qubits", "layers", "entangler", "features"):
        if name not in used and len(_distinct(cells, name)) > 1:
            owner = "data" if name == "features" else "circuit"
            raise InputError(
                f"The grid varies {name}, which would change nothing: this {owner} has its own."
                f" Vary {owner} instead."
            )


def _distinct(cells: Sequence[Mapping[str, Any]], *names: str) -> Collection[tuple[Any, ...]]:
    """Each combination of these settings once."""
    recipes = (tuple(settings[name] for name in names) for settings in cells)
    return {tuple(map(_key, recipe)): recipe for recipe in recipes}.values()


def _key(value: object) -> object:
    return value if isinstance(value, Hashable) else id(value)


def _measured(
    estimator: Any,
    train: "Dataset",
    test: "Dataset",
    regression: bool,
    delta: float | None,
    seed: int,
) -> Metrics:
    from qertify.complexity import analyze
    from qertify.supervised import certify

    X, y = train
    bound = None
    if delta is None:
        model = estimator.fit(X, y)
    else:
        certificate = certify(
            estimator,
            X,
            y,
            delta=delta,
            method="hold-out",  # so that every cell trains on the same share of its rows
            random_state=seed,
            target_range="training" if regression else None,
        )
        if certificate.no_bound_because:  # a table of means has no room for the reason
            raise InputError(
                f"No bound can be claimed, because {certificate.no_bound_because}. If that column"
                " does not tie rows together, name it in ignore. Otherwise leave certify out, and"
                " expect test_error to be optimistic."
            )
        model, bound = certificate.model, certificate.risk_bound
        X, y = X.iloc[certificate.training_rows], y.iloc[certificate.training_rows]

    def losses(inputs: Any, truth: Any) -> Any:
        predicted = model.predict(inputs)
        return abs(predicted - truth) if regression else predicted != truth

    train_error, test_losses = np.mean(losses(X, y)), losses(*test)
    test_error, balanced_error = np.mean(test_losses), None
    if not regression and _is_uneven(train, test):
        balanced_error = test_losses.groupby(test.y.to_numpy()).mean().mean()
    found = analyze(model, test.X[:FISHER_ROWS], entanglement=False)
    return given(
        train_error=train_error,
        test_error=test_error,
        balanced_error=balanced_error,
        gap=test_error - train_error,
        effective_dimension=found.effective_dimension,
        live_weights=found.live_weights,
        risk_bound=bound,
    )


def _is_uneven(train: "Dataset", test: "Dataset") -> bool:
    """Whether a low error could come from ignoring a class. Every split gives the same answer."""
    from qertify.supervised.certifying.goals import UNEVEN

    counts = Counter([*train.y, *test.y]).values()
    return max(counts) > UNEVEN * min(counts)


def _circuit(source: str | Path | Circuit, shape: _Shape) -> Circuit:
    if not isinstance(source, Circuit):
        source = _named_circuit(str(source), file_stamp(source), shape)
    return source.with_readouts(shape.readout) if shape.readout else source


@functools.lru_cache(maxsize=256)
def _named_circuit(name: str, stamp: object, shape: _Shape) -> Circuit:
    if stamp is not None:
        return read_circuit(Path(name), train_angles=shape.train_angles)
    if Path(name).suffix:
        raise InputError(f"There is no circuit file {name}. Give its path from the study's folder.")
    check_names([name], ANSATZES, "circuit")
    return ANSATZES[name](shape.qubits, shape.layers, shape.entangler)


def _check_names_no_code(**names: str | None) -> None:
    for setting, name in names.items():
        if name and ":" in name:
            raise InputError(
                f"{setting} is {name!r}, but a study's settings never name code. Write a task"
                " function for it."
            )


@functools.lru_cache(maxsize=1024)  # one training serves every test size
def _solver(
    seed: int, problem: str, size: int, family: str | None, circuit: str | None, **settings: Any
) -> "Solver":
    from qertify.graphs.training import train_solver

    _check_names_no_code(problem=problem, circuit=circuit)
    options = given(circuit=circuit, families=family, **settings)
    return train_solver(problem, size, seed=seed, **options)
