"""Ours, not the paper's: how the transfer of TSP circuits changes with size, shots and noise."""

import functools

from qertify.graphs.measuring import Measuring
from qertify.graphs.noisy_rollouts import measured
from qertify.graphs.policy import CircuitPolicy
from qertify.graphs.solver import default_solver
from qertify.graphs.training import train_solver
from qertify.graphs.tsp.instance import Cities
from qertify.graphs.tsp.problem import PROBLEM
from qertify.studies.experiments import tours
from qertify.studies.experiments.claims import above, below, rises
from qertify.studies.experiments.experiment import OURS, Experiment, Plot
from qertify.studies.experiments.quantities import average, difference

CIRCUITS = ["pooled", "equivariant", "learnt"]
SOURCE, TARGETS = 10, [10, 20, 50, 100]
USUAL_SHOTS, NOISE = 4096, 0.01
FAMILY = "unit-square"
TRAINING = {"pooled": ("q-learning", 1000), "equivariant": ("direct", 80)}


def under_shots(
    circuit: str,
    target: int,
    shots: int,
    noise: float,
    seed: int,
    steps: int | None = None,
    tested_cities: int = 1000,
) -> dict[str, float]:
    """Mean tours over the optimum or its bound, and over the same policy's ideal tours."""
    policy = _trained(circuit, steps, seed)
    tests = tours.shared_test_set(FAMILY, target, tested_cities, seed)

    def total(measuring: Measuring) -> float:
        lengths = []
        for index, cities in enumerate(tests.instances):
            player = measured(PROBLEM, policy, measuring, seed, target, index)
            lengths.append(cities.tour_length(PROBLEM.greedy_solution(player, cities)))
        return sum(lengths)

    length = total(Measuring().changed(noise, shots))
    return {"ratio": length / tests.optima.sum(), "stretch": length / total(Measuring())}


@functools.lru_cache(maxsize=64)
def _trained(circuit: str, steps: int | None, seed: int) -> CircuitPolicy[Cities]:
    if circuit == "learnt":
        return default_solver("tsp").policy
    trainer, usual_steps = TRAINING[circuit]
    solver = train_solver(
        "tsp",
        SOURCE,
        circuit=circuit,
        families=FAMILY,
        depth=1,
        trainer=trainer,
        steps=usual_steps if steps is None else steps,
        seed=seed,
    )
    return solver.policy


_USUAL = {"shots": USUAL_SHOTS, "noise": 0.0}

EXPERIMENTS = [
    Experiment(
        "tsp-shots",
        "How transfer changes with size, shots and gate noise",
        under_shots,
        [
            {"circuit": CIRCUITS, "target": TARGETS, "shots": shots, "noise": noise}
            for shots, noise in (
                ([0, 256, USUAL_SHOTS, 65536], 0.0),
                ([0, USUAL_SHOTS], [NOISE / 10, NOISE]),
            )
        ],
        seeds=8,
        quick={"steps": 1, "tested_cities": 1},
        shown=["ratio", "stretch"],
        claims={
            **{
                f"With 4,096 shots, {name} loses more as the target grows": rises(
                    "stretch", "target", TARGETS, circuit=name, **_USUAL
                )
                for name in CIRCUITS[:2]
            },
            **{
                f"At 50 cities, {name} loses over 10%": above(
                    average("stretch", circuit=name, target=50, **_USUAL), bar=1.1
                )
                for name in CIRCUITS[:2]
            },
            "At 100 cities, learnt loses under 2%": below(
                average("stretch", circuit="learnt", target=100, **_USUAL), bar=1.02
            ),
            **{
                f"Gate noise alone costs {name} under 2% at 100 cities": below(
                    average("stretch", circuit=name, target=100, shots=0, noise=NOISE), bar=1.02
                )
                for name in CIRCUITS
            },
            "Gate noise adds to what shots cost equivariant": above(
                difference(
                    "stretch",
                    "noise",
                    NOISE,
                    0.0,
                    circuit="equivariant",
                    target=50,
                    shots=USUAL_SHOTS,
                )
            ),
            "With both, learnt loses under 2% at 100 cities": below(
                average("stretch", circuit="learnt", target=100, shots=USUAL_SHOTS, noise=NOISE),
                bar=1.02,
            ),
        },
        plots=[
            Plot("target", ["ratio"], by=by, where={"circuit": name, **where})
            for by, where in (("shots", {"noise": 0.0}), ("noise", {"shots": USUAL_SHOTS}))
            for name in CIRCUITS
        ],
        assumed=(
            "pooled is trained by Q-learning and equivariant directly, both on 10 cities in the"
            " unit square with no noise or shots; learnt is the policy that ships. Each seed is"
            " tested on 1000 / target fresh instances. stretch is the length over that of the same"
            " policy's tours with no noise or shots. noise is the chance of a Pauli error after"
            " each gate, and 0 shots are exact expectations."
        ),
        paper=OURS,
    )
]
