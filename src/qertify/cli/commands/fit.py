"""``qertify fit``."""

import functools
import sys
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any

import typer

from qertify.base.checks import given
from qertify.cli import circuit_options, table_options
from qertify.cli.options import Delta, Json, Output, ReportPath, Seed, finish, save_model
from qertify.cli.settings import OptionGroup, options_of
from qertify.errors import InputError
from qertify.supervised.settings import EstimatorSettings

_NOT_FOR_KERNELS = ("restarts", "backend_steps", "noise", "readout", "shots")


class ModelKind(StrEnum):
    circuit = "circuit"
    kernel = "kernel"
    projected_kernel = "projected-kernel"


Model = Annotated[
    ModelKind,
    typer.Option("--model", help="A trained circuit, or a machine on the circuit's kernel."),
]
Bandwidth = Annotated[
    float | None,
    typer.Option("--bandwidth", help="For a kernel: the inputs' scale. Default: the best found."),
]
Landmarks = Annotated[
    int | None,
    typer.Option("--landmarks", min=1, help="For a kernel: the most training rows that it keeps."),
]
Method = Annotated[
    str | None,
    typer.Option(
        "--method",
        help="How to certify: best-split (the default), hold-out, half-split, single-draw,"
        " pac-bayes, fisher, theorem-1 or theorem-2.",
    ),
]
TrainShare = Annotated[
    float | None,
    typer.Option("--train-share", help="Make one split, and train on this share of the rows."),
]
Preprocess = Annotated[
    bool, typer.Option(help="Encode, scale and reduce the columns to suit the circuit.")
]


@dataclass(frozen=True)
class Certifying(OptionGroup):
    delta: Delta = 0.05
    method: Method = None
    target_range: table_options.TargetRange = None
    train_share: TrainShare = None


@dataclass(frozen=True)
class ForKernels(OptionGroup):
    bandwidth: Bandwidth = None
    landmarks: Landmarks = None


@options_of(
    EstimatorSettings, "steps", "learning_rate", "restarts", "backend_steps", defaults=False
)
def command(
    *,
    data: table_options.Data,
    roles: table_options.Roles,
    output: Output = None,
    report: ReportPath = None,
    model: Model = ModelKind.circuit,
    layout: table_options.Layout,
    aims: table_options.Aims,
    certifying: Certifying,
    shape: circuit_options.Shape,
    circuit: circuit_options.CircuitFile = None,
    reading: circuit_options.Reading,
    preprocess: Preprocess = True,
    for_kernels: ForKernels,
    noise: circuit_options.Noise = None,
    running: circuit_options.Running,
    seed: Seed = 0,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Train a circuit on a table, bound its error on new rows, and compare it with baselines."""
    settings = shape.beside(circuit) | for_kernels.given() | given(noise=noise, **settings)
    is_kernel = model is not ModelKind.circuit
    asked = settings | running.given() | reading.given()
    unsuited = _NOT_FOR_KERNELS if is_kernel else for_kernels.given()
    for name in unsuited:
        if name in asked:
            raise InputError(f"--{name.replace('_', '-')} does not go with --model {model}.")
    table = roles.load(data, layout, seed)
    make = _kernel_estimator(table.estimator, model) if is_kernel else table.estimator
    estimator = make(
        reading.load(circuit, for_training=not is_kernel),
        engine=running.engine(seed, noise),
        preprocess=preprocess,
        include=roles.include,
        class_weight=aims.class_weights(table),
        **settings,
    )
    from qertify.supervised.assessing.table_fit import fit_table

    result = fit_table(
        estimator,
        table_options.in_input_order(table.X, estimator.circuit),
        table.y,
        groups=table.groups,
        time=table.time,
        sample_weight=table.weights,
        random_state=seed,
        source=data,
        **certifying.given(),
        **aims.goals(),
    )
    save_model(result.model, output)
    finish(result, as_json, report)
    if output is not None:
        saved = "certified model" if result.certificate.estimate is None else "model"
        print(f"\nSaved the {saved}. To use it: qertify predict {output} NEW_ROWS", file=sys.stderr)


def _kernel_estimator(for_task: type, model: ModelKind) -> Any:
    """The kernel estimator for the task that the class ``for_task`` was chosen for."""
    from qertify.supervised import QuantumKernelClassifier, QuantumKernelRegressor, QuantumRegressor

    kind = QuantumKernelRegressor if for_task is QuantumRegressor else QuantumKernelClassifier
    return functools.partial(kind, kernel="fidelity" if model is ModelKind.kernel else "projected")
