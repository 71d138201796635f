"""``fit``: train a model on rows and targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qertify.backends.billing import one_bill
from qertify.base.arrays import FloatArray, IntArray, as_floats, check_finite
from qertify.base.progress import track
from qertify.base.threads import map_threads
from qertify.engines.exact import ExactEngine
from qertify.engines.program import run
from qertify.engines.routine import routine_for, split_work
from qertify.engines.statevector.stages import WHOLE
from qertify.errors import InputError
from qertify.models import CircuitModel, Model
from qertify.training.compiled import Task, take_steps
from qertify.training.loop import Advance, Descent, Until, stepwise
from qertify.training.losses import Loss, checked_targets, find_loss, weighted_loss
from qertify.training.optimisers import Optimiser, diverged
from qertify.training.settings import Schedule

ModelT = TypeVar("ModelT", bound=Model)
Seed = np.random.Generator | int | None

_CYCLES_PER_CALL = 2e8  # Python sees Ctrl-C and draws the progress bar this often
# Sharing a step among threads brings Python back between steps, so it needs more work to pay off.
_SHARED_STEP_CYCLES = 6e5
_LARGE_MEMORY = 2**24


@dataclass(frozen=True, eq=False)
class Fit(Generic[ModelT]):
    """What ``fit`` returns.

    Attributes:
        model: the trained one.
        losses: the loss on each step's rows before that step, without penalties.
    """

    model: ModelT
    losses: FloatArray


@one_bill
def fit(
    model: ModelT,
    inputs: ArrayLike,
    targets: ArrayLike,
    loss: Loss = "cross_entropy",
    schedule: Schedule | None = None,
    rng: Seed = None,
    row_weights: ArrayLike | None = None,
    validation: tuple[ArrayLike, ...] | None = None,
    until: Until | None = None,
    anneal: bool = False,
) -> Fit[ModelT]:
    """Minimise the mean loss, from the model's present parameters.

    Args:
        model: such as a ``CircuitModel``.
        inputs: the rows, as (rows, inputs).
        targets: class indices, or values for an identity head.
        loss: ``"cross_entropy"``, ``"squared"``, ``"hinge"``, ``"absolute"``, or a function from
            outputs and targets to the mean loss and its derivative by the outputs.
        schedule: the steps, the rate, minibatches, penalties and patience.
        rng: orders the minibatches.
        row_weights: a factor for each row's loss.
        validation: the inputs, the targets and any row weights that patience watches. Default: the
            training rows.
        until: is shown the parameters after each step, and ends the run by returning true.
        anneal: let the steps shrink evenly to nothing over the run.

    Returns:
        The trained ``.model``, and the ``.losses`` before each step.

    Example:
        >>> import qertify as qt
        >>> model = qt.CircuitModel.start(qt.reuploading(2, 1), rng=0)
        >>> found = qt.training.fit(model, [[0.5, 0.5], [-0.5, -0.5]], [0, 1])
        >>> bool(found.losses[-1] < 0.1)
        True
    """
    schedule = schedule or Schedule()
    rows = _Rows(model, loss, inputs, targets, row_weights)
    watched = rows if validation is None else _Rows(model, loss, *validation)
    batches = _Batches(len(rows.inputs), schedule.batch_size, rng)
    advance, stride = _fastest_advance(rows, batches)
    parameters, losses = Descent(schedule, model.parameters, anneal).run(
        advance, score=lambda at: watched.loss(at)[0], stride=stride, until=until
    )
    return Fit(model.with_parameters(parameters), losses)


@one_bill
def fit_many(
    models: Sequence[ModelT],
    inputs: ArrayLike,
    targets: ArrayLike,
    loss: Loss = "cross_entropy",
    schedule: Schedule | None = None,
    rng: Seed = None,
    row_weights: ArrayLike | None = None,
    validation: tuple[ArrayLike, ...] | None = None,
    anneal: bool = False,
) -> list[Fit[ModelT]]:
    """``fit`` several models, such as one for each seed, side by side on threads.

    Args:
        models: where each fit starts. The other arguments are those of ``fit``.

    Returns:
        A ``Fit`` for each model, in order.

    Example:
        >>> import qertify as qt
        >>> models = [qt.CircuitModel.start(qt.reuploading(2, 1), rng=seed) for seed in range(3)]
        >>> len(qt.training.fit_many(models, [[0.5, 0.5], [-0.5, -0.5]], [0, 1]))
        3
    """
    seeds = np.random.default_rng(rng).integers(2**63, size=len(models)).tolist()
    task: dict[str, Any] = {"loss": loss, "schedule": schedule, "row_weights": row_weights}
    with track(len(models), "Training") as report:

        def fit_one(position: int) -> Fit[ModelT]:
            model, seed = models[position], seeds[position]
            result = fit(
                model, inputs, targets, rng=seed, validation=validation, anneal=anneal, **task
            )
            report()
            return result

        if len(models) > 1 and all(map(_is_compiled, models)):
            return map_threads(fit_one, range(len(models)))
        return [fit_one(position) for position in range(len(models))]


class _Rows:
    """Checked data, and a model's loss on any of its rows."""

    def __init__(
        self,
        model: Model,
        loss: Loss,
        inputs: ArrayLike,
        targets: ArrayLike,
        weights: ArrayLike | None = None,
    ) -> None:
        self.model, self.inputs = model, as_floats(inputs, "inputs")
        if self.inputs.ndim < 2 or not len(self.inputs):
            raise InputError(
                f"inputs has shape {self.inputs.shape}; give one or more rows of numbers."
            )
        check_finite(self.inputs, "inputs")
        count = len(self.inputs)
        if isinstance(model, CircuitModel) and self.inputs.shape[1:] == (model.circuit.n_inputs,):
            outputs = model.n_outputs
        else:
            outputs = model.outputs(self.inputs[:1]).size
        self.function = find_loss(loss, model.head)
        if callable(self.function):
            self.targets = np.asarray(targets)
        else:
            self.targets = checked_targets(targets, self.function, count, outputs)
        self.weights = np.ones(count) if weights is None else as_floats(weights, "row_weights")
        if self.weights.shape != (count,) or self.targets.shape[:1] != (count,):
            raise InputError(f"Give one target and one row weight for each of the {count} rows.")
        check_finite(self.weights, "row_weights")
        if callable(self.function) and (self.weights != 1).any():
            raise InputError(
                "Row weights need a named loss; a loss function must weigh the rows itself."
            )

    def loss(
        self, parameters: FloatArray, rows: IntArray | slice = slice(None)
    ) -> tuple[float, FloatArray]:
        """The mean loss, and its derivative by the outputs."""
        outputs = self.model.outputs(self.inputs[rows], parameters)
        if callable(self.function):
            return self.function(outputs, self.targets[rows])
        slopes, shares = np.empty(outputs.shape), self.weights[rows] / len(outputs)
        outputs = as_floats(outputs, "outputs")
        return weighted_loss(self.function, outputs, self.targets[rows], shares, slopes), slopes


class _Batches:
    """The rows of each step."""

    def __init__(self, rows: int, size: int | None, rng: Seed) -> None:
        self.size = min(size or rows, rows)
        self._all = np.arange(rows)[None] if self.size == rows else None
        self._stream = self._shuffled(rows, rng)

    def take(self, steps: int) -> IntArray:
        """One line for each step, or a single line that serves them all."""
        if self._all is not None:
            return self._all
        return np.array([next(self._stream) for _ in range(steps)])

    def _shuffled(self, rows: int, seed: Seed) -> Iterator[IntArray]:
        rng = np.random.default_rng(seed)
        while True:
            yield from rng.permutation(rows)[: rows - rows % self.size].reshape(-1, self.size)


def _is_compiled(model: Model) -> bool:
    """Whether it runs on our kernels, in so little memory that each thread can have its own."""
    if not isinstance(model, CircuitModel) or not isinstance(model.engine, ExactEngine):
        return False
    return routine_for(model.circuit, model.engine.name).lowered.gradient_memory < _LARGE_MEMORY


def _fastest_advance(rows: _Rows, batches: _Batches) -> tuple[Advance, int]:
    model = rows.model
    if isinstance(model, CircuitModel) and _is_compiled(model) and not callable(rows.function):
        return _compiled_advance(model, rows.function, rows, batches)

    def objective(parameters: FloatArray) -> tuple[float, FloatArray]:
        batch = batches.take(1)[0]
        loss, slopes = rows.loss(parameters, batch)
        return loss, model.vjp(rows.inputs[batch], slopes, parameters)

    return stepwise(objective), 1


def _compiled_advance(
    model: CircuitModel, loss: int, rows: _Rows, batches: _Batches
) -> tuple[Advance, int]:
    routine = routine_for(model.circuit, model.engine.name)
    chosen = routine.lowered
    task = Task(
        run_address=run.address,
        code=routine.code,
        piece=WHOLE,
        memory=chosen.gradient_memory,
        readouts=len(model.circuit.readouts),
        outputs=model.n_outputs,
        wiring=model.wiring,
        loss=loss,
        inputs=rows.inputs,
        targets=rows.targets,
        shares=rows.weights / batches.size,
    )

    def call(optimiser: Optimiser, lines: IntArray, taken: int, losses: FloatArray) -> FloatArray:
        at, state, settings = optimiser.parameters[None], optimiser.state, optimiser.settings
        gradient = np.empty(at.shape)
        if not take_steps(task, lines, at, state, taken, settings, losses, gradient):
            if np.isfinite(at).all() and optimiser.steps_taken == 0:
                model.outputs(rows.inputs)  # names the cause, if the data is at fault
            raise diverged()
        return gradient.ravel()

    def whole_steps(optimiser: Optimiser, losses: FloatArray) -> None:
        call(optimiser, batches.take(len(losses)), optimiser.steps_taken, losses)
        optimiser.steps_taken += len(losses)

    def threaded_step(optimiser: Optimiser, losses: FloatArray) -> None:
        batch, parts = batches.take(1), np.empty((len(pieces), 1))

        def measure(k: int) -> FloatArray:
            return call(optimiser, batch[:, pieces[k]], taken=-1, losses=parts[k])

        gradients = map_threads(measure, range(len(pieces)))
        losses[0] = parts.sum()
        optimiser.step(np.sum(gradients, axis=0))

    pieces = [piece for _, piece in split_work(1, batches.size, chosen.cycles, _SHARED_STEP_CYCLES)]
    if len(pieces) > 1:
        return threaded_step, 1
    return whole_steps, max(1, int(_CYCLES_PER_CALL / (chosen.cycles * batches.size + 2e4)))
