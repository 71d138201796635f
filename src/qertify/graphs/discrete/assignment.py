"""Linear assignment: give each row a column of its own, at the least total cost."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from qertify.base.arrays import FloatArray, IntArray
from qertify.errors import InputError
from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import Assignment
from qertify.graphs.discrete.problem import DiscreteProblem, as_moves, free_cells
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.rules import membership


class AssignmentProblem(DiscreteProblem[Assignment]):
    """Move row * columns + column takes that cell. A solution lists each row's column."""

    name = "assignment"
    dedicated_solvers = "SciPy's linear_sum_assignment"
    prices = "Sinkhorn's iteration, which nearly solves this problem"
    maximise = False
    record = Assignment
    headings = ("row", "column")
    generators = generators.ASSIGNMENT
    largest_generated = 4_000

    def legal_moves(self, instance: Assignment, state: Any) -> IntArray:
        return free_cells(state, *instance.costs.shape)

    def features(self, instance: Assignment, state: Any, moves: IntArray) -> FloatArray:
        return -instance.costs.ravel()[moves]

    def solution(self, instance: Assignment, moves: Any) -> IntArray:
        """A run that was left with a forbidden pair moves the fewest rows to be rid of it."""
        cells = np.sort(as_moves(moves))
        if not instance.forbidden.ravel()[cells].any():
            return as_moves(cells % instance.costs.shape[1])
        changes = np.ones(instance.costs.shape)
        changes.ravel()[cells] = 0.0
        changes[instance.forbidden] = np.inf
        return as_moves(linear_sum_assignment(changes)[1])

    def objective(self, instance: Assignment, solution: IntArray) -> float:
        rows, columns = instance.costs.shape
        membership(solution, columns, "columns", needed=rows)
        for row in np.flatnonzero(instance.forbidden[np.arange(rows), solution])[:1]:
            pair = instance.labels[row], instance.column_labels[solution[row]]
            raise InputError(f"The assignment holds the forbidden pair {pair}.")
        return float(instance.costs[np.arange(rows), solution].sum())

    def worst_objective(self, size: int, family: str) -> float:
        return float(size * generators.HIGHEST_COST)

    def baselines(self, instance: Assignment, seed: int = 0) -> tuple[MethodResult, ...]:
        greedy = self.solution(instance, _cheapest_cells(instance.costs))
        return self.greedy_and_polished(instance, greedy, is_quick=instance.size <= 2_000)

    def polish(self, instance: Assignment, solution: IntArray) -> IntArray:
        """Move a row to another column, trading with the row that has it, while that is cheaper."""
        costs, columns, rows = instance.true_costs, solution.copy(), np.arange(instance.size)
        rounding = 1e-10 * np.abs(costs[rows, columns]).max()
        paid, improved = costs[rows, columns], True
        while improved:
            improved = False
            for row, own in enumerate(columns):
                changes = costs[row] - paid[row]
                changes[columns] += costs[:, own] - paid
                if changes[best := changes.argmin()] < -rounding:
                    columns[columns == best] = own
                    columns[row] = best
                    paid, improved = costs[rows, columns], True
        return columns

    def optimum(self, instance: Assignment) -> OptimumBound:
        best = as_moves(linear_sum_assignment(instance.true_costs)[1])
        return OptimumBound(self.objective(instance, best), True, "SciPy's linear_sum_assignment")

    def labelled(self, instance: Assignment, solution: IntArray) -> Any:
        """A map from the rows of the user's table to their columns, less any row left over."""
        pairs = list(enumerate(solution.tolist()))
        rows, columns = instance.labels, instance.column_labels
        if instance.is_transposed:
            pairs, rows, columns = sorted(pair[::-1] for pair in pairs), columns, rows
        return {rows[row]: columns[column] for row, column in pairs}


def _cheapest_cells(costs: FloatArray) -> list[int]:
    """The greedy rule's moves: always the cheapest cell whose row and column are free."""
    rows, columns = costs.shape
    is_row_free, is_column_free = np.ones(rows, np.bool_), np.ones(columns, np.bool_)
    taken = []
    # Most cells are closed by the time of their turn, and are passed over a block at a time.
    for block in np.argsort(costs, axis=None, kind="stable").reshape(rows, columns):
        for cell in block[is_row_free[block // columns] & is_column_free[block % columns]].tolist():
            row, column = divmod(cell, columns)
            if is_row_free[row] and is_column_free[column]:
                is_row_free[row] = is_column_free[column] = False
                taken.append(cell)
    return taken


PROBLEM = AssignmentProblem()
