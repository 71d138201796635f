"""``reproduce``: the experiments of the two papers, each a declaration on the sweep runner."""

from dataclasses import replace
from typing import Any

from qertify.base.checks import check_names, check_whole
from qertify.base.files import PathLike
from qertify.errors import InputError
from qertify.studies.experiments import (
    classifiers,
    entanglement,
    entanglement_controls,
    entanglement_rl,
    light_cone,
    noise,
    shots,
    transfer,
)
from qertify.studies.experiments.experiment import OTHER_ENCODING, Experiment
from qertify.studies.experiments.judging import judge
from qertify.studies.experiments.reproduction import Reproduction, Reproductions
from qertify.studies.runner import sweep_together
from qertify.studies.study import Study

_MODULES = entanglement, light_cone, entanglement_rl, entanglement_controls, transfer, noise, shots
EXPERIMENTS: dict[str, Experiment] = {
    experiment.name: experiment for module in _MODULES for experiment in module.EXPERIMENTS
}
GROUPS = {
    "all": list(EXPERIMENTS),
    "all-entanglement": [name for name, one in EXPERIMENTS.items() if one.paper == "entanglement"],
    "all-transfer": [name for name, one in EXPERIMENTS.items() if one.paper == "transfer"],
}
QUICK_SEEDS = 2


def reproduce(
    name: str,
    *,
    seed: int = 0,
    seeds: int | None = None,
    quick: bool = False,
    backend: str | None = None,
    budget: float | None = None,
    store: PathLike | None = None,
    workers: int | None = None,
    cluster: Any = None,
) -> Reproduction | Reproductions:
    """Repeat an experiment of either paper, set it beside the paper's figures, and judge it.

    Args:
        name: A key of ``qertify.studies.EXPERIMENTS``, ``"all"``, ``"all-entanglement"`` or
            ``"all-transfer"``.
        seed: Chooses the set of seeds.
        seeds: How many repeats, in place of the experiment's own number.
        quick: Run a tiny version, which shows only that all works.
        backend: Where ``hardware`` runs. A real device gets one seed unless you ask for more.
        budget: The seconds of a real device's time that all cells together may use. Without it,
            the cost is shown and has to be agreed to at the terminal.
        store: A file that keeps each cell as it finishes, so that a stopped run can go on.
        workers: How many local processes. By default there is one for each core.
        cluster: A Dask scheduler's address, a client or a cluster, in place of local processes.

    Returns:
        Our table beside the paper's, and ``claims``, each with its ``verdict``: holds, fails or
        not decided. A group gives one such result for each of its experiments.

    Example:
        >>> import qertify as qt
        >>> len(qt.reproduce("learnable-regime", quick=True, workers=1).claims)
        3
    """
    check_names([name], [*EXPERIMENTS, *GROUPS], "experiment")
    if seeds is not None:
        check_whole("seeds", seeds)
    chosen = [EXPERIMENTS[one] for one in GROUPS.get(name, [name])]
    if backend is not None and not any("backend" in one.settings for one in chosen):
        raise InputError(
            f"{name} runs on the exact simulators. Leave backend out: only hardware takes one."
        )
    studies = {one.name: _paid_for(_study(one, seeds, quick, backend), budget) for one in chosen}
    others = {one.name: _reencoded(studies[one.name]) for one in chosen if one.both_encodings}
    # The others go first, because a store shows its latest study.
    together = [*others.values(), *studies.values()]
    results = sweep_together(together, store=store, workers=workers, cluster=cluster, seed=seed)
    if not any(result.cells for result in results):
        raise InputError(f"{name} could not run. {results[0].failures[0].error}")
    reencoded = dict(zip(others, results, strict=False))
    judged = [
        judge(one, result, studies[one.name].seeds, quick=quick, other=reencoded.get(one.name))
        for one, result in zip(chosen, results[len(others) :], strict=True)
    ]
    return Reproductions(tuple(judged)) if name in GROUPS else judged[0]


def _study(experiment: Experiment, seeds: int | None, quick: bool, backend: str | None) -> Study:
    settings = dict(experiment.quick) if quick else {}
    if backend is not None and "backend" in experiment.settings:
        settings["backend"] = backend
        if _is_billed(backend):
            seeds = seeds or 1
    return experiment.study(seeds or (QUICK_SEEDS if quick else None), **settings)


def _reencoded(study: Study) -> Study:
    settings = {**study.settings, "input_scale": 1.0}
    return replace(study, settings=settings, name=f"{study.name} under {OTHER_ENCODING}")


def _paid_for(study: Study, budget: float | None) -> Study:
    """Workers have no terminal to ask at, so each cell brings its share of one approved sum."""
    if not _is_billed(study.settings.get("backend", "")):
        return study
    share = classifiers.budget_for_each_cell(study, budget)
    return replace(study, settings={**study.settings, "budget": share})


def _is_billed(backend: str) -> bool:
    return backend.strip().lower().startswith("ibm_")
