"""Options that several commands share, and how they save and print a result."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.base.records import Result


Seed = Annotated[
    int, typer.Option("--seed", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of text.")]
Delta = Annotated[
    float, typer.Option("--delta", help="The chance that the certificate is allowed to be wrong.")
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Save to this file.")]
ReportPath = Annotated[Path | None, typer.Option("--report", help="Write an HTML report here.")]


def save_model(model: object, output: Path | None) -> None:
    """Save the model if ``-o`` was given."""
    if output is not None:
        from qertify.storage.files import save

        save(model, output)


def finish(result: "Result", as_json: bool, report: Path | None = None) -> None:
    """Print the result, and write its report if one was asked for."""
    try:
        print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
    finally:  # a closed pipe must not cost the report
        if report is not None:
            from qertify.report.dispatch import report as make_report

            make_report(result, report)


def whole_numbers(text: str, option: str) -> list[int]:
    """Read ``20,50,100``."""
    try:
        return [int(part) for part in text.split(",")]
    except ValueError:
        raise InputError(
            f"{option} takes whole numbers with commas between, such as 20,50; got {text!r}."
        ) from None
