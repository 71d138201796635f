"""``minimise``: the lowest value of a circuit's readout, for VQE and QAOA."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
from numpy.typing import ArrayLike

from qertify.backends.billing import one_bill
from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.base.limits import memory_limit
from qertify.base.progress import track
from qertify.base.records import Result
from qertify.base.settings import Settings, choice, number, spelt_out, whole
from qertify.base.text import first_few, text_table, wrapped
from qertify.base.threads import map_threads, thread_count
from qertify.circuits import Circuit, PauliSum
from qertify.circuits.circuit import check_circuit
from qertify.circuits.names import Values, flat_weights
from qertify.engines import Engine, ExactEngine, plan
from qertify.engines.evaluate import check_inputs_order, check_shapes
from qertify.errors import InputError
from qertify.models.conditions import conditions_text, noise_text, with_noise, with_shots
from qertify.training.loop import descend
from qertify.training.natural_gradient import Metric
from qertify.training.settings import MAX_COUNT, MAX_STEPS, OPTIMISERS, Schedule

_WITH_GRADIENT = ("l-bfgs-b", "slsqp", "bfgs", "cg")
_WITHOUT_GRADIENT = ("cobyla", "cobyqa", "nelder-mead", "powell")
_OURS = (*OPTIMISERS, "natural")
_TOLERANT_OF_VALUES = ("l-bfgs-b", "slsqp")
"""SciPy's other methods apply ``tol`` to the weights or the gradient, whose square a value is."""
_EVALUATION_LIMITS = {"l-bfgs-b": "maxfun", "cobyqa": "maxfev"}
"""Options whose defaults would end a search before its steps are used."""

_STARTS = 8
_SPREADS = 0.1, math.pi / 2
"""QAOA and a Hartree-Fock start do best from small angles, and a generic ansatz from any."""
_ADAM_RATE = 0.05
_LEAST_CYCLES_FOR_THREADS = 3e5
"""Below this an evaluation is mostly Python, for which threads only queue."""


@dataclass(frozen=True)
class Minimising(Settings):
    """How ``minimise`` searches. It takes each of these as a keyword."""

    optimiser: str | None = choice(
        None, "SciPy's method, or ours.", (*_WITH_GRADIENT, *_WITHOUT_GRADIENT, *_OURS)
    )
    steps: int = whole(1000, "The most steps from each start.", limit=MAX_STEPS)
    restarts: int | None = whole(None, "How many starts to try in all.", limit=MAX_COUNT)
    tolerance: float = number(1e-10, "Stop once the value settles to about this.")
    learning_rate: float | None = number(None, "The step size of adam, sgd and natural.")
    damping: float = number(0.01, "Added to the metric's diagonal by natural.", least=1e-12)
    seed: int = whole(0, "Seed for the random starts.", least=0)


@dataclass(frozen=True, eq=False, repr=False)
class Minimum(Result):
    """The lowest value that ``minimise`` found. It may be a local minimum.

    Attributes:
        value: the readout at ``weights``, evaluated afresh, so that shot noise does not flatter it.
        weights: where it was found. ``shaped_weights`` gives them by name.
        weight_names: in the same order.
        converged: whether the best start stopped before it ran out of steps.
        history: each value that the best start evaluated, in order.
        restart_values: the value at which each start ended.
        evaluations: of the value, over all starts.
        optimiser: the one that was used.
        engine: what evaluated the circuit, and under what noise.
    """

    value: float
    weights: FloatArray
    weight_names: tuple[str, ...]
    converged: bool
    history: FloatArray
    restart_values: FloatArray
    evaluations: int
    optimiser: str
    engine: str

    def __str__(self) -> str:
        ends = self.restart_values
        alike = np.isclose(ends, ends.min(), rtol=1e-6, atol=1e-9).sum()
        pairs = list(zip(self.weight_names, self.weights, strict=True))
        weights = first_few(pairs, most=4, show=lambda pair: f"{pair[0]} = {pair[1]:.4g}")
        rows = [
            ("optimiser", f"{self.optimiser}, {self.evaluations:,} evaluations"),
            ("engine", self.engine),
            ("weights", weights),
        ]
        if len(ends) > 1:
            spread = f"{alike} of {len(ends)} ended there; the worst at {ends.max():.6g}"
            rows.insert(0, ("starts", spread))
        lines = [f"Lowest value found: {self.value:.10g}", text_table(rows)]
        if not self.converged:
            lines.append(wrapped("The search ran out of steps before it settled. Raise steps=."))
        return "\n".join(lines)


@spelt_out(Minimising, (), lambda name, setting: setting.kind, defaults=True)
@one_bill
def minimise(
    circuit: Circuit,
    weights: Values | None = None,
    inputs: ArrayLike | None = None,
    engine: str | Engine = "auto",
    *,
    noise: Any = None,
    shots: int | None = None,
    **settings: Any,
) -> Minimum:
    """Find the weights at which the circuit's readout, such as a Hamiltonian, is lowest.

    Args:
        circuit: It has one readout, which may be a sum of many terms.
        weights: Where to start: one set, or (starts, weights). The default is random starts.
        inputs: A row of the circuit's inputs. Of several rows, the mean value is minimised.
        engine: What evaluates the circuit, at every step.
        noise: As for ``noisy``. The whole search runs under it.
        shots: Measure each value with so many shots, as ``engine=Shots(shots)`` does.
        optimiser: SciPy's ``"l-bfgs-b"``, ``"slsqp"``, ``"bfgs"``, ``"cg"``, ``"cobyla"``,
            ``"cobyqa"``, ``"nelder-mead"`` or ``"powell"``; or ``"adam"``, ``"sgd"`` or
            ``"natural"``, the quantum natural gradient. The default is ``"l-bfgs-b"``, or
            ``"cobyla"`` on an engine that is not exact.
        steps: The most steps from each start. ``"cobyla"`` counts evaluations.
        restarts: How many starts there are in all; random ones follow those that are given. The
            default is those that are given, or else 8, or 1 on an engine that is not exact.
        tolerance: Stop once the value settles to about this.
        learning_rate: For ``"adam"`` (default 0.05), and for ``"sgd"`` and ``"natural"`` (default
            0.5 over the sum of the coefficients' sizes).
        damping: What ``"natural"`` adds to the metric's diagonal before it inverts it.
        seed: The same seed gives the same starts and shots.

    Returns:
        A ``Minimum``, with the lowest ``.value`` found, its ``.weights``, and how the search went.

    Example:
        >>> import qertify as qt
        >>> circuit = qt.CircuitBuilder(1).ry(qt.Weight("w"), 0).build("3*X0 + 4*Z0")
        >>> round(qt.minimise(circuit).value, 6)
        -5.0
    """
    if isinstance(settings.get("optimiser"), str):
        settings["optimiser"] = settings["optimiser"].lower()
    chosen = Minimising.of(settings)
    _check_problem(circuit, weights)
    circuit, noise_name = with_noise(circuit, noise)
    evaluator = with_shots(engine, shots, chosen.seed)
    search = _Search(circuit, _rows(circuit, inputs), evaluator, chosen)
    runs = search.from_each(_starts(circuit, weights, chosen, is_exact=evaluator.exact))
    best = min(runs, key=lambda run: run.value)
    return Minimum(
        value=search.value(best.weights) if len(runs) > 1 else best.value,
        weights=best.weights,
        weight_names=circuit.weight_names,
        converged=best.converged,
        history=np.array(best.history),
        restart_values=np.array([run.value for run in runs]),
        evaluations=sum(len(run.history) for run in runs),
        optimiser=search.optimiser,
        engine=conditions_text(evaluator, noise_text(circuit, noise_name)),
    )


def _check_problem(circuit: Circuit, weights: object) -> None:
    check_circuit(circuit)
    if isinstance(weights, str | PauliSum):
        raise InputError(
            "The second argument is where to start. Give the Hamiltonian as the circuit's readout:"
            " minimise(circuit.with_readouts(hamiltonian))."
        )
    if len(circuit.readouts) != 1:
        raise InputError(
            f"minimise needs one readout, and the circuit has {len(circuit.readouts)}. Give the"
            ' whole Hamiltonian as one sum, as in circuit.with_readouts("Z0 Z1 + 0.5*X0").'
        )
    if not circuit.n_weights:
        raise InputError(
            "The circuit has no weights to change. Give it some, or import it with"
            " train_angles=True."
        )


def _rows(circuit: Circuit, inputs: ArrayLike | None) -> FloatArray:
    check_inputs_order(circuit, inputs)
    rows = np.empty((1, 0)) if inputs is None else np.atleast_2d(as_floats(inputs, "inputs"))
    check_shapes(circuit, (circuit.n_weights,), None if inputs is None else rows.shape)
    check_finite(rows, "inputs")
    if not len(rows):
        raise InputError("inputs has no rows. Pass at least one.")
    return rows


def _starts(
    circuit: Circuit, weights: Values | None, settings: Minimising, is_exact: bool
) -> FloatArray:
    """The given starts, then random ones ever further from the weights' centres."""
    given = np.empty((0, circuit.n_weights))
    if weights is not None:
        flat = flat_weights(circuit, weights) if isinstance(weights, Mapping) else weights
        given = as_floats(flat, "weights")
        check_shapes(circuit, given.shape, (1, circuit.n_inputs))
        check_finite(given, "weights")
        given = np.atleast_2d(given)
    count = settings.restarts or len(given) or (_STARTS if is_exact else 1)
    if count < len(given):
        raise InputError(f"weights holds {len(given)} starts, but restarts is {count}. Raise it.")
    spreads = np.geomspace(*_SPREADS, count - len(given))[:, None]
    noise = np.random.default_rng(settings.seed).normal(size=(len(spreads), circuit.n_weights))
    centres = np.array(circuit.weight_centres or 0.0)
    return np.vstack([given, centres + spreads * noise])


class _Run(NamedTuple):
    value: float
    weights: FloatArray
    history: list[float]
    converged: bool


class _Search:
    """One problem and one optimiser, run from any start."""

    def __init__(
        self, circuit: Circuit, rows: FloatArray, engine: Engine, settings: Minimising
    ) -> None:
        self.engine = engine
        self.optimiser = settings.optimiser or ("l-bfgs-b" if engine.exact else "cobyla")
        if settings.learning_rate is not None and self.optimiser not in _OURS:
            raise InputError(
                f"{self.optimiser} chooses its own steps, so it takes no learning_rate. Leave that"
                f" out, or set optimiser to one of {', '.join(_OURS)}."
            )
        self._circuit = circuit
        self._rows = rows
        self._settings = settings
        self._metric = Metric(circuit) if self.optimiser == "natural" else None
        self._is_abandoned = threading.Event()

    def value(self, weights: FloatArray) -> float:
        if self._is_abandoned.is_set():
            raise KeyboardInterrupt
        values = self.engine.expectation(self._circuit, np.array([weights]), self._rows[None])
        return float(values.mean())

    def gradient(self, weights: FloatArray) -> FloatArray:
        slopes = self.engine.jacobian(self._circuit, np.array([weights]), self._rows[None])
        gradient: FloatArray = slopes[0, :, 0].mean(axis=0)
        return gradient

    def from_each(self, starts: FloatArray) -> list[_Run]:
        with track(len(starts), "Minimising") as report:

            def run(start: FloatArray) -> _Run:
                found = self._from(start)
                report()
                return found

            if not self._gains_from_threads():
                return [run(start) for start in starts]
            try:
                return map_threads(run, starts)
            except BaseException:
                self._is_abandoned.set()  # or the other threads would run on after Ctrl-C
                raise

    def _gains_from_threads(self) -> bool:
        """Other engines may not be thread-safe, and each thread needs its own states."""
        if not isinstance(self.engine, ExactEngine):
            return False
        chosen = plan(self._circuit, self.engine.name)
        held = 0 if chosen.engine == "pauli" else 48 << self._circuit.qubits
        cycles = chosen.cycles * len(self._rows)
        if self._metric:
            held = self._metric.bytes
        return cycles > _LEAST_CYCLES_FOR_THREADS and held * thread_count() < memory_limit()

    def _from(self, start: FloatArray) -> _Run:
        history: list[float] = []
        follow = self._descend if self.optimiser in _OURS else self._run_scipy
        weights, converged = follow(start, history)
        return _Run(self.value(weights), weights, history, converged)

    def _run_scipy(self, start: FloatArray, history: list[float]) -> tuple[FloatArray, bool]:
        def recorded(weights: FloatArray) -> float:
            history.append(self.value(weights))
            return history[-1]

        steps, tolerance = self._settings.steps, self._settings.tolerance
        options = {"maxiter": steps}
        if self.optimiser in _EVALUATION_LIMITS:
            options[_EVALUATION_LIMITS[self.optimiser]] = 100 * steps + 2 * len(start)
        minimize: Any = scipy.optimize.minimize
        found = minimize(
            recorded,
            start,
            method=self.optimiser,
            jac=self.gradient if self.optimiser in _WITH_GRADIENT else None,
            tol=tolerance if self.optimiser in _TOLERANT_OF_VALUES else math.sqrt(tolerance),
            options=options,
        )
        # A line search that fails at the limit of rounding has settled too.
        return found.x, bool(found.success or found.get("nit", found.nfev) < steps)

    def _descend(self, start: FloatArray, history: list[float]) -> tuple[FloatArray, bool]:
        def objective(weights: FloatArray) -> tuple[float, FloatArray]:
            history.append(self.value(weights))
            return history[-1], self._direction(weights)

        def has_settled(_: FloatArray) -> bool:
            # Momentum can bring two values close by chance, but not three.
            return len(history) > 2 and bool(np.ptp(history[-3:]) < self._settings.tolerance)

        rule = "adam" if self.optimiser == "adam" else "sgd"
        schedule = Schedule(self._settings.steps, self._learning_rate(), rule)
        weights, _ = descend(objective, start, schedule, until=has_settled)
        return weights, has_settled(weights)

    def _direction(self, weights: FloatArray) -> FloatArray:
        gradient = self.gradient(weights)
        if self._metric is None:
            return gradient
        damping = self._settings.damping * np.eye(len(weights))
        metric = self._metric.at(weights, self._rows) + damping
        return np.asarray(np.linalg.solve(metric, gradient), np.float64)

    def _learning_rate(self) -> float:
        """Natural descent is imaginary-time evolution, stable below 1 / the spectrum's width."""
        if self._settings.learning_rate is not None:
            return self._settings.learning_rate
        if self.optimiser == "adam":
            return _ADAM_RATE
        readout = self._circuit.readouts[0]
        terms = readout.terms if isinstance(readout, PauliSum) else ()
        return 0.5 / (sum(abs(coefficient) for coefficient, string in terms if string) or 1.0)
