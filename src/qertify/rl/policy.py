"""``Policy``, a circuit model that reads observations and acts, and its default circuit."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.certificates import Gaussian
from qertify.circuits import Circuit, reuploading
from qertify.complexity import Analysis, analyze
from qertify.errors import InputError
from qertify.models import CircuitModel
from qertify.models.predictor import Predictor, Randomised
from qertify.rl.acting import Actor, Agent
from qertify.rl.actions import Actions, as_allowed, has_a_choice, masks_in
from qertify.rl.encoding import Encoder, briefer
from qertify.rl.environment import Environment, Source, as_environment
from qertify.rl.fisher import analyze_within_masks
from qertify.rl.noise import draw_seeds
from qertify.rl.observations import Layout, Part

_MOST_QUBITS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Observer(Predictor):
    """A circuit model that reads an environment's observations."""

    file_kind = "rl"

    model: CircuitModel
    encoder: Encoder
    parts: tuple[Part, ...] = field(default=(), kw_only=True)
    """Those of a ``Tuple`` or ``Dict`` observation."""

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.parts or (Part((), self.encoder.shape),))

    def __repr__(self) -> str:
        circuit = self.model.circuit
        return (
            f"<{type(self).__name__}: {circuit.qubits} qubits, {self.model.n_parameters}"
            f" parameters, observing {self.layout}>"
        )

    def circuit_model(self) -> CircuitModel:
        return self.model

    def circuit_inputs(self, observations: Any) -> FloatArray:
        """What the circuit is given for one observation or a batch, as (batch, inputs)."""
        return self.encoder(self.layout.read(observations)[0])


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Observer):
    """A trained circuit that chooses actions. Get one from ``train_policy`` or ``load``.

    Attributes:
        model: the circuit, with its trained weights, its head and its engine.
        encoder: turns raw observations into the circuit's inputs.
        actions: the action space.
        greedy: whether it takes its best action, or samples one.
        obeys_masks: whether it was trained with action masks, and so needs them.
    """

    actions: Actions
    greedy: bool = True
    obeys_masks: bool = False

    @cached_property
    def agent(self) -> Agent:
        return Agent(self.model, self.encoder, self.actions, self.greedy, self.obeys_masks)

    def act(
        self, observation: Any, seed: int | np.random.Generator | None = None, *, mask: Any = None
    ) -> Any:
        """Choose an action.

        Args:
            observation: one observation, or a batch. The policy does any normalising itself.
            seed: matters only when sampling. To repeat an episode, pass one generator: a number
                would give every step the same draw, which is another policy than the certified one.
            mask: the actions that are allowed, or the ``info`` that holds them. A policy that was
                trained with masks needs one, unless it is in the observation.

        Returns:
            An action of the environment's, or an array of them for a batch.

        Example:
            >>> import qertify as qt
            >>> policy = qt.train_policy("CartPole-v1", updates=0, test_episodes=2).policy
            >>> policy.act([0.0, 0.1, 0.02, -0.3], mask=[0, 1])
            1
        """
        rows, is_single = self.layout.read(observation)
        count = 1 if is_single else len(self.encoder(rows))
        allowed = self._allowed(observation, mask, count, is_single)
        agent = self.agent if allowed is None else replace(self.agent, obeys_masks=True)
        episodes = np.arange(count)
        noise = episodes if self.greedy else draw_seeds(count, np.random.default_rng(seed))
        allowed = np.empty((count, 0), dtype=np.bool_) if allowed is None else allowed
        actions = self.actions(agent.actor(noise)(rows, allowed, episodes, 0))
        if not is_single:
            return actions
        return actions.item() if actions.ndim == 1 else actions[0]

    def actor(self, noise: IntArray, parameters: FloatArray | None = None) -> Actor:
        """The policy for ``play``. Episode i uses ``noise[i]``, and ``parameters[i]`` if given."""
        return self.agent.actor(noise, parameters=parameters)

    def description(self) -> str:
        link = self.model.head.link
        name = link if isinstance(link, str) else type(link).__name__
        return f"A trained Policy with a {name} head."

    def own_analysis(self, X: Any, /, **options: Any) -> Analysis | None:
        """The analysis within the action masks, for a policy that has them."""
        if X is None or not self.obeys_masks:
            return None
        inputs, (_, is_single) = self.circuit_inputs(X), self.layout.read(X)
        if masks_in(X, is_single) is not None:
            allowed = self._allowed(X, None, len(inputs), is_single)
            return analyze_within_masks(self.model, inputs, allowed, **options)
        analysis: Analysis = analyze(self.model, inputs, **options)
        caveat = "with every action allowed, as the observations hold no masks"
        return replace(analysis, computed_on=f"{analysis.computed_on}, {caveat}")

    def with_posterior(self, posterior: Gaussian) -> "RandomisedPolicy":
        return RandomisedPolicy(self, posterior)

    def _allowed(
        self, observation: Any, mask: Any, count: int, is_single: bool
    ) -> BoolArray | None:
        masks = masks_in(mask, is_single)
        if masks is None and mask is not None and not _is_info(mask):
            masks = [mask] if is_single else mask
        if masks is None and self.obeys_masks:
            masks = masks_in(observation, is_single)
        if masks is None:
            if self.obeys_masks:
                raise InputError(
                    "This policy was trained with action masks, and is another policy without"
                    ' them. Call act(observation, mask=info["action_mask"]), or with'
                    " mask=env.action_masks()."
                )
            return None
        if not self.actions.sizes:
            raise InputError("Continuous actions take no mask. Leave it out.")
        try:
            allowed = as_allowed(masks, self.actions, count)
        except ValueError as error:
            raise InputError(f"The mask of each observation is wrong: {error}.") from None
        if not has_a_choice(allowed, self.actions).all():
            raise InputError("A mask allows no action. Allow at least one.")
        return allowed


def check_policy(policy: object, environment: Environment) -> None:
    """Refuse all but a ``Policy`` that has the environment's observations and actions."""
    if not isinstance(policy, Policy):
        raise InputError(
            f"The policy is a {type(policy).__name__}. Give a trained Policy, such as"
            " train_policy(...).policy or qertify.load(file)."
        )
    ours = briefer(policy.encoder).n_inputs, policy.parts, policy.actions
    inputs = briefer(environment.encoder).n_inputs
    if ours != (inputs, environment.layout.nested_parts, environment.actions):
        raise InputError(
            f"The policy reads {policy.layout} and has {policy.actions}, but {environment.name}"
            f" gives {environment.layout} and has {environment.actions}, or their states differ."
            " Give the environment that it was trained on."
        )


def _is_info(given: Any) -> bool:
    """Whether it is an environment's ``info``, or a list of them."""
    return isinstance(given[0] if isinstance(given, list) and given else given, Mapping)


@dataclass(frozen=True, eq=False)
class RandomisedPolicy(Randomised):
    """What a PAC-Bayes certificate covers: ``draw`` a policy at the start of each episode.

    Attributes:
        centre: the trained policy.
        posterior: the Gaussian about its parameters.
    """

    centre: Policy
    posterior: Gaussian

    def draw(self, seed: int | np.random.Generator | None = None) -> Policy:
        """A policy for one episode.

        Args:
            seed: fixes the draw of its parameters.
        """
        parameters = self.posterior.sample(1, np.random.default_rng(seed))[0]
        return replace(self.centre, model=self.centre.model.with_parameters(parameters))


def default_circuit(
    env: Environment | Source,
    *,
    qubits: int | None = None,
    layers: int = 3,
    entangler: str = "linear",
) -> Circuit:
    """A re-uploading circuit for the environment's observations.

    It reads Z on each qubit and ZZ on each pair of neighbours, which one measurement gives.

    Args:
        env: as for ``train_policy``.
        qubits: by default one for each input, from 2 to 6. More inputs share them evenly.
        layers: how many times the observation is uploaded.
        entangler: ``"none"``, ``"linear"``, ``"ring"``, ``"alt"`` or ``"full"``.

    Returns:
        The circuit that ``train_policy`` uses if it is given none.

    Example:
        >>> import qertify as qt
        >>> qt.rl.default_circuit("CartPole-v1").qubits
        4
    """
    environment = as_environment(env)
    if qubits is None:
        inputs_each = math.ceil(environment.n_inputs / _MOST_QUBITS)
        qubits = max(2, math.ceil(environment.n_inputs / inputs_each))
    circuit = reuploading(qubits, layers, entangler, inputs=environment.n_inputs)
    singles = [f"Z{qubit}" for qubit in range(qubits)]
    return circuit.with_readouts([*singles, *map(" ".join, itertools.pairwise(singles))])
