"""``qertify transfer``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from qertify.cli import graph_options
from qertify.cli.options import Delta, Json, ReportPath, Seed, finish, whole_numbers
from qertify.cli.settings import options_of
from qertify.errors import InputError
from qertify.graphs.settings import TRANSFER_SIZES, TransferStudy

_SIZES = ",".join(map(str, TRANSFER_SIZES))


@options_of(TransferStudy, spellings={"from_scratch": "--from-scratch", "rescale": "--rescale"})
def command(
    model: Annotated[
        Path, Argument(help="A policy from qertify train, or a problem's name for the shipped one.")
    ],
    sizes: Annotated[str, Option(help="The sizes to run the policy at.")] = _SIZES,
    problem: graph_options.OwnProblem = None,
    circuit: graph_options.OwnCircuit = None,
    family: Annotated[
        str | None, Option(help="The kind of random instance; by default, that of training.")
    ] = None,
    tune_layers: graph_options.TuneLayers = None,
    rescale_sizes: Annotated[
        str | None, Option(help="The small sizes to learn a rescaling on; implies --rescale.")
    ] = None,
    delta: Delta = 0.05,
    noise: graph_options.Noise = None,
    shots: graph_options.Shots = None,
    report: ReportPath = None,
    seed: Seed = 0,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Run a graph policy on other sizes, zero-shot and fine-tuned, and certify it there."""
    from qertify.graphs.catalogue import PROBLEM_MODULES
    from qertify.graphs.solver import default_solver
    from qertify.graphs.transferring.study import transfer

    if not model.exists() and ":" in model.name:
        raise InputError(
            f"No policy ships for {model}. Run qertify train {model} -o policy.json, then qertify"
            f" transfer policy.json --problem {model}."
        )
    is_shipped = str(model) in PROBLEM_MODULES and not model.is_file()
    result = transfer(
        default_solver(str(model)) if is_shipped else graph_options.load_model(model),
        whole_numbers(sizes, "--sizes"),
        problem=problem,
        circuit=circuit,
        family=family,
        tune_layers=graph_options.listed(tune_layers, "--tune-layers"),
        rescale_sizes=graph_options.listed(rescale_sizes, "--rescale-sizes"),
        delta=delta,
        noise=noise,
        shots=shots,
        seed=seed,
        **settings,
    )
    finish(result, as_json, report)
