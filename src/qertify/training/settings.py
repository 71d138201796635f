"""The settings of gradient descent, of Q-learning, and of a policy's training and test."""
# ruff: noqa: RUF009 - each of these calls makes a dataclass field

from dataclasses import dataclass
from typing import TYPE_CHECKING

from qertify.base.settings import Settings, choice, flag, number, whole
from qertify.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

OPTIMISERS = ("adam", "sgd")
ALGORITHMS = ("ppo", "reinforce", "fitted-q", "q-learning")
MAX_STEPS = 100_000_000
MAX_COUNT = 1_000_000
"""The most episodes, updates or steps of an episode that any setting may ask for."""


@dataclass(frozen=True, eq=False)
class Schedule(Settings):
    """How gradient descent runs.

    Args:
        steps: the most optimiser steps.
        learning_rate: one rate, or one for each parameter. A rate of 0 freezes its parameter.
        optimiser: ``"adam"`` or ``"sgd"``.
        batch_size: rows for each step, in a fresh random order on each pass. Default: all.
        weight_decay: adds half this times the sum of the squared parameters to the loss.
        l1: adds this times the sum of the parameters' sizes to the loss. Like the weight decay, it
            may have a number for each parameter.
        patience: stop after this many steps without a better loss, and keep the best parameters.

    Example:
        >>> import qertify as qt
        >>> qt.Schedule(steps=300, learning_rate=0.05).optimiser
        'adam'
    """

    steps: int = whole(600, "Training steps.", least=0, limit=MAX_STEPS)
    learning_rate: "ArrayLike" = number(0.08, "The optimiser's step size.", several=True)
    optimiser: str = choice("adam", "How a gradient becomes a step.", OPTIMISERS)
    batch_size: int | None = whole(None, "Rows for each step.")
    weight_decay: "ArrayLike" = number(0.0, "Penalty on half the squared parameters.", several=True)
    l1: "ArrayLike" = number(0.0, "Penalty on the sum of the parameters' sizes.", several=True)
    patience: int | None = whole(None, "Stop after this many steps without a better loss.")


@dataclass(frozen=True, eq=False)
class QSettings(Settings):
    """How Q-learning runs. The rates are those of the published equivariant TSP agents."""

    learning_rate: "ArrayLike" = number(0.01, "Adam's step size.", several=True)
    discount: float = number(0.9, "What a reward is worth one step later.", most=1)
    batch_size: int = whole(10, "Transitions in each gradient step.")
    replay_size: int = whole(10_000, "Transitions that are remembered.")
    update_every: int = whole(5, "Transitions between gradient steps.")
    target_every: int = whole(3, "Gradient steps between renewals of the target weights.")
    epsilon_start: float = number(1.0, "The first chance of a random action.", most=1)
    epsilon_decay: float = number(0.99, "The factor by which each episode lowers it.", most=1)
    epsilon_floor: float = number(0.01, "The least that it falls to.", most=1)
    l1: float = number(0.0, "Penalty on the sum of the parameters' sizes.")


@dataclass(frozen=True)
class Training(Settings):
    """How a policy is trained and tested. ``train_policy`` takes each of these as a keyword.

    Args:
        algorithm: ``"ppo"``, ``"reinforce"``, ``"fitted-q"`` or ``"q-learning"``. The last two
            learn Q-values, and need ``Discrete`` actions.
        updates: the most batches of episodes to learn from.
        batch_episodes: by default 8 to 1,024, for about 3,000 steps. With ``train_episodes``, all
            of those up to 256.
        train_episodes: train on this many fixed seeds, in place of ever new episodes. That adds
            the gap and a PAC-Bayes certificate.
        test_episodes: new episodes to measure and certify on. By default 200 to 10,000, and more
            the shorter they are. A billed device plays 10 to 200.
        learning_rate: Adam's step for the rotation weights.
        input_rate: Adam's step for the weights that multiply an input.
        output_rate: Adam's step for the head.
        output_scale: where the head's scales start.
        spread: the standard deviation of the starting weights.
        discount: used only in learning. By default 0.995 for PPO and 0.99 for REINFORCE. For
            Q-values it rises from 0.9 to 0.99 with the length of an episode.
        greedy: whether the trained policy takes its best action, or samples one.
        keep_best: keep the best policy, and stop early. If false, the last is kept, and Ctrl-C is
            raised as usual.
        scale_observations: centre the observations, and squash them into [-1, 1].
        kappa: how many steps count as one independent sample in the ranking score. By default the
            mean length of an episode.
        theorem: the PAC-Bayes posterior: 1 is round, and 2 is shaped by the Fisher matrix.
    """

    algorithm: str = choice("ppo", "How to learn.", ALGORITHMS)
    updates: int = whole(
        300, "The most batches of episodes to learn from.", least=0, limit=MAX_COUNT
    )
    batch_episodes: int | None = whole(
        None, "Episodes in each batch. Default: enough for about 3,000 steps.", limit=MAX_COUNT
    )
    train_episodes: int | None = whole(
        None,
        "Train on this many fixed seeds, which adds the gap and a PAC-Bayes certificate.",
        limit=MAX_COUNT,
    )
    test_episodes: int | None = whole(
        None,
        "New episodes to measure and certify on. Default: 200, or more if they are short.",
        least=2,
        limit=MAX_COUNT,
    )
    learning_rate: float = number(0.02, "Adam's step for the rotation weights.")
    input_rate: float = number(0.02, "Adam's step for the weights that multiply an input.")
    output_rate: float = number(0.1, "Adam's step for the head's scales and biases.")
    output_scale: float = number(1.0, "Where the head's scales start.")
    spread: float = number(0.3, "The standard deviation of the starting weights.")
    discount: float | None = number(
        None,
        "What a later reward is worth in learning: by default 0.995 a step for ppo. Reported"
        " returns are plain sums.",
        most=1,
    )
    greedy: bool = flag(True, "The trained policy takes its best action, or samples one.")
    keep_best: bool = flag(True, "Stop once the policy no longer improves, and keep the best.")
    scale_observations: bool = flag(True, "Centre and squash observations to [-1, 1].")
    kappa: float | None = number(
        None,
        "How many steps count as one sample in the ranking score. Default: an episode's length.",
        least=1,
    )
    theorem: int = whole(2, "The PAC-Bayes posterior: 1 is round, 2 is Fisher-shaped.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.theorem > 2:
            raise InputError(
                "theorem must be 1 (a round posterior) or 2 (a Fisher-shaped one), not"
                f" {self.theorem!r}."
            )
        if self.learns_values and not self.greedy:
            raise InputError(
                f"{self.algorithm} learns values, not chances, so its policy is greedy. Use ppo to"
                " sample."
            )

    @property
    def learns_values(self) -> bool:
        return self.algorithm in ("fitted-q", "q-learning")
