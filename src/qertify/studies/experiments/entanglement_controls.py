"""Section 7 of "Entanglement as a Structural Complexity Axis": controls, targets and hardware."""

from qertify.studies.experiments import classifiers
from qertify.studies.experiments.claims import above, all_fitted, below, fitted, rises, within
from qertify.studies.experiments.entanglement import ACCURACY, D_EFF, IN_WORDS, THREE
from qertify.studies.experiments.experiment import Experiment, Plot
from qertify.studies.experiments.quantities import average, difference, excess, lead, lowest, rho

REAL = ["iris", "breast-cancer", "wine", "digits"]
WIDTHS = [4, 6, 8, 10, 12]
DEPTHS = [1, 2, 3, 4]
LEARNT = 0.6
"""The paper calls accuracies of up to 0.60 near chance."""
READOUT_GRID = {"qubits": [4, 6], "readout": ["Z0", "global"], "entangler": ["none", "full"]}

EXPERIMENTS = [
    Experiment(
        "controls",
        "The order survives matched training accuracy, another readout and another optimiser",
        classifiers.controlled,
        {"control": [*classifiers.CONTROLS], "entangler": THREE},
        shown=["gap", "train_accuracy", "test_accuracy"],
        claims={
            "At matched training accuracy, full has the larger gap": above(
                lead("gap", "full", "none", control="matched accuracy")
            ),
            "It also has the lower test accuracy": below(
                lead("test_accuracy", "full", "none", control="matched accuracy")
            ),
            "The order holds with the readout Z1": rises("gap", control="readout Z1"),
            "The order holds with SGD": rises("gap", control="SGD"),
        },
        both_encodings=True,
        plots=[Plot("control", ["gap"])],
        assumed="A run that never reaches a training accuracy of 0.72 takes all 600 steps.",
    ),
    Experiment(
        "global-readout",
        "A global readout wakes the weights that entanglement would have",
        classifiers.classifier,
        READOUT_GRID,
        shown=["live_weights", "rank", D_EFF, "gap"],
        claims={
            **{
                f"It raises the {name} of none at {n} qubits": above(
                    difference(metric, "readout", "global", "Z0", qubits=n, entangler="none")
                )
                for n in (4, 6)
                for name, metric in (("effective dimension", D_EFF), ("gap", "gap"))
            },
            "At 4 qubits it absorbs much of the contrast between full and none": below(
                lead("gap", "full", "none", qubits=4, readout="global").less(
                    lead("gap", "full", "none", qubits=4, readout="Z0"),
                    "gap, full - none: global - Z0 at qubits = 4",
                )
            ),
            "At 6 qubits the contrast persists": above(
                lead("gap", "full", "none", qubits=6, readout="global")
            ),
            "The effective dimension tracks the gap throughout": above(
                rho(D_EFF, by=[*READOUT_GRID])
            ),
        },
        both_encodings=True,
        plots=[Plot(D_EFF, ["gap"], by="readout")],
        assumed=(
            "2 layers and 64 rows. live_weights counts the light cone; the paper's column is closer"
            " to a rank."
        ),
    ),
    Experiment(
        "other-targets",
        "Fourier, teacher and parity targets",
        classifiers.classifier,
        {"data": ["fourier", "teacher", "parity"], "entangler": THREE},
        shown=["gap", "test_accuracy"],
        claims={
            "The order holds on the Fourier target": rises("gap", data="fourier"),
            "The entangled circuits learn the Fourier target": above(
                *(average("test_accuracy", data="fourier", entangler=name) for name in THREE[1:]),
                bar=LEARNT,
            ),
            "The order holds on the teacher's labels": rises("gap", data="teacher"),
            "full learns parity": above(
                average("test_accuracy", data="parity", entangler="full"), bar=0.75
            ),
            **{
                f"{name} stays at chance on parity": within(
                    average("test_accuracy", data="parity", entangler=name),
                    margin=0.05,
                    of=0.5,
                    because="the paper calls 0.54 to 0.60 near chance",
                )
                for name in ("none", "linear")
            },
        },
        both_encodings=True,
        plots=[Plot("data", ["gap"]), Plot("data", ["test_accuracy"])],
        assumed=(
            "2 layers and 64 rows. The Fourier frequencies are drawn once from N(0, 1.5²) with"
            " phases of -pi/2, and the teacher's angles once, uniformly. The teacher always encodes"
            " by RY(pi x)."
        ),
    ),
    Experiment(
        "real-data",
        "On four real tables entanglement widens the gap, and on Wine and Digits it costs accuracy",
        classifiers.classifier,
        {"data": REAL, "entangler": THREE, "rows": [16, 24, 32]},
        pooled=["rows"],
        shown=["gap", D_EFF, "test_accuracy"],
        statistics=[lead("test_accuracy", "none", "full", data=name) for name in REAL[:2]],
        both_encodings=True,
        claims={
            **{
                f"The gap rises with entanglement on {name}": rises("gap", data=name)
                for name in REAL
            },
            **{
                f"So does the effective dimension on {name}": rises(D_EFF, data=name)
                for name in REAL[:3]
            },
            **{
                f"none is more accurate than full on {name}": above(
                    lead("test_accuracy", "none", "full", data=name)
                )
                for name in ("wine", "digits")
            },
        },
        plots=[Plot("data", ["gap"]), Plot("data", ["test_accuracy"])],
        assumed=(
            "2 layers. Every figure pools 16, 24 and 32 training rows, and the other rows are the"
            " test set. Scaling and PCA see the whole table, without its labels, so the intervals"
            " cover the split and the start only."
        ),
    ),
    Experiment(
        "learnable-regime",
        "The order holds where all three circuits learn",
        classifiers.classifier,
        {"entangler": THREE},
        settings={"qubits": 6, "rows": 48, "data": "low-order"},
        shown=["gap", D_EFF, "test_accuracy"],
        claims={
            "All three are far above chance": above(lowest(ACCURACY, ["entangler"]), bar=LEARNT),
            "The gap rises with entanglement": rises("gap"),
            "So does the effective dimension": rises(D_EFF),
        },
        both_encodings=True,
        plots=[Plot("entangler", ["gap"], by=None)],
        assumed="2 layers. The lower-order target is the sign of x1 x2 + x1 / 2.",
    ),
    Experiment(
        "barren-plateaus",
        "With more qubits, barren plateaus erode the effective dimension",
        classifiers.untrained,
        {"qubits": WIDTHS},
        settings={"alpha": 2.0},
        quick={},
        shown=["weights", D_EFF, "gradient_variance"],
        claims={
            "The effective dimension falls at every step from 4 to 12 qubits": fitted(
                rises(D_EFF, "qubits", WIDTHS[::-1])
            ),
            "The variance of the gradient decays": rises(
                "gradient_variance", "qubits", WIDTHS[::-1]
            ),
        },
        plots=[Plot("qubits", [D_EFF], by=None)],
        assumed=(
            "Weights are uniform in [0, 2 pi). alpha is 2, which was fitted to this table. The"
            " variance is that of the readout's gradient over inputs, averaged over weights."
        ),
    ),
    Experiment(
        "depth-ablation",
        "With depth, the gap rises in step with the effective dimension",
        classifiers.classifier,
        {"entangler": ["linear", "full"], "layers": DEPTHS},
        settings={"rows": 32},
        shown=["gap", D_EFF],
        claims={
            **{
                f"The {name} rises with depth for {entangler}": rises(
                    metric, "layers", DEPTHS, entangler=entangler
                )
                for name, metric in IN_WORDS.items()
                for entangler in ("linear", "full")
            },
            **{
                f"At equal depth full has the larger {name}": above(
                    *(lead(metric, "full", "linear", layers=n) for n in (2, 3, 4))
                )
                for name, metric in IN_WORDS.items()
            },
        },
        plots=[Plot("layers", ["gap"]), Plot("layers", [D_EFF])],
        assumed="32 training rows.",
        both_encodings=True,
    ),
    Experiment(
        "hardware",
        "The effect survives the noise of IBM's Heron processor",
        classifiers.on_backend,
        {"entangler": THREE},
        settings={"backend": "fake_aachen", "shots": 4096},
        quick={"steps": 3, "shots": 16, "backend": "aer"},
        seeds=16,
        shown=["gap", "noiseless_gap", "test_accuracy"],
        claims=all_fitted(
            {
                **{
                    f"Under noise, {name} has a larger gap than none": above(
                        lead("gap", name, "none")
                    )
                    for name in ("linear", "full")
                },
                "The noise model keeps the whole order": rises("gap"),
                "The models run above chance": above(lowest(ACCURACY, ["entangler"]), bar=0.5),
                "Noise hardly moves the gap": within(
                    *(excess("gap", "noiseless_gap", entangler=name) for name in THREE),
                    margin=0.1,
                    because="the paper's own limit",
                ),
            }
        ),
        plots=[Plot("entangler", ["gap", "noiseless_gap"], by=None)],
        assumed=(
            "The 56 inputs are the 16 training rows and 40 fresh ones. The noise model is Qiskit's"
            " snapshot of ibm_aachen, and not that of the paper's day. The paper's figures are"
            " those of its own noise model."
        ),
    ),
]
