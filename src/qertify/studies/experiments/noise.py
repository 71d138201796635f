"""Ours, not the paper's: the classifiers of its Table 1, trained and tested under gate noise."""

from qertify.studies.experiments import classifiers
from qertify.studies.experiments.claims import above, below, rises
from qertify.studies.experiments.entanglement import D_EFF, IN_WORDS, THREE
from qertify.studies.experiments.experiment import OURS, Experiment, Plot
from qertify.studies.experiments.quantities import difference, rho

LEVELS = [0.0, 0.01, 0.03, 0.1]
STRONGEST = LEVELS[-1]


def under_noise(
    noise: float, entangler: str, seed: int, rows: int, steps: int = classifiers.STEPS
) -> dict[str, float]:
    run = classifiers.train(entangler, seed, rows=rows, steps=steps, noise=noise)
    alpha = abs(float(run.model.parameters[-1]))
    return run.accuracies() | {D_EFF: run.analysis().effective_dimension, "alpha": alpha}


EXPERIMENTS = [
    Experiment(
        "noise-gap",
        "How gate noise changes the effective dimension, the gap and the order of the entanglers",
        under_noise,
        {"noise": LEVELS, "entangler": THREE},
        settings={"rows": 16},
        shown=[D_EFF, "gap", "train_accuracy", "test_accuracy", "alpha"],
        claims={
            **{
                f"Noise lowers the effective dimension of {name}": rises(
                    D_EFF, "noise", LEVELS[::-1], entangler=name
                )
                for name in THREE
            },
            **{
                f"Strong noise narrows the gap of {name}": below(
                    difference("gap", "noise", STRONGEST, 0.0, entangler=name)
                )
                for name in THREE
            },
            **{
                f"The {label} still rises with entanglement at noise {level}": rises(
                    metric, noise=level
                )
                for label, metric in IN_WORDS.items()
                for level in LEVELS[1:]
            },
            "Across noise levels, the effective dimension tracks the gap": above(rho(D_EFF)),
        },
        statistics=[
            difference("test_accuracy", "noise", STRONGEST, 0.0, entangler=name) for name in THREE
        ],
        plots=[Plot("noise", [D_EFF]), Plot("noise", ["gap"])],
        assumed=(
            "The settings of entanglement-gap at 16 rows. noise is the chance of a Pauli error"
            " after each gate, simulated exactly in training, the test and the Fisher matrix. There"
            " are no shots."
        ),
        paper=OURS,
    )
]
