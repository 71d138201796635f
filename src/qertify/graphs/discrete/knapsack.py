"""The multi-dimensional knapsack: the most profitable items within every capacity."""

from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import Packing
from qertify.graphs.discrete.packing import PackingProblem


class KnapsackProblem(PackingProblem[Packing]):
    name = "knapsack"
    dedicated_solvers = "Gurobi and CP-SAT"
    prices = "the linear programme"
    record = Packing
    headings = ("item",)
    generators = generators.KNAPSACK
    largest_generated = 100_000


PROBLEM = KnapsackProblem()
