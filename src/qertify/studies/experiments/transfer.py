"""The experiments of "Transferable Equivariant Quantum Circuits for TSP"."""

import functools
import itertools

from qertify.studies.experiments import tours
from qertify.studies.experiments.claims import Rule, above, below, ours, rises, within
from qertify.studies.experiments.experiment import Experiment, Plot
from qertify.studies.experiments.quantities import (
    Contrast,
    Lowest,
    difference,
    excess,
    lowest,
)

SOURCES = [4, 6, 8, 10]
FAMILIES = ["uniform-edges", "unit-square"]
WAYS = ["zero_shot", "fine_tuned", "scratch", "christofides", "nearest_neighbour"]
LARGER = {n: tuple(m for m in tours.SIZES if m > n) for n in SOURCES}
QUICK = {"episodes": 1, "tested_cities": 1}
_experiment = functools.partial(Experiment, paper="transfer", seeds=10, quick=QUICK)


def _su2_margin(**where: object) -> Contrast:
    return difference("zero_shot", "circuit", "su2", "pooled", **where)


def _growth_of_lead(before: int, after: int) -> Contrast:
    name = f"zero_shot, su2 - pooled: target {after} - {before} at source = 4"
    return _su2_margin(source=4, target=after).less(_su2_margin(source=4, target=before), name)


def _lowest_in_transfer(contrast: Contrast) -> list[Lowest]:
    """For each source, over the larger targets: an equal one measures no transfer."""
    return [lowest(contrast, ["target"], source=n, target=LARGER[n]) for n in SOURCES]


def _at_large_sizes(family: str) -> dict[str, Rule]:
    claims = {
        "At 100 cities the equivariant circuit still beats EfficientSU2": above(
            _su2_margin(family=family, target=100)
        ),
        "It degrades gracefully from 20 to 1000 cities": below(
            difference("zero_shot", "target", 1000, 20, family=family, circuit="pooled"), bar=0.2
        ),
        "At 100 cities it matches Christofides": below(
            excess("zero_shot", "christofides", family=family, circuit="pooled", target=100)
        ),
    }
    return {f"{text} ({family})": ours(rule) for text, rule in claims.items()}


EXPERIMENTS = [
    _experiment(
        "tsp-transfer",
        "An equivariant circuit trained on few cities carries over to more, and EfficientSU2"
        " does not",
        tours.costs,
        [{"circuit": ["pooled", "su2"], "source": n, "target": LARGER[n]} for n in SOURCES],
        shown=[*WAYS, "optimum"],
        claims={
            "Zero-shot, the equivariant circuit always has the shorter tours": above(
                lowest(_su2_margin(), ["source", "target"])
            ),
            **{
                f"It does so from {n} to 15 cities": above(_su2_margin(source=n, target=15))
                for n in (8, 10)
            },
            "Its lead grows with the target": above(
                *itertools.starmap(_growth_of_lead, itertools.pairwise(LARGER[4]))
            ),
            "A larger source transfers better": rises(
                "zero_shot", "source", SOURCES[::-1], circuit="pooled", target=15
            ),
            "Fine-tuning helps the equivariant circuit": below(
                excess("fine_tuned", "zero_shot", circuit="pooled")
            ),
            "It does not help EfficientSU2 from 8 to 15 cities": below(
                excess("zero_shot", "fine_tuned", circuit="su2", source=8, target=15)
            ),
            "In some settings the equivariant circuit matches Christofides": below(
                lowest(excess("zero_shot", "christofides"), ["source", "target"], circuit="pooled")
            ),
            "At 15 cities EfficientSU2 is worse than Christofides": above(
                excess("zero_shot", "christofides", circuit="su2", target=15)
            ),
        },
        plots=[
            Plot("target", WAYS[:4], by=None, where={"source": n, "circuit": circuit})
            for n in SOURCES
            for circuit in ("pooled", "su2")
        ],
        assumed=(
            "pooled is the circuit of Skolik et al. (arXiv:2205.06109) with each generator divided"
            " by its number of terms. su2 encodes the distances from the current city, and a new"
            " qubit copies the weights of an old one. Weights start at N(0, 0.3²). Q-learning has a"
            " replay memory of 10,000, batches of 10 and a discount of 0.9. The chance of a random"
            " move falls from 1 by a factor of e in 1,000 moves, and starts again for fine-tuning."
            " Every episode has a fresh instance, and each seed is tested on 600 / target more."
        ),
    ),
    _experiment(
        "tsp-estimate",
        "Zero-shot performance stays above the paper's estimate of its floor",
        tours.performance,
        [{"source": n, "target": [m for m in tours.SIZES if m >= n]} for n in SOURCES],
        shown=["zero_shot", "fine_tuned", "estimate", "worst_case"],
        claims={
            "Zero-shot performance stays above the estimate": above(
                *_lowest_in_transfer(excess("zero_shot", "estimate"))
            ),
            "It falls as the target grows": rises(
                "zero_shot", "target", tours.SIZES[::-1], source=4
            ),
            "Fine-tuning closes much of the gap": above(
                excess("fine_tuned", "zero_shot", target=15)
            ),
        },
        plots=[
            Plot("target", ["zero_shot", "fine_tuned", "estimate"], by=None, where={"source": n})
            for n in SOURCES
        ],
        assumed=(
            "Training is that of tsp-transfer. Performance is 1 at the optimum and 0 for a tour of"
            " longest possible edges. The unknown constant in G_n is 1, and the source's"
            " performance is measured on fresh instances. alpha_n is fitted on other targets than"
            " the one that it is judged on; worst_case has Theorem 1's own constants in its place."
        ),
    ),
    _experiment(
        "tsp-lifted",
        "The lifted policy, through which the paper derives its floor",
        tours.lifting,
        [{"source": n, "target": LARGER[n]} for n in SOURCES],
        shown=["at_source", "lifted", "twirled", "zero_shot", "structural_term"],
        claims={
            "Twirling leaves the lifted policy's performance unchanged": within(
                *(excess("twirled", "lifted", source=n, target=15) for n in SOURCES),
                margin=0.033,
                because="the cost of 0.82 that the paper calls marginal, as performance",
            ),
            **{
                f"The {name} policy loses no more than the structural term": above(
                    *_lowest_in_transfer(excess("structural_term", f"{name}_loss"))
                )
                for name in ("lifted", "twirled")
            },
            "Scaling the generators does better than lifting": above(
                *_lowest_in_transfer(excess("zero_shot", "lifted"))
            ),
        },
        plots=[
            Plot("target", ["zero_shot", "twirled", "lifted"], by=None, where={"source": n})
            for n in SOURCES
        ],
        assumed=(
            "Training and performance are those of tsp-estimate. lifted runs the source's circuit"
            " on the first cities, with their distances, and leaves the other qubits in |+>, so"
            " their Q-values are 0; a tie goes to the first city. twirled averages the Q-values"
            " over all choices of those cities. A loss is at_source less the policy's performance."
        ),
    ),
    _experiment(
        "tsp-1000",
        "The same study, out to 1000 cities",
        tours.ratios,
        [
            {
                "family": FAMILIES,
                "circuit": ["pooled", "sqrt"],
                "source": [4, 10],
                "target": [20, 50, 100, 300, 1000],
            },
            {"family": FAMILIES, "circuit": "su2", "source": [4, 10], "target": [20, 50, 100]},
        ],
        seeds=4,
        quick=QUICK | {"largest": 6},
        shown=WAYS,
        claims=_at_large_sizes(FAMILIES[0]) | _at_large_sizes(FAMILIES[1]),
        plots=[
            Plot(
                "target",
                WAYS,
                by=None,
                where={"family": family, "circuit": circuit, "source": 10},
                log_x=True,
            )
            for family in FAMILIES
            for circuit in ("pooled", "sqrt", "su2")
        ],
        assumed=(
            "The paper stops at 15 cities, so these claims are ours. Figures are tour"
            " costs over the optimum, or over its Held-Karp lower bound past 60 cities. sqrt scales"
            " the angles by 1 / sqrt(cities) in place of pooling. Training from scratch stops at 20"
            " cities, fine-tuning at 50, and Christofides and su2 at 100."
        ),
    ),
]
