"""The policies and value functions of "Entanglement as a Structural Complexity Axis"."""

from typing import Any

from qertify.circuits import hardware_efficient
from qertify.studies.experiments.claims import above, below, rises, within
from qertify.studies.experiments.classifiers import INPUT_SCALE, LEARNING_RATE
from qertify.studies.experiments.entanglement import D_EFF, GAP_BY_ROWS, THREE
from qertify.studies.experiments.experiment import Experiment
from qertify.studies.experiments.quantities import average, lead, lowest


def policy(
    env: str,
    entangler: str,
    rows: int,
    seed: int,
    steps: int = 600,
    input_scale: float = INPUT_SCALE,
) -> dict[str, float | None]:
    """REINFORCE on ``rows`` fixed contexts or episodes, tested on 2,000 fresh ones."""
    from qertify import rl

    circuit = hardware_efficient(4, 2, entangler, input_scale=input_scale)
    settings: dict[str, Any] = {**rl.PAPER_SETTINGS, "updates": steps, "scale_observations": True}
    found = rl.train_policy(
        env, circuit, train_episodes=rows, test_episodes=2000, certify=False, seed=seed, **settings
    )
    return {
        "train_return": found.train_return,
        "test_return": found.mean_return,
        "gap": found.gap,
        D_EFF: found.effective_dimension,
    }


def value_function(
    method: str,
    entangler: str,
    rows: int,
    seed: int,
    steps: int = 800,
    input_scale: float = INPUT_SCALE,
) -> dict[str, float]:
    """The six-step task's value, fitted on ``rows`` starting states and tested on 1,000 more."""
    from qertify import rl

    found = rl.fit_value(
        rl.VALUE_TASK,
        hardware_efficient(4, 2, entangler, input_scale=input_scale),
        method=method,
        every_state=False,
        train_episodes=rows,
        test_episodes=1000,
        discount=0.9,
        steps=steps,
        learning_rate=LEARNING_RATE,
        seed=seed,
    )
    return {
        "train_r2": found.train_r2,
        "test_r2": found.test_r2,
        "gap": found.gap,
        D_EFF: found.effective_dimension,
    }


EXPERIMENTS = [
    Experiment(
        "bandit",
        "Policies trained on reward alone show the same order",
        policy,
        {"rows": [16, 40, 100], "entangler": THREE},
        settings={"env": "qertify/InteractionBandit-v0"},
        both_encodings=True,
        shown=["gap", "train_return", "test_return", D_EFF],
        claims={
            **{
                f"The gap rises with entanglement at {n} contexts": rises("gap", rows=n)
                for n in (16, 40)
            },
            **{
                f"At 100 contexts {name} still has a larger gap than none": above(
                    lead("gap", name, "none", rows=100)
                )
                for name in ("linear", "full")
            },
            "Every policy beats chance on fresh contexts": above(
                lowest(average("test_return"), ["rows", "entangler"]), bar=0.5
            ),
            "The gap shrinks with more contexts": rises("gap", "rows", (100, 40, 16)),
        },
        plots=[GAP_BY_ROWS],
        assumed=(
            "Each update samples one action for every training context. Rewards are those of"
            " sampled actions."
        ),
    ),
    Experiment(
        "value-functions",
        "Value functions fitted by Monte Carlo regression show the same order",
        value_function,
        {"rows": [16, 64], "entangler": THREE},
        settings={"method": "monte-carlo"},
        both_encodings=True,
        shown=["gap", "train_r2", "test_r2"],
        claims={
            "The gap in R² rises with entanglement at 64 states": rises("gap", rows=64),
            "At 64 states every circuit has a positive test R²": above(
                lowest(average("test_r2"), ["entangler"], rows=64)
            ),
            "At 16 states the entangled ones have a negative test R²": below(
                *(average("test_r2", rows=16, entangler=name) for name in THREE[1:])
            ),
        },
        plots=[GAP_BY_ROWS],
        assumed=(
            "The value is a trained scale times the readout plus a trained bias, fitted to"
            " standardised returns at a rate of 0.08. The reward is 1 where the interaction rule is"
            " positive, and otherwise -1."
        ),
    ),
    Experiment(
        "fitted-q",
        "Under fitted-Q iteration the effect washes out",
        value_function,
        {"rows": [16, 64], "entangler": THREE},
        settings={"method": "fitted-q"},
        shown=["gap", "train_r2", "test_r2"],
        claims={
            f"The gaps of full and none are alike at {n} states": within(
                lead("gap", "full", "none", rows=n),
                margin=(0.299 - 0.089) / 2,
                because="half of the paper's Monte Carlo effect",
            )
            for n in (16, 64)
        },
        plots=[GAP_BY_ROWS],
        assumed=(
            "The paper gives no settings. These are those of value-functions, with 20 rounds of 40"
            " steps on every state of the training episodes. R² is against the true values of the"
            " starting states."
        ),
    ),
    Experiment(
        "reinforce",
        "End-to-end REINFORCE over eight steps",
        policy,
        {"rows": [8, 16], "entangler": THREE},
        settings={"env": "qertify/GatedMDP-v0"},
        shown=["gap", "train_return", "test_return"],
        claims={
            "At 8 episodes linear has a larger gap than none": above(
                lead("gap", "linear", "none", rows=8)
            ),
            **{
                f"At {n} episodes {name} differs from none by less than the paper's noise": within(
                    lead("gap", name, "none", rows=n),
                    margin=2 * (0.62 - 0.16) / 2.8,
                    because="two of the paper's standard errors",
                )
                for n, name in ((8, "full"), (16, "linear"), (16, "full"))
            },
        },
        plots=[GAP_BY_ROWS],
        assumed=(
            "The paper does not define its MDP, so this is qertify/GatedMDP-v0, with the bandit's"
            " settings. Its returns need not be of the paper's size, which weakens the margin."
        ),
    ),
]
