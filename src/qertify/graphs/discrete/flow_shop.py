"""Permutation flow shop: the order of jobs that gets the last off the last machine soonest."""

from typing import Any

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import kernel
from qertify.graphs.discrete import generators
from qertify.graphs.discrete.instances import FlowShop
from qertify.graphs.discrete.limits import LIMITS
from qertify.graphs.discrete.problem import (
    MOST_PERMUTED,
    DiscreteProblem,
    all_orders,
    as_moves,
)
from qertify.graphs.problem import MethodResult, OptimumBound
from qertify.graphs.rules import membership

_MOST_REINSERTION_WORK = 3e7


class FlowShopProblem(DiscreteProblem[FlowShop]):
    """Move job * jobs + place inserts a job into the order so far. A solution is the order."""

    name = "flow-shop"
    dedicated_solvers = "iterated greedy search"
    maximise = False
    record = FlowShop
    headings = ("job",)
    generators = generators.FLOW_SHOP
    largest_generated = LIMITS["jobs"]

    def legal_moves(self, instance: FlowShop, state: Any) -> IntArray:
        waiting = np.setdiff1d(np.arange(instance.size), as_moves(state) // instance.size)
        return np.add.outer(waiting * instance.size, np.arange(len(state) + 1)).ravel()

    def features(self, instance: FlowShop, state: Any, moves: IntArray) -> FloatArray:
        """NEH's order (longest job, best place), the job's length, and the place's delay."""
        order, jobs = self.solution(instance, state), np.unique(moves // instance.size)
        makespans = np.array([insertion_makespans(instance.times, order, job) for job in jobs])
        delays = (makespans - makespans.min(axis=1, keepdims=True)).ravel()
        lengths = instance.times.sum(axis=1)[moves // instance.size]
        return np.column_stack([lengths - delays, lengths, delays])

    def solution(self, instance: FlowShop, moves: Any) -> IntArray:
        order: list[int] = []
        for move in as_moves(moves).tolist():
            job, place = divmod(move, instance.size)
            order.insert(place, job)
        return as_moves(order)

    def reopen(
        self, instance: FlowShop, moves: IntArray, count: int, rng: np.random.Generator
    ) -> IntArray:
        kept = super().reopen(instance, self.solution(instance, moves), count, rng)
        return kept * instance.size + np.arange(len(kept))

    def objective(self, instance: FlowShop, solution: IntArray) -> float:
        membership(solution, instance.size, "jobs", needed=instance.size)
        return float(completion_times(instance.times[solution])[-1, -1])

    def worst_objective(self, size: int, family: str) -> float:
        return float((size + generators.MOST_MACHINES - 1) * generators.HIGHEST_COST)

    def baselines(self, instance: FlowShop, seed: int = 0) -> tuple[MethodResult, ...]:
        is_quick = instance.size * instance.times.size <= _MOST_REINSERTION_WORK
        return self.greedy_and_polished(instance, _neh(instance.times), "NEH", is_quick)

    def polish(self, instance: FlowShop, solution: IntArray) -> IntArray:
        """Take each job out and insert it at its best place, while that ends sooner."""
        order, improved = solution, True
        while improved:
            improved = False
            for job in order.tolist():
                others = order[order != job]
                makespans = insertion_makespans(instance.times, others, job)
                if makespans.min() < (1 - 1e-10) * makespans[order == job][0]:
                    order, improved = np.insert(others, makespans.argmin(), job), True
        return order

    def optimum(self, instance: FlowShop) -> OptimumBound:
        times = instance.times
        if instance.size > MOST_PERMUTED:
            return self.bound(_taillard_bound(times), "Taillard's bound", times)
        orders = all_orders(instance.size)
        ends = np.zeros(orders.shape)
        for durations in times.T:
            ends = _after_machine(ends, durations[orders])
        best = self.objective(instance, orders[ends[:, -1].argmin()])
        return OptimumBound(best, True, "every order tried")


def completion_times(times: FloatArray) -> FloatArray:
    """When each job leaves each machine, for the rows of ``times`` in their order."""
    ends = [np.zeros(len(times))]
    for durations in times.T:
        ends.append(_after_machine(ends[-1], durations))
    return np.column_stack(ends[1:])


def _after_machine(arrivals: FloatArray, durations: FloatArray) -> FloatArray:
    """A job ends after all the work up to it, plus the longest that the machine had to wait."""
    work = durations.cumsum(axis=-1)
    waits: FloatArray = np.maximum.accumulate(arrivals - (work - durations), axis=-1)
    return np.asarray(work + waits)


@kernel
def insertion_makespans(times: FloatArray, order: IntArray, job: int) -> FloatArray:
    """The makespan with ``job`` at each place of ``order``, by Taillard's heads and tails."""
    count, machines = len(order), times.shape[1]
    tails = np.zeros((count + 1, machines + 1))
    for place in range(count - 1, -1, -1):
        for machine in range(machines - 1, -1, -1):
            later = max(tails[place + 1, machine], tails[place, machine + 1])
            tails[place, machine] = later + times[order[place], machine]
    heads, makespans = np.zeros(machines), np.zeros(count + 1)
    for place in range(count + 1):
        inserted = kept = 0.0
        for machine in range(machines):
            inserted = max(inserted, heads[machine]) + times[job, machine]
            makespans[place] = max(makespans[place], inserted + tails[place, machine])
            if place < count:
                kept = heads[machine] = max(kept, heads[machine]) + times[order[place], machine]
    return makespans


def _neh(times: FloatArray) -> IntArray:
    """Nawaz, Enscore and Ham: insert the jobs, longest first, each at its best place."""
    order = np.empty(0, dtype=np.int64)
    for job in np.argsort(-times.sum(axis=1), kind="stable").tolist():
        order = np.insert(order, insertion_makespans(times, order, job).argmin(), job)
    return order


def _taillard_bound(times: FloatArray) -> float:
    """No order beats the longest job, nor a machine's work with the least time before and after."""
    through = times.cumsum(axis=1)
    before, after = (through - times).min(axis=0), (through[:, -1:] - through).min(axis=0)
    return float(max(through.max(), (before + times.sum(axis=0) + after).max()))


PROBLEM = FlowShopProblem()
