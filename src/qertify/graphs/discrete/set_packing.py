"""Set packing: the heaviest choice of sets of which no two share an element."""

from functools import partial

from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import SetPacking
from qertify.graphs.discrete.packing import PackingProblem
from qertify.graphs.problem import MethodResult
from qertify.graphs.qaoa import packing_rows


class SetPackingProblem(PackingProblem[SetPacking]):
    """An item is a set, and a resource one of the elements."""

    name = "set-packing"
    dedicated_solvers = "Gurobi and CP-SAT"
    prices = "a smoothed linear programme"
    record = SetPacking
    headings = ("set",)
    generators = generators.SET_PACKING
    largest_generated = 100_000

    def other_baselines(self, instance: SetPacking) -> tuple[MethodResult, ...]:
        qaoa = packing_rows(instance, partial(self.objective, instance))
        return *super().other_baselines(instance), *qaoa


PROBLEM = SetPackingProblem()
