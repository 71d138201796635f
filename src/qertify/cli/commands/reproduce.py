"""``qertify reproduce``."""

import json
from typing import Annotated

import typer

from qertify.base.text import text_table
from qertify.cli.circuit_options import Budget
from qertify.cli.options import Json, ReportPath, Seed, finish
from qertify.cli.sweep_options import Cluster, StorePath, Workers
from qertify.errors import InputError


def command(
    name: Annotated[
        str | None, typer.Argument(help="An experiment, all, all-entanglement or all-transfer.")
    ] = None,
    show_list: Annotated[
        bool, typer.Option("--list", help="Name the experiments, and run none.")
    ] = False,
    seeds: Annotated[
        int | None, typer.Option(min=1, help="How many repeats, in place of the experiment's own.")
    ] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Run at a tiny size, to see that it works.")
    ] = False,
    backend: Annotated[
        str | None,
        typer.Option(help="The device for the experiment named hardware. Default: fake_aachen."),
    ] = None,
    budget: Budget = None,
    store: StorePath = None,
    workers: Workers = None,
    cluster: Cluster = None,
    report: ReportPath = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Repeat an experiment of either paper, and judge its claims.

    Our figures are printed beside the paper's, and --report draws its plots. Each claim holds,
    fails or is not decided. Any of these is a finding: the exit status is 1 only if a cell could
    not run.
    """
    if name is None and not show_list:
        raise InputError("Name an experiment, such as entanglement-gap, or all. --list shows them.")
    from qertify.studies.experiments.catalogue import EXPERIMENTS, reproduce

    if name is None or show_list:
        listed = [
            {
                "name": one.name,
                "paper": one.reference.citation,
                "source": one.reference.source,
                "title": one.title,
            }
            for one in EXPERIMENTS.values()
        ]
        print(json.dumps({"experiments": listed}) if as_json else _catalogue(listed))
        return
    result = reproduce(
        name,
        seed=seed,
        seeds=seeds,
        quick=quick,
        backend=backend,
        budget=budget,
        store=store,
        workers=workers,
        cluster=cluster,
    )
    finish(result, as_json, report)
    if result.failures:
        raise typer.Exit(1)


def _catalogue(listed: list[dict[str, str]]) -> str:
    parts = []
    for paper in dict.fromkeys(one["paper"] for one in listed):
        rows = [
            (one["name"], f"{one['title']} ({one['source']})")
            for one in listed
            if one["paper"] == paper
        ]
        parts.append(f"{paper}\n{text_table(rows)}")
    return "\n\n".join(parts)
