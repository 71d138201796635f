"""A graph to colour, from any source of graphs."""

from dataclasses import replace
from typing import Any

import numpy as np

from qertify.graphs.discrete.instances import Colouring
from qertify.graphs.reading import InstanceFile
from qertify.graphs.vertex import files
from qertify.graphs.vertex.objects import as_graph

FORMATS = files.FORMATS


def from_file(file: InstanceFile, format: str | None) -> list[Colouring]:
    graph = files.graph_in(file, "vertices")
    # The DIMACS archive's homer has a loop, which its published colourings leave out.
    if graph.looped.any() and file.text.lstrip().startswith("c FILE: homer"):
        summary = f"{graph.summary} Its self-loop is left out, as is usual for this graph."
        graph = replace(graph, looped=np.zeros_like(graph.looped), summary=summary)
    return [Colouring.of(graph)]


def from_object(source: Any) -> Colouring:
    return Colouring.of(as_graph(source, "edges"))
