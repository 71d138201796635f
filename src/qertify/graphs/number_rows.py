"""``NumberRows``: lines of numbers, held in flat arrays and checked all at once."""

import math
from array import array
from collections.abc import Iterable

import numpy as np

from qertify.base.arrays import BoolArray, FloatArray, IntArray
from qertify.graphs.reading import InstanceFile, Line
from qertify.graphs.vertex.graph import LARGEST_WEIGHT


class NumberRows:
    """Each row remembers its line, so that a refusal can quote it."""

    def __init__(self, file: InstanceFile, lines: Iterable[Line] = ()) -> None:
        self.file = file
        self.lines, self._widths, self._numbers = array("q"), array("q"), array("d")
        for line, words in lines:
            self.add(line, words)

    def __len__(self) -> int:
        return len(self.lines)

    def add(self, line: int, words: list[str]) -> None:
        try:
            numbers = list(map(float, words))
        except ValueError:
            numbers = [math.nan]
        if not math.hypot(*numbers) <= LARGEST_WEIGHT:
            remedy = "Give only finite numbers here, and for a decimal comma add --decimal ,"
            raise self.file.refusal(line, remedy)
        self._numbers.fromlist(numbers)
        self._widths.append(len(numbers))
        self.lines.append(line)

    @property
    def numbers(self) -> FloatArray:
        return np.asarray(self._numbers)

    @property
    def widths(self) -> IntArray:
        return np.asarray(self._widths)

    def row_of(self, position: int) -> int:
        """The row of one of the ``numbers``, or the last row if there are too few."""
        return min(int(np.searchsorted(self.widths.cumsum(), position, "right")), len(self) - 1)

    def check(self, is_faulty: BoolArray, remedy: str) -> None:
        """Refuse the first row that is marked."""
        for row in np.flatnonzero(is_faulty)[:1]:
            raise self.file.refusal(self.lines[row], remedy)

    def table(self, width: int, remedy: str) -> FloatArray:
        """The numbers as (rows, width), if each row has so many."""
        self.check(self.widths != width, remedy)
        return self.numbers.reshape(-1, width)


def are_outside(numbers: FloatArray, allowed: range) -> BoolArray:
    are_fractions: BoolArray = numbers != np.floor(numbers)
    return (numbers < allowed.start) | (numbers >= allowed.stop) | are_fractions


def are_repeats(values: FloatArray | IntArray) -> BoolArray:
    """Which values equal an earlier one."""
    is_repeat = np.ones(len(values), dtype=np.bool_)
    is_repeat[np.unique(values, return_index=True)[1]] = False
    return is_repeat
