"""Options that name a Gymnasium environment."""

import ast
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from qertify.errors import InputError

if TYPE_CHECKING:
    from qertify.rl import Environment

Env = Annotated[
    str,
    typer.Argument(
        metavar="ENV",
        help="A Gymnasium id such as CartPole-v1; or a class, function or id of your own, as"
        " file.py:name or module:name.",
    ),
]
MaxSteps = Annotated[
    int | None, typer.Option("--max-steps", min=1, help="Cut episodes short at this length.")
]
ReturnRange = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--return-range",
        metavar="LOW HIGH",
        help="The lowest and highest return that any episode could ever have. Bounds on the mean"
        " return need it, unless the task is a standard one.",
    ),
]
Masks = Annotated[
    bool, typer.Option("--masks/--no-masks", help="Act within the environment's action masks.")
]
EnvArguments = Annotated[
    list[str] | None,
    typer.Option(
        "--env-arg",
        metavar="NAME=VALUE",
        help="An argument for the environment, as in is_slippery=false. May be repeated.",
    ),
]


def open_environment(
    name: str,
    max_steps: int | None = None,
    return_range: tuple[float, float] | None = None,
    arguments: list[str] | None = None,
    masks: bool = True,
) -> "Environment":
    """The environment that the options name."""
    from qertify.rl import Environment

    return Environment(
        name,
        max_steps=max_steps,
        return_range=return_range,
        arguments=dict(map(_pair, arguments or ())),
        masks=masks,
    )


def _pair(text: str) -> tuple[str, object]:
    """The value is a JSON or Python literal if it reads as one, and otherwise text."""
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name.isidentifier():
        raise InputError(f"--env-arg is {text!r}. Write NAME=VALUE, as in is_slippery=false.")
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return name, read(value.lower() if value.lower() in ("true", "false") else value)
    return name, value
