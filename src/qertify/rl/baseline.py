"""What a classical network of the circuit's size earns, when the same loop trains it."""

from dataclasses import dataclass, field

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.records import HIDDEN
from qertify.models import CircuitModel
from qertify.rl.environment import Environment
from qertify.rl.episodes import play_to_test
from qertify.rl.faults import FaultyEnvironmentError
from qertify.rl.learning import INTERRUPTED, Run, Streams
from qertify.rl.network import Network
from qertify.rl.rivals import OWN_NOISE
from qertify.training.settings import Training

_RATE = 0.02


@dataclass(frozen=True)
class Baseline:
    """A network with one hidden layer, after at most as many updates as the circuit had.

    Attributes:
        mean_return: on the seeds of the circuit's test episodes. It is an estimate.
        standard_error: of that mean.
        parameters: how many the network has.
        updates: how many batches it learnt from.
        steps: in those batches.
        returns: of each test episode.
        is_independent: whether those episodes may be certified on.
    """

    mean_return: float
    standard_error: float
    parameters: int
    updates: int
    steps: int
    returns: FloatArray = field(compare=False, repr=False, metadata=HIDDEN)
    is_independent: bool = field(repr=False, metadata=HIDDEN)


def train_baseline(
    environment: Environment,
    model: CircuitModel,
    training: Training,
    *,
    seeds: IntArray,
    streams: Streams,
) -> Baseline | None:
    """Train a network like the model, and test it on the ``seeds``.

    None after Ctrl-C or a fault of the environment's, which must not cost the circuit's result.
    """
    environment.close()  # its copies may carry something over from the circuit's training
    network = Network.like(model, streams.starting)
    encoder = environment.encoder_for(model.circuit)
    try:
        run = Run(environment, network, encoder, training, streams=streams)
        run.train(np.full(len(network.parameters), _RATE), "Training a classical network")
        if run.fault is not None or run.stopped == INTERRUPTED:
            return None
        played, doubt = play_to_test(environment, run.agent.actor(seeds + OWN_NOISE), seeds)
    except FaultyEnvironmentError:
        return None
    except KeyboardInterrupt:
        if not training.keep_best:
            raise
        return None
    returns = played.returns
    return Baseline(
        mean_return=float(returns.mean()),
        standard_error=float(returns.std(ddof=1) / len(returns) ** 0.5),
        parameters=len(network.parameters),
        updates=len(run.curve),
        steps=run.steps,
        returns=returns,
        is_independent=doubt is None,
    )
