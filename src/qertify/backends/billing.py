"""Nothing billed is sent before the cost of the whole call has been shown and agreed to.

The cost comes from a rehearsal: the same call, in which billed engines count their jobs and answer
by simulation. So no caller keeps a formula for its own circuits in step with its code.
"""

import collections
import copy
import functools
import math
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from qertify.base.checks import check_number
from qertify.base.text import counted
from qertify.errors import QertifyError

Arguments = ParamSpec("Arguments")
Answer = TypeVar("Answer")

_POLLS, _POLL_SECONDS = 30, 2.0


class BudgetError(QertifyError):
    """Billed work that nobody agreed to, or that would pass what they agreed to."""


@dataclass(frozen=True)
class Cost:
    """An execution is one shot of one circuit in one basis. The seconds are an estimate."""

    jobs: int = 0
    executions: int = 0
    seconds: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            jobs=self.jobs + other.jobs,
            executions=self.executions + other.executions,
            seconds=self.seconds + other.seconds,
        )

    def __str__(self) -> str:
        jobs = counted(self.jobs, "job")
        time_taken = _duration(self.seconds)
        return f"{jobs}, {self.executions:,} executions and about {time_taken} of billed time"


@dataclass
class Charge:
    """What one job counts for: its time limit, until the provider says what it used."""

    estimate: int
    limit: int
    usage: Callable[[], float | None] | None = None
    """Gives the seconds that the job used, or None while they are not known."""


class Meter:
    """One engine's spending, in seconds of device time."""

    def __init__(self, name: str, budget: float | None, remark: str = "") -> None:
        if budget is not None:
            check_number("budget", budget)
        self.name = name
        self.budget = budget
        self.is_rehearsing = False
        self._remark = remark
        self._settled = 0.0
        self._open: list[Charge] = []

    def spent(self) -> float:
        """The seconds used so far. A job counts for no less than its estimate."""
        for charge in list(self._open):
            used = charge.limit if charge.usage is None else charge.usage()
            if used is not None:
                self._settled += max(used, charge.estimate)
                self._open.remove(charge)
        return self._settled + sum(charge.limit for charge in self._open)

    def approve(self, cost: Cost) -> float:
        """Show the cost, and return the total that ``spent`` may reach, or refuse."""
        quote = f"On {self.name} this needs {cost}.{self._remark}"
        if self.budget is not None:
            left = self._left(self.budget, cost.seconds)
            if cost.seconds > left:
                raise BudgetError(
                    f"{quote} The budget has {max(left, 0):,.0f} s left, so none of it was sent."
                    " Raise the budget, or use fewer shots, rows or episodes."
                )
            print(f"qertify: {quote} The budget has {left:,.0f} s left.", file=sys.stderr)
            return self.budget
        most = math.ceil(1.5 * cost.seconds) + 10
        if sys.stdin is None or not sys.stdin.isatty():
            raise BudgetError(
                f"{quote} None of it was sent: there is no budget, and no terminal to ask at. Allow"
                f" the seconds in advance, as in --budget {most} or qertify.backend(name,"
                f" budget={most})."
            )
        if not _says_yes(f"{quote} It is stopped at {_duration(most)}. Send it?"):
            raise BudgetError(f"Nothing was sent to {self.name}.")
        return self.spent() + most

    def reserve(self, cost: Cost, ceiling: float) -> Charge:
        """Set aside the time limit of one job, which cannot take ``spent`` past ``ceiling``."""
        generous = 2 * cost.seconds + 10
        left = self._left(ceiling, generous)
        if left < cost.seconds:
            raise BudgetError(
                f"The next job on {self.name} needs about {cost.seconds:,} s, and"
                f" {max(left, 0):,.0f} s are left of what was allowed, so it was not sent. Run"
                " again with a new budget: jobs that are in the job folder are not paid for twice."
            )
        self._open.append(Charge(cost.seconds, min(generous, math.floor(left))))
        return self._open[-1]

    def _left(self, ceiling: float, wanted: float) -> float:
        """If it is less than ``wanted``, first wait a while for the last jobs to be counted."""
        for _ in range(_POLLS):
            left = ceiling - self.spent()
            if left >= wanted or not self._open:
                break
            time.sleep(_POLL_SECONDS)
        return left


class Rehearsal:
    """The jobs that a call would send."""

    def __init__(self) -> None:
        self.costs: dict[Meter, Cost] = collections.defaultdict(Cost)
        self.asked: collections.Counter[str] = collections.Counter()
        """How often each request came up, which job folders need to find the finished ones."""


class Bill:
    """One whole call, and how far each engine may spend in it."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._ceilings: dict[Meter, float] | None = None
        self._failure: Exception | None = None

    def ceiling(self, meter: Meter) -> float:
        """The first time, this rehearses the call and asks."""
        if self._failure is not None:  # a search carries on after an error; do not ask again
            raise self._failure
        if meter.is_rehearsing:
            raise BudgetError(f"{meter.name} is billed, so it serves one thread. Leave n_jobs out.")
        if self._ceilings is None:
            try:
                costs = self._rehearse(meter)
                self._ceilings = {one: one.approve(cost) for one, cost in costs.items()}
            except Exception as error:
                self._failure = error
                raise
        return self._ceilings.get(meter, 0.0)

    def _rehearse(self, meter: Meter) -> dict[Meter, Cost]:
        rehearsal = Rehearsal()
        meter.is_rehearsing = True
        try:
            _within(rehearsal, self._work)
        finally:
            meter.is_rehearsing = False
        return rehearsal.costs


current_call: ContextVar[Bill | Rehearsal | None] = ContextVar("current_call", default=None)


def one_bill(function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Make all the billed work of ``function`` one quote, agreed to before any of it is sent.

    When the function first reaches a billed engine, it is rehearsed from its start, on shallow
    copies of its arguments and with simulated readouts. So it must write no file, and change
    nothing but its arguments' own attributes. With no billed engine it simply runs.

    Args:
        function: Work that may call engines many times.

    Returns:
        The function, wrapped.

    Example:
        >>> import qertify as qt
        >>> from sklearn.model_selection import cross_val_score
        >>> X, y = qt.load_dataset("iris")
        >>> len(qt.backends.one_bill(cross_val_score)(qt.QuantumClassifier(steps=5), X, y, cv=2))
        2
    """

    @functools.wraps(function)
    def billed(*arguments: Arguments.args, **named: Arguments.kwargs) -> Answer:
        if current_call.get() is not None:
            return function(*arguments, **named)

        def on_copies() -> object:
            call: Any = function
            copies = {name: copy.copy(value) for name, value in named.items()}
            return call(*map(copy.copy, arguments), **copies)

        return _within(Bill(on_copies), lambda: function(*arguments, **named))

    return billed


def rehearsed(engine: object, work: Callable[[], Answer]) -> Answer:
    """``work()`` as one bill, for work that cannot start again while it is under way.

    Episodes are such work, as both runs would step one environment. On a billed engine ``work``
    runs twice, one run after the other, and must draw its seeds beforehand.
    """
    meter = getattr(engine, "meter", None)
    if not isinstance(meter, Meter) or current_call.get() is not None:
        return work()
    bill = Bill(work)
    bill.ceiling(meter)
    return _within(bill, work)


def approved_seconds(engine: Any, work: Callable[[], object]) -> float:
    """Rehearse ``work`` on a new billed engine, and get approval for other processes to do it."""
    return Bill(work).ceiling(engine.meter)


def _within(call: Bill | Rehearsal, work: Callable[[], Answer]) -> Answer:
    token = current_call.set(call)
    try:
        return work()
    finally:
        current_call.reset(token)


def _says_yes(question: str) -> bool:
    # Not as input's prompt, which would go to standard output and so into a file of results.
    print(f"qertify: {question} [y/N] ", end="", file=sys.stderr, flush=True)
    try:
        return input().strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _duration(seconds: int) -> str:
    if seconds < 120:
        return f"{seconds} s"
    rough = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
    return f"{seconds:,} s ({rough})"
