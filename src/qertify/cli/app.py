"""The commands, gathered from ``cli/commands``."""

import importlib
import pkgutil
from typing import Annotated

import typer

import qertify
from qertify.cli import commands
from qertify.cli.overwriting import guarded
from qertify.cli.settings import with_groups_spelt_out

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"qertify {qertify.__version__}")
        raise typer.Exit


_VERSION = typer.Option("--version", callback=_show_version, help="Show the version and exit.")


@app.callback()
def _describe(version: Annotated[bool, _VERSION] = False) -> None:
    """Train quantum-circuit models fast, and certify how well they generalise."""


for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name)(guarded(with_groups_spelt_out(_command)))
