"""``qertify solve``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qertify.base.checks import given
from qertify.cli import graph_options, table_options
from qertify.cli.options import Json, Output, ReportPath, finish
from qertify.cli.settings import options_of
from qertify.errors import InputError
from qertify.graphs.settings import Search


@options_of(Search, defaults=False, spellings={"polish": "--polish"})
def command(
    *,
    problem: graph_options.Problem,
    file: Annotated[
        Path, Argument(help="The instance: a table, or one of the problem's standard files.")
    ],
    model: Annotated[
        Path | None, Option(help="A policy from qertify train, in place of the shipped one.")
    ] = None,
    circuit: graph_options.OwnCircuit = None,
    format: graph_options.Format = None,
    instance: Annotated[
        int | None, Option(help="Which to take from a file of several, counting from 1.")
    ] = None,
    layout: table_options.Layout,
    greedy: Annotated[
        bool, Option("--greedy", help="Run the policy once, with no search.")
    ] = False,
    noise: graph_options.Noise = None,
    shots: graph_options.Shots = None,
    output: Output = None,
    report: ReportPath = None,
    seed: Annotated[
        int | None,
        Option(help="Seeds the search and the shots. By default 0, but with shots a fresh one."),
    ] = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Solve a graph problem with a circuit policy, beside the classical baselines."""
    from qertify.graphs.solving import solve

    settings = given(**settings)
    if greedy and settings.setdefault("decoding", "greedy") != "greedy":
        raise InputError(
            f"--greedy and --decoding {settings['decoding']} contradict each other. Give one of"
            " them."
        )
    solution = solve(
        problem,
        file,
        graph_options.load_model(model),
        circuit=circuit,
        format=format and format.lower(),
        instance=instance,
        noise=noise,
        shots=shots,
        seed=seed,
        **layout.given(),
        **settings,
    )
    if output is not None:
        solution.write(output)
    finish(solution, as_json, report)
