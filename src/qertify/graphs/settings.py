"""The settings of ``train_solver``, ``solve`` and ``transfer``, which their commands share."""

from dataclasses import dataclass

from qertify.base.settings import Settings, choice, flag, number, whole
from qertify.errors import InputError
from qertify.training.settings import MAX_STEPS

TRAINERS = ("direct", "q-learning")
DECODINGS = ("greedy", "starts", "beam", "rebuild")
REFERENCES = ("optimum", "simple-rule")
GRAPH_FORMATS = (
    "edges",
    "matrix",
    "neighbours",
    "gset",
    "dimacs",
    "pace",
    "metis",
    "mtx",
    "graphml",
    "gml",
)
CITY_FORMATS = ("tsplib", "points", "matrix", "dimacs", "mtx", "graphml", "gml")
TRAINING_SIZE = 20
TRANSFER_SIZES = (20, 50, 100)
RESCALING_STEPS = 60


@dataclass(frozen=True)
class SolverTraining(Settings):
    """How a graph policy is trained."""

    depth: int = whole(1, "Layers of the pooled circuit, or of a published TSP circuit.")
    trainer: str = choice(
        "direct", "Evolution strategies, or Q-learning for a published TSP circuit.", TRAINERS
    )
    steps: int | None = whole(
        None,
        "Optimiser steps, or Q-learning episodes; the default follows the circuit.",
        least=0,
        limit=MAX_STEPS,
    )
    curriculum: bool = flag(False, "Take the sizes in turn, not mixed.")
    l1: float = number(0.0, "Penalty on the sum of the parameters' sizes.")
    training_shots: int | None = whole(
        None, "Shots a move in training alone, if they differ from --shots.", least=0
    )
    restart_from: int | None = whole(
        None, "Draw --model's layers from this one on afresh, and train only those."
    )
    rescale: bool = flag(
        False, "Learn how each weight should change with the size; with --model, only that."
    )


@dataclass(frozen=True)
class Search(Settings):
    """How hard ``solve`` looks for a solution."""

    decoding: str | None = choice(
        None,
        "How to search; by default rebuild, but beam under noise or shots, and for any circuit or"
        " problem that is not a built-in learnt one.",
        DECODINGS,
    )
    effort: float = number(1.0, "Multiplies the budget of the search.", most=10_000)
    polish: bool = flag(False, "Also run classical local search; -o saves its result.")
    baselines: bool = flag(
        True, "Compare with the classical methods, which may take twice as long as the search."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.effort:
            raise InputError("The effort must be above 0. The default is 1.")


@dataclass(frozen=True)
class TransferStudy(Settings):
    """What ``transfer`` does at each size."""

    instances: int = whole(200, "Fresh instances to score at each size.", limit=1_000_000)
    fine_tune_steps: int | None = whole(
        None,
        "Steps of fine-tuning at each size; 0 for none. By default a tenth of the policy's"
        " training, up to size 300.",
        least=0,
        limit=MAX_STEPS,
    )
    few_shot: int | None = whole(None, "Tune on only this many instances of each size.")
    restart_from: int | None = whole(
        None, "Also draw the layers from this one on afresh, and train only those."
    )
    rescale: bool = flag(False, "Also learn, on small sizes, how weights change with the size.")
    rescale_steps: int = whole(RESCALING_STEPS, "Optimiser steps for --rescale.", limit=MAX_STEPS)
    from_scratch: bool = flag(False, "Also train a new policy at each size.")
    shot_instances: int | None = whole(
        None,
        "Instances on which to find the shots needed; 0 for none. By default 32, for a built-in"
        " closed form up to size 300.",
        least=0,
    )
    reference: str | None = choice(
        None, "What ratios are to; by default the optimum, if the problem has one.", REFERENCES
    )
