"""``qertify select``."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qertify.base.checks import given
from qertify.cli import circuit_options, environment_options, table_options
from qertify.cli.options import (
    Delta,
    Json,
    Output,
    ReportPath,
    Seed,
    finish,
    save_model,
    whole_numbers,
)
from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.circuits import Circuit
    from qertify.studies.selection.records import Selection

Entanglers = Annotated[
    str | None,
    typer.Option("--entanglers", help="The entanglers to try, from none,linear,ring,alt,full."),
]
Layers = Annotated[str | None, typer.Option("--layers", help="The depths to try. Default: 1,2,3.")]
Qubits = Annotated[
    int | None, typer.Option("--qubits", min=1, help="The width of every candidate.")
]
Circuits = Annotated[
    list[Path] | None,
    typer.Option(
        "--circuit", help="A circuit file to try in place of the built-in ones. Repeat for more."
    ),
]
Seeds = Annotated[
    int | None, typer.Option("--seeds", min=1, help="How many times to train each candidate.")
]
Steps = Annotated[
    int | None, typer.Option("--steps", min=1, help="Training steps, or a policy's updates.")
]
Range = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--range",
        "--return-range",
        metavar="LOW HIGH",
        help="The lowest and highest that a target or a return could be.",
    ),
]
Policy = Annotated[
    bool, typer.Option("--policy", help="DATA is a Gymnasium id: select a policy's circuit.")
]


def command(
    *,
    data: table_options.Data,
    roles: table_options.Roles,
    output: Output = None,
    report: ReportPath = None,
    aims: table_options.Aims,
    entanglers: Entanglers = None,
    layers: Layers = None,
    qubits: Qubits = None,
    circuit: Circuits = None,
    reading: circuit_options.Reading,
    seeds: Seeds = None,
    steps: Steps = None,
    noise: circuit_options.Noise = None,
    shots: circuit_options.Shots = None,
    layout: table_options.Layout,
    policy: Policy = False,
    max_steps: environment_options.MaxSteps = None,
    env_arg: environment_options.EnvArguments = None,
    value_range: Range = None,
    delta: Delta = 0.05,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Compare ansatz candidates on a table or an environment, recommend one, and certify it."""
    if policy:
        for_tables = roles.given() | layout.given() | aims.given()
        _refuse(for_tables, "is for tables. Leave it out with --policy.")
    else:
        _refuse(given(max_steps=max_steps, env_arg=env_arg), "is for policies. Add --policy.")
    if circuit:
        shape = given(entanglers=entanglers, layers=layers, qubits=qubits)
        _refuse(shape, "does not go with --circuit.")
    search = given(
        entanglers=_words(entanglers),
        layers=layers and whole_numbers(layers, "--layers"),
        seeds=seeds,
        delta=delta,
        noise=noise,
        shots=shots,
    )
    search["circuits"] = _circuits(circuit, reading)
    if policy:
        from qertify.studies.selection.policies import select_policy

        environment = environment_options.open_environment(data, max_steps, value_range, env_arg)
        selection = select_policy(
            environment, seed=seed, **search, **given(qubits=qubits, updates=steps)
        )
    else:
        table = roles.load(data, layout, seed)
        estimator = table.estimator(
            include=roles.include,
            class_weight=aims.class_weights(table),
            **given(qubits=qubits, steps=steps),
        )
        search |= aims.goals()
        selection = _select_on_table(
            table, estimator=estimator, target_range=value_range, random_state=seed, **search
        )
    save_model(selection.model, output)
    finish(selection, as_json, report)


def _select_on_table(table: table_options.TableTask, **search: Any) -> "Selection":
    from qertify.models.predictor import unwrap
    from qertify.studies.selection.tables import select
    from qertify.supervised.assessing.notes import table_notes
    from qertify.supervised.matching import expecting_unfamiliar_rows

    first = next(iter((search["circuits"] or {}).values()), None)
    X = table_options.in_input_order(table.X, first)
    with expecting_unfamiliar_rows():
        selection = select(
            X, table.y, groups=table.groups, time=table.time, sample_weight=table.weights, **search
        )
    notes = (X.attrs["read"], *table_notes(unwrap(selection.model).core, X), *selection.notes)
    return dataclasses.replace(selection, notes=notes)


def _circuits(
    paths: list[Path] | None, reading: circuit_options.Reading
) -> "dict[str, Circuit | None] | None":
    if not paths:
        reading.load(None)  # refuses options that describe no file
        return None
    return {str(path): reading.load(path) for path in paths}


def _refuse(options: dict[str, Any], reason: str) -> None:
    if options:
        name = next(iter(options))
        raise InputError(f"--{name.replace('_', '-')} {reason}")


def _words(listed: str | None) -> list[str] | None:
    return None if listed is None else listed.lower().replace(",", " ").split()
