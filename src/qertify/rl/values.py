"""``fit_value``: a circuit that predicts the discounted return of a given policy from a state."""

from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qertify.backends.billing import rehearsed
from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.base.checks import check_choice, check_number
from qertify.base.records import HIDDEN, Result
from qertify.base.text import text_table
from qertify.circuits import Circuit
from qertify.complexity import Analysis, analyze
from qertify.models import CircuitModel, Head
from qertify.models.conditions import EXACT, conditions_text, with_noise, with_shots
from qertify.rl.acting import random_actor
from qertify.rl.checks import check_count, seeded
from qertify.rl.critic import generalised_advantages
from qertify.rl.environment import Environment, Source, as_environment
from qertify.rl.episodes import play, practise
from qertify.rl.learning import centred, scout
from qertify.rl.noise import draw_seeds
from qertify.rl.policy import Observer, Policy, check_policy, default_circuit
from qertify.rl.stepping import Transitions
from qertify.training import Schedule, fit

METHODS = ("monte-carlo", "fitted-q")
_ITERATIONS = 20
_MOST_ROWS = 512  # in one optimiser step, or in the Fisher matrix
_NEGLIGIBLE_TAIL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ValueFunction(Observer):
    """A trained circuit that predicts a state's value, as ``centre + unit * output``.

    Attributes:
        model: the circuit, with its trained weights, its head and its engine.
        encoder: turns raw observations into the circuit's inputs.
        centre: the mean of the returns that it was fitted to.
        unit: their standard deviation.
    """

    centre: float
    unit: float

    def predict(self, observations: Any) -> FloatArray:
        """Predict the discounted return.

        Args:
            observations: one raw observation, or a batch.

        Returns:
            The value of each, as (batch,).
        """
        return self.of_rows(self.layout.read(observations)[0])

    def of_rows(self, rows: FloatArray) -> FloatArray:
        return self.centre + self.unit * self.model.outputs(self.encoder(rows))[:, 0]


@dataclass(frozen=True, eq=False, repr=False)
class ValueResult(Result):
    """A fitted value function, and how well it explains Monte Carlo returns.

    Attributes:
        environment: its name.
        method: how it was fitted.
        train_r2: R² on the episodes that it was fitted to. NaN if all their returns are the same.
        test_r2: R² on new episodes.
        gap: ``train_r2`` less ``test_r2``.
        effective_dimension: of the Fisher matrix, on new states.
        analysis: the whole Fisher analysis.
        value_function: what to save and to predict with.
    """

    environment: str
    method: str
    train_r2: float
    test_r2: float
    gap: float
    effective_dimension: float
    analysis: Analysis
    value_function: ValueFunction = field(metadata=HIDDEN)

    def __str__(self) -> str:
        dimension = self.effective_dimension
        rows = [
            ("Training R^2", self.train_r2, "share of the returns' variance that it explains"),
            ("Test R^2", self.test_r2, "the same, on new episodes"),
            ("Gap", self.gap, "training less test"),
            ("Fisher effective dimension", dimension, "how freely the circuit can bend"),
        ]
        title = f"{self.environment}: a value function fitted by {self.method}."
        model = self.value_function.model
        if (conditions := conditions_text(model.engine, model.noise_text())) != EXACT:
            title += f" It runs on {conditions}."
        return f"{title}\n\n{text_table(rows)}"


def fit_value(
    env: Environment | Source,
    circuit: Circuit | None = None,
    policy: Policy | None = None,
    *,
    method: str = "monte-carlo",
    every_state: bool = False,
    train_episodes: int = 256,
    test_episodes: int = 1000,
    discount: float = 0.9,
    steps: int = 800,
    learning_rate: float = 0.08,
    noise: Any = None,
    shots: int | None = None,
    seed: int = 0,
) -> ValueResult:
    """Fit a circuit to the discounted return from a state, and test it on new episodes.

    Args:
        env: as for ``train_policy``.
        circuit: as for ``train_policy``.
        policy: the one to evaluate. Default: uniformly random actions.
        method: ``"monte-carlo"`` regresses on the states' returns. ``"fitted-q"`` regresses every
            visited state on reward + discount * its own value of the next, over and over.
        every_state: use all states but those so near the time limit that it would cut their return
            short. By default only each episode's first.
        train_episodes: how many to fit to.
        test_episodes: how many to test on.
        discount: what a reward is worth one step later.
        steps: how many Adam takes in the whole fit.
        learning_rate: Adam's step size.
        noise: as for ``noisy``. The circuit is fitted and tested under it.
        shots: the fitted circuit measures each state with so many shots, in both R^2 too.
        seed: fixes the starting weights and the episodes.

    Returns:
        A ``ValueResult``, with ``.train_r2``, ``.test_r2`` and ``.value_function``.

    Example:
        >>> import qertify as qt
        >>> qt.fit_value("qertify/InteractionValue-v0", steps=50).test_r2 > 0.5
        True
    """
    check_choice("method", method, METHODS)
    check_count("train_episodes", train_episodes, least=2)
    check_count("test_episodes", test_episodes, least=2)
    check_number("discount", discount, most=1)
    schedule = Schedule(steps, learning_rate, batch_size=_MOST_ROWS)
    scouting, training, testing, rng = seeded(seed, stream=2).spawn(4)
    engine = with_shots("auto", shots, seed)
    with closing(as_environment(env)) as environment:
        if policy is not None:
            check_policy(policy, environment)
        circuit = default_circuit(environment) if circuit is None else circuit
        encoder = environment.encoder_for(circuit)
        circuit, noise_name = with_noise(circuit, noise)
        if policy is None or policy.encoder.n_inputs != encoder.n_inputs:
            _, encoder = centred(environment, encoder, scout(environment, scouting))
        else:
            encoder = policy.encoder
        seeds = draw_seeds(train_episodes, training), draw_seeds(test_episodes, testing)
        train, test = rehearsed(
            policy and policy.model.engine,
            lambda: [_experience(environment, policy, part) for part in seeds],
        )
    limit = min(_time_limit(batch, environment.reader.step_limit) for batch in (train, test))
    scored = [_scored_states(batch, discount, every_state, limit) for batch in (train, test)]
    (states, returns), (new_states, _) = scored
    model = CircuitModel.start(circuit, Head.for_value(len(circuit.readouts)), rng)
    parts = environment.layout.nested_parts
    value = ValueFunction(model, encoder, returns.mean(), unit=returns.std() or 1.0, parts=parts)
    if method == "monte-carlo":
        value = _regressed(value, states, returns, schedule, rng)
    else:
        value = _bootstrapped(value, train, discount, schedule, rng)
    value = replace(value, model=replace(value.model, engine=engine, noise_name=noise_name))
    train_r2, test_r2 = (_r_squared(value.of_rows(states), returns) for states, returns in scored)
    inputs = encoder(rng.permutation(new_states)[:_MOST_ROWS])
    analysis = analyze(value.model, inputs, rows=train_episodes)
    return ValueResult(
        environment=environment.name,
        method=method,
        train_r2=train_r2,
        test_r2=test_r2,
        gap=train_r2 - test_r2,
        effective_dimension=analysis.effective_dimension,
        analysis=analysis,
        value_function=value,
    )


def _experience(environment: Environment, policy: Policy | None, seeds: IntArray) -> Transitions:
    actor = random_actor(environment.actions, seeds) if policy is None else policy.actor(seeds)
    playing = practise if environment.habits.dependence else play
    return playing(environment, actor, seeds, record=len(seeds)).transitions


def _time_limit(batch: Transitions, declared: int) -> int:
    """An environment may cut its episodes short by a limit that it does not declare."""
    lengths = np.bincount(batch.episodes)
    was_cut_short = ~np.isin(np.arange(len(lengths)), batch.episodes[batch.terminated])
    return int(lengths[was_cut_short].min(initial=declared))


def _scored_states(
    batch: Transitions, discount: float, every_state: bool, limit: int
) -> tuple[FloatArray, FloatArray]:
    no_values = np.zeros(len(batch.rewards))
    returns = generalised_advantages(batch.episodes, batch.rewards, no_values, discount, 1.0)
    is_far_from_the_limit = discount ** (limit - batch.steps) < _NEGLIGIBLE_TAIL
    rows: BoolArray = (batch.steps == 0) | (every_state & is_far_from_the_limit)
    return batch.observations[rows], returns[rows]


def _regressed(
    value: ValueFunction,
    states: FloatArray,
    targets: FloatArray,
    schedule: Schedule,
    rng: np.random.Generator,
) -> ValueFunction:
    standardised = (targets - value.centre) / value.unit
    found = fit(value.model, value.encoder(states), standardised, "squared", schedule, rng)
    return replace(value, model=found.model)


def _bootstrapped(
    value: ValueFunction,
    batch: Transitions,
    discount: float,
    schedule: Schedule,
    rng: np.random.Generator,
) -> ValueFunction:
    share = replace(schedule, steps=-(-schedule.steps // _ITERATIONS))
    for _ in range(_ITERATIONS):
        to_come = discount * ~batch.terminated * value.of_rows(batch.next_observations)
        value = _regressed(value, batch.observations, batch.rewards + to_come, share, rng)
    return value


def _r_squared(predictions: FloatArray, returns: FloatArray) -> float:
    if not np.ptp(returns):
        return float("nan")
    return float(1 - np.mean((predictions - returns) ** 2) / returns.var())
