"""Sections 4 and 5 of "Entanglement as a Structural Complexity Axis", and their appendix."""

import pandas as pd

from qertify.circuits import ENTANGLERS
from qertify.studies import statistics
from qertify.studies.experiments import classifiers
from qertify.studies.experiments.claims import (
    above,
    all_fitted,
    below,
    count,
    fitted,
    rises,
    within,
)
from qertify.studies.experiments.experiment import Experiment, Plot
from qertify.studies.experiments.quantities import (
    Statistic,
    added_r_squared,
    average,
    excess,
    lead,
    lowest,
    rho,
    rho_margin,
)
from qertify.studies.statistics import Estimate

THREE = ["none", "linear", "full"]
D_EFF = "effective_dimension"
IN_WORDS = {"gap": "gap", "effective dimension": D_EFF}
ACCURACY = average("test_accuracy")
PREDICTORS = (D_EFF, "displacement", "entangling_power", "weights")
EIGHTEEN = {"layers": [1, 2, 3], "rows": [16, 64], "entangler": THREE}
GAP_BY_ROWS = Plot("rows", ["gap"], log_x=True)
GAMMAS = [10, 25, 50, 100, 200]
SCALES = [(6, 64), (6, 128), (8, 64), (8, 128), (10, 64), (12, 64), (16, 64)]


def _coefficients(cells: pd.DataFrame) -> dict[str, Estimate]:
    return statistics.regression(cells["gap"], {name: cells[name] for name in PREDICTORS})


def _coefficient(name: str) -> Statistic:
    return Statistic(f"regression of gap on {name}", lambda cells: _coefficients(cells)[name])


def _eigenvalue_count(entangler: str) -> Statistic:
    """The paper gives no threshold, so the interval spans the counts by both of ours."""

    def estimate(cells: pd.DataFrame) -> Estimate:
        felt, rank = (average(name, entangler=entangler).ours(cells) for name in ("felt", "rank"))
        return Estimate(rank.value, felt.low, rank.high)

    return Statistic(f"rank, with an interval down to felt, at entangler = {entangler}", estimate)


def _partial(predictor: str, given: str) -> Statistic:
    return Statistic(
        f"partial correlation of {predictor} and gap given {given}",
        lambda cells: statistics.partial_correlation(cells[predictor], cells["gap"], cells[given]),
    )


EXPERIMENTS = [
    Experiment(
        "entanglement-gap",
        "At equal weight count, entangled classifiers have the larger train-to-test gap",
        classifiers.classifier,
        {"rows": [16, 32, 64], "entangler": THREE},
        shown=["entangling_power", "train_accuracy", "test_accuracy", "gap"],
        claims=all_fitted(
            {
                **{
                    f"The gap rises with entanglement at {n} rows": rises("gap", rows=n)
                    for n in (16, 32, 64)
                },
                "Entangling power rises from none to linear to full": rises(
                    "entangling_power", rows=64
                ),
                "At 64 rows every circuit beats chance": above(
                    lowest(ACCURACY, ["entangler"], rows=64), bar=0.5
                ),
                "At 64 rows, full is less accurate than none on fresh rows": below(
                    lead("test_accuracy", "full", "none", rows=64)
                ),
                "The gap shrinks with more rows": rises("gap", "rows", (64, 32, 16)),
            }
        ),
        both_encodings=True,
        plots=[GAP_BY_ROWS],
        assumed=(
            "The encoding is RY(pi x), weights start at N(0, 0.3²), and alpha is trained from 1."
            " These were fitted to this table, and are kept for every other experiment."
        ),
    ),
    Experiment(
        "gap-predictors",
        "Over 300 runs, the Fisher effective dimension predicts the gap best",
        classifiers.classifier,
        {"entangler": ENTANGLERS, "layers": [1, 2, 3, 4, 5], "rows": [16, 32, 64]},
        seeds=4,
        pooled=["rows"],
        shown=["gap", *PREDICTORS],
        statistics=[
            *map(rho, PREDICTORS),
            _partial(D_EFF, "entangler"),
            _partial("entangling_power", D_EFF),
        ],
        claims={
            "The effective dimension ranks the gap well": above(rho(D_EFF), bar=0.75),
            "It does so better than the weight count": above(rho_margin(D_EFF, "weights")),
            "It does so better than the displacement of the weights": above(
                rho_margin(D_EFF, "displacement")
            ),
            "It does so better than the entangling power": above(
                rho_margin(D_EFF, "entangling_power")
            ),
            "A regression on all four loads on the effective dimension": above(
                _coefficient(D_EFF), bar=0.06
            ),
            "It loads little on the other three": within(
                *map(_coefficient, PREDICTORS[1:]), margin=0.06, because="the paper's own limit"
            ),
            "The effective dimension screens off the entangler": within(
                added_r_squared("entangler", D_EFF), margin=0.01, because="the paper's own limit"
            ),
            "The entangler does not screen off the effective dimension": above(
                added_r_squared(D_EFF, "entangler"), bar=0.01
            ),
        },
        both_encodings=True,
        plots=[Plot(name, ["gap"]) for name in PREDICTORS],
        assumed=(
            "ring adds a CNOT from the last qubit to the first; alt joins even pairs, then odd. As"
            " in the paper, the bootstrap resamples the 300 runs, although they share 12 sets of"
            " rows."
        ),
    ),
    Experiment(
        "bound-ranking",
        "The paper's formula, as a ranking score, beside certificates that hold",
        classifiers.bounds,
        {"rows": [16, 32, 64], "entangler": THREE},
        shown=[
            *("complexity", "ranking_score", "gap"),
            *("pac_bayes_bound", "posterior_error", "hold_out_bound", "half_model_error"),
        ],
        statistics=[
            lowest(excess("pac_bayes_bound", "posterior_error"), ["rows", "entangler"]),
            lowest(excess("hold_out_bound", "half_model_error"), ["rows", "entangler"]),
        ],
        claims={
            "The score lies above the gap": fitted(
                above(lowest(excess("ranking_score", "gap"), ["rows", "entangler"]))
            ),
            "It stays below 1 for the most complex circuit": fitted(
                below(average("ranking_score", rows=16, entangler="full"), bar=1)
            ),
            **{
                f"It orders the circuits at {n} rows": fitted(rises("ranking_score", rows=n))
                for n in (16, 64)
            },
            "Lemma 1: drawing weights from the posterior moves the training loss by at most"
            " d / 100": below(average("loss_shift", rows=16, entangler="full"), bar=0.16),
        },
        both_encodings=True,
        plots=[Plot("rows", ["gap", "ranking_score"], log_x=True)],
        assumed=(
            "ranking_score is the paper's 'certified gap bound', which is not one. The two bounds"
            " are on error, at delta = 0.05: pac_bayes_bound covers Theorem 2's randomised"
            " predictor, with its exact KL and its own training error, and hold_out_bound a model"
            " trained on half the rows. Each is followed by the error that it bounds."
        ),
    ),
    Experiment(
        "fit-trade-off",
        "A larger effective dimension buys training accuracy, and not test accuracy",
        classifiers.classifier,
        EIGHTEEN,
        shown=[D_EFF, "train_accuracy", "test_accuracy"],
        claims={
            "Training accuracy rises with the effective dimension": above(
                rho(D_EFF, "train_accuracy", by=[*EIGHTEEN])
            ),
            "Test accuracy does not follow": below(rho(D_EFF, "test_accuracy", by=[*EIGHTEEN])),
        },
        both_encodings=True,
        plots=[Plot(D_EFF, ["train_accuracy"]), Plot(D_EFF, ["test_accuracy"])],
        assumed=(
            "The paper's 18 configurations are taken to be 1 to 3 layers, 16 and 64 rows, and three"
            " entanglers."
        ),
    ),
    Experiment(
        "effective-dimension",
        "Entanglement inflates the effective dimension at equal weight count",
        classifiers.classifier,
        {"layers": [1, 2, 3], "entangler": THREE},
        settings={"rows": 16},
        shown=[D_EFF, "gap"],
        claims={
            "The effective dimension rises with entanglement at 2 layers": fitted(
                rises(D_EFF, layers=2)
            ),
            "It does so at 3 layers": rises(D_EFF, layers=3),
            "So does the gap at 3 layers": rises("gap", layers=3),
            "One entangling layer leaves the gap unchanged": within(
                *(lead("gap", name, "none", layers=1) for name in THREE[1:]),
                margin=0.01,
                because="the paper prints 0.03 for both, to two decimals",
            ),
        },
        both_encodings=True,
        plots=[Plot("layers", [D_EFF]), Plot("layers", ["gap"])],
    ),
    Experiment(
        "gamma-sensitivity",
        "The conclusions do not depend on gamma",
        classifiers.at_gamma,
        {"gamma": GAMMAS, **EIGHTEEN},
        pooled=["rows"],
        shown=[D_EFF],
        claims={
            **{
                f"The correlation stays at gamma = {g}": above(rho(D_EFF, by=[*EIGHTEEN], gamma=g))
                for g in GAMMAS
            },
            **{
                f"The order stays at gamma = {g}": fitted(rises(D_EFF, gamma=g, layers=2))
                for g in (10, 200)
            },
        },
        plots=[Plot("gamma", [D_EFF], where={"layers": 2}, log_x=True)],
        assumed="The 18 configurations are those of fit-trade-off. The table pools 16 and 64 rows.",
    ),
    Experiment(
        "fisher-spectra",
        "Entanglement raises the rank of the Fisher matrix",
        classifiers.eigenvalue,
        {"entangler": THREE, "position": range(1, classifiers.EIGENVALUES_KEPT + 1)},
        pooled=["position"],
        shown=["rank", "felt", "live_weights"],
        claims=all_fitted(
            {
                "The rank rises with entanglement": rises("rank"),
                "none has effectively two eigenvalues": count(_eigenvalue_count("none"), 2),
                "linear has three": count(_eigenvalue_count("linear"), 3),
                "full has five or more": above(_eigenvalue_count("full"), bar=4.5),
            }
        )
        | {
            "Proposition 1: the rank is the number of weights in the light cone": below(
                *(excess("live_weights", "rank", entangler=name) for name in THREE), bar=0.5
            ),
        },
        plots=[Plot("position", ["eigenvalue"])],
        assumed=(
            "2 layers and 64 rows. felt counts the eigenvalues above 0.01, where the paper's"
            " informative band starts; rank counts all that are not zero. The paper does not say"
            " which are 'effectively' there, so a count is decided only if both agree."
        ),
    ),
    Experiment(
        "qubit-scaling",
        "The effect persists from 6 to 16 qubits",
        classifiers.classifier,
        [{"qubits": n, "rows": rows, "entangler": THREE} for n, rows in SCALES],
        shown=["gap", "test_accuracy", "live_weights"],
        claims={
            **{
                f"The order holds at {n} qubits, {rows} rows": rises("gap", qubits=n, rows=rows)
                for n, rows in SCALES
            },
            "The effect grows with the qubits": rises(
                "gap", "qubits", (6, 8, 10, 12, 16), rows=64, entangler="full"
            ),
            "At 6 and 8 qubits accuracy is above chance": above(
                lowest(ACCURACY, ["qubits", "rows", "entangler"], qubits=(6, 8)), bar=0.5
            ),
        },
        both_encodings=True,
        plots=[Plot("qubits", ["gap"], where={"rows": 64})],
        assumed="The target is the sign of x1 x2 - x3 x4 + x5 x6 - ... + x1 / 2.",
    ),
]
