"""The options that the graph commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from qertify.cli.options import whole_numbers
from qertify.graphs.settings import CITY_FORMATS, GRAPH_FORMATS

Problem = Annotated[
    str,
    typer.Argument(
        help="tsp, maxcut, mis, vertex-cover, qubo, assignment, matching, qap, colouring, knapsack,"
        " set-packing, flow-shop, or your own as file.py:name or module:name.",
    ),
]
OwnProblem = Annotated[str | None, typer.Option(help="Your own problem again, as file.py:name.")]
OwnCircuit = Annotated[str | None, typer.Option(help="Your own circuit again, as file.py:name.")]
Circuit = Annotated[
    str | None,
    typer.Option(
        help="The circuit: learnt (the default), pooled or file.py:name; for tsp also equivariant,"
        " skolik or su2."
    ),
]
TuneLayers = Annotated[
    str | None, typer.Option(help="Fine-tune only these layers, counting from 1: 2,3.")
]
Format = Annotated[
    str | None,
    typer.Option(
        help=(
            f"The file's format, where its content allows two: {', '.join(GRAPH_FORMATS)}; for"
            f" tsp, {', '.join(CITY_FORMATS)}. The others have their own, such as orlib, biqmac,"
            " qaplib and taillard."
        )
    ),
]
Noise = Annotated[
    str | None,
    typer.Option(
        help="Noise after each gate: 0.01, or depolarising=0.01,readout=0.02, or a fake device."
        " By default the policy's own; 0 for none."
    ),
]
Shots = Annotated[
    int | None, typer.Option(help="Shots for each move. By default the policy's own; 0 for exact.")
]


def listed(text: str | None, option: str) -> list[int] | None:
    """The whole numbers of an option that may be left out."""
    return None if text is None else whole_numbers(text, option)


def load_model(path: Path | None) -> Any:
    """The saved policy, if one was named."""
    from qertify.storage.files import load

    return None if path is None else load(path)
