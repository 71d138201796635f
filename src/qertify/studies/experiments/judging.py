"""``judge``: from a sweep's cells to an experiment's table, figures and verdicts."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from qertify.studies.experiments.claims import HOLDS, NOT_DECIDED, jointly
from qertify.studies.experiments.experiment import Experiment
from qertify.studies.experiments.quantities import Quantity
from qertify.studies.experiments.reproduction import Claim, Figure, Part, Reproduction
from qertify.studies.results import SweepResult
from qertify.studies.statistics import Estimate

_ROUNDING = 1e-9


def judge(
    experiment: Experiment,
    result: SweepResult,
    seeds: int,
    *,
    quick: bool = False,
    other: SweepResult | None = None,
) -> Reproduction:
    """Set a sweep's cells beside the paper's figures, and apply each claim's rule.

    ``other`` is the same sweep under the other encoding.
    """
    reference, cells = experiment.reference, result.cell_table
    grid = result.table[[*result.axes]]
    again = None if other is None else judge(experiment, other, seeds, quick=quick)
    other_verdicts = {claim.claim: claim.verdict for claim in again.claims} if again else {}
    axes = tuple(axis for axis in result.axes if axis not in experiment.pooled)

    def measure(quantity: Quantity) -> Figure:
        found = Estimate(math.nan) if result.failures else quantity.ours(cells)
        return _figure(quantity.name, found, paper=reference.figure(quantity, grid))

    return Reproduction(
        name=experiment.name,
        title=experiment.title,
        citation=reference.citation,
        source=reference.source,
        is_ours=experiment.is_ours,
        seed=result.seed,
        seeds=seeds,
        quick=quick,
        settings=result.settings,
        assumed=experiment.assumed,
        axes=axes,
        rows=_rows(experiment, cells, axes),
        statistics=tuple(map(measure, experiment.statistics)),
        claims=tuple(
            _claim(experiment, text, measure, other_verdict=other_verdicts.get(text))
            for text in experiment.claims
        ),
        failures=result.failures + (again.failures if again else ()),
        cells=result.cells,
        other_encoding=again,
        sweep=result,
        experiment=experiment,
    )


def _rows(
    experiment: Experiment, cells: pd.DataFrame, axes: tuple[str, ...]
) -> tuple[dict[str, Any], ...]:
    if cells.empty:
        return ()
    published = experiment.reference.table.to_dict("records")
    by_seed = cells.groupby([*axes, "seed"], sort=False)[list(experiment.shown)].mean()
    groups = by_seed.groupby(list(axes), sort=False)
    table = groups.mean().join(groups.sem().add_suffix("_se")).reset_index()
    rows = []
    for row in table.to_dict("records"):
        theirs = next(
            (one for one in published if all(one.get(axis) == row[axis] for axis in axes)), {}
        )
        paper = {
            name: value
            for name, value in theirs.items()
            if name not in axes and not math.isnan(value)
        }
        rows.append({str(name): value for name, value in row.items()} | {"paper": paper})
    return tuple(rows)


def _figure(name: str, found: Estimate, paper: float | None) -> Figure:
    is_excluded = paper is not None and (
        paper < found.low - _ROUNDING or found.high + _ROUNDING < paper
    )
    return Figure(
        quantity=name,
        paper=paper,
        ours=found.value,
        low=found.low,
        high=found.high,
        standard_error=found.standard_error,
        excludes_paper=is_excluded,
    )


def _claim(
    experiment: Experiment,
    text: str,
    measure: Callable[[Quantity], Figure],
    other_verdict: str | None,
) -> Claim:
    rule = experiment.claims[text]
    figures = map(measure, rule.quantities)
    parts = tuple(Part(**vars(one), verdict=rule.verdict(one.estimate)) for one in figures)
    verdict = jointly(part.verdict for part in parts)
    deciding = next(part for part in parts if part.verdict == verdict)
    return Claim(
        **vars(replace(deciding, excludes_paper=any(part.excludes_paper for part in parts))),
        claim=text,
        rule=rule.text,
        parts=parts,
        holds=None if verdict == NOT_DECIDED else verdict == HOLDS,
        is_ours=rule.is_ours or experiment.is_ours,
        is_fitted=rule.is_fitted,
        other_verdict=other_verdict,
    )
