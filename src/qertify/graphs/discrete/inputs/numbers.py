"""``Numbers``: a file of the public sets, which count what they hold and wrap lines anywhere."""

import itertools
import math
import re
from array import array
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from qertify.base.arrays import FloatArray, IntArray
from qertify.errors import InputError
from qertify.graphs.discrete.limits import check_count
from qertify.graphs.number_rows import are_outside
from qertify.graphs.reading import InstanceFile
from qertify.graphs.vertex.graph import LARGEST_WEIGHT

T = TypeVar("T")

_OPENING_LINES, _OPENING_CHARACTERS = 50, 5000
_GAPPED_START = re.compile(r"([^\d\n].*\n|\n)*+[\d.]+([,;\t])[\d.]+\2")
# OR-Library's prose, with its worked example, ends at the first such title.
_FIRST_TITLE = re.compile(r"(?im)^[ \t]*(problem|instance)[ \t]+\S+\s+\+{5}")


class _Line(NamedTuple):
    number: int
    words: list[str]
    values: list[float] | None
    """None for a line of text, or one with a fault."""

    @property
    def is_faulty(self) -> bool:
        """Whether it is mostly numbers, and so cannot be a title."""
        digits = sum(bool(re.fullmatch(r"[-+.,\d]*\d|", word)) for word in self.words)
        return self.values is None and 2 * digits > len(self.words) and not self.words[0].isalpha()


class Numbers:
    """Reads on from the start, passing over titles between the parts that are asked for."""

    def __init__(self, file: InstanceFile, format: str) -> None:
        file.check_no_table_options(format)
        self.file, self.format = file, format
        self._lines = _lines(file)
        self._line = _Line(1, [], [])
        self._left: list[float] = []

    @property
    def source(self) -> str:
        return f"{self.file.path} ({self.format})"

    @property
    def width(self) -> int:
        """How many numbers come next on one line: 0 at the end of the file."""
        while not self._left and self._advance():
            if self._line.is_faulty:
                raise self._not_numbers()
        return len(self._left)

    def take(self, count: int, what: str, may_be_infinite: bool = False) -> FloatArray:
        taken = array("d")
        has_more = not count or self.width
        while has_more and len(taken) < count:
            if self._line.values is None:
                raise self._not_numbers()
            wanted = count - len(taken)
            part, self._left = self._left[:wanted], self._left[wanted:]
            if not may_be_infinite and not math.hypot(*part) <= LARGEST_WEIGHT:
                raise self.refusal(f"The {what} must be finite numbers.")
            taken.extend(part)
            has_more = len(taken) == count or self._advance()
        if len(taken) < count:
            raise InputError(
                f"{self.source} ends early, after {len(taken):,} of the {count:,} numbers of the"
                f" {what}. Is the file whole? If it has another format, give --format."
            )
        return np.asarray(taken)

    def count(self, noun: str, limit: str | None = None, least: int = 1) -> int:
        """The next number, which counts ``noun``. ``limit`` is its key among the limits."""
        value = float(self.take(1, f"count of {noun}")[0])
        if not value.is_integer() or value < least:
            raise self.refusal(f"The count of {noun} must be a whole number from {least} up.")
        if limit:
            check_count(int(value), limit, least)
        return int(value)

    def rest_of_line(self) -> list[float]:
        left, self._left = self._left, []
        return left

    def rows(self, count: int | None, width: int, what: str) -> FloatArray:
        """So many lines of ``width`` numbers, or all that are left."""
        taken = array("d")
        has_more = count != 0 and self.width
        while has_more:
            if len(self._left) != width or not math.hypot(*self._left) <= LARGEST_WEIGHT:
                raise self.refusal(
                    f"Each line of the {what} must hold {width} finite numbers. Is the file whole?"
                )
            taken.extend(self.rest_of_line())
            has_more = len(taken) // width != count and self._advance()
        self._check_all_found(len(taken) // width, count, what)
        return np.asarray(taken).reshape(-1, width)

    def positions(self, numbers: FloatArray, count: int, noun: str, first: int = 1) -> IntArray:
        """Numbers that count from ``first``, as positions from 0."""
        for bad in numbers[are_outside(numbers, range(first, first + count))][:1]:
            raise InputError(
                f"{self.source} names the {noun} {bad:g}, but by its counts they run from {first}"
                f" to {first + count - 1}. Correct it, or give the right --format."
            )
        return numbers.astype(np.int64) - first

    def instances(self, read_one: Callable[["Numbers"], T], count: int | None = None) -> list[T]:
        """So many instances, which must use the file up, or as many as it holds."""
        found = [read_one(self)]
        while len(found) != count and self.width:
            found.append(read_one(self))
        self.check_end()
        self._check_all_found(len(found), count, "instances")
        return found

    def counted_instances(self, read_one: Callable[["Numbers"], T]) -> list[T]:
        """As in OR-Library, where a number alone on the first line counts them."""
        return self.instances(read_one, self.count("instances") if self.width == 1 else None)

    def check_end(self) -> None:
        if self.width:
            raise self.refusal("By the counts, the file should have ended before these numbers.")

    def refusal(self, remedy: str) -> InputError:
        said = f"It is read in the {self.format} format. {remedy}"
        return self.file.refusal(self._line.number, said)

    def _check_all_found(self, found: int, count: int | None, what: str) -> None:
        if count not in (None, found):
            raise InputError(
                f"{self.source} ends early, after {found:,} of its {count:,} {what}. Is the file"
                " whole?"
            )

    def _advance(self) -> bool:
        line = next(self._lines, None)
        if line is not None:
            self._line, self._left = line, line.values or []
        return line is not None

    def _not_numbers(self) -> InputError:
        return self.refusal("Give only numbers here, and for a decimal comma add --decimal ,")


def best_known(value: float) -> str:
    """The remark on an objective that a file gives. There, 0 stands for none."""
    return f"The file gives {value:.10g} as the best known." if value else ""


def opening(file: InstanceFile) -> list[list[float]]:
    """The first lines of numbers, up to any with a fault. A table that is called one has none.

    They only serve to tell the format, so all are made finite.
    """
    if file.is_called_a_table:
        return []
    lines = itertools.takewhile(lambda line: not line.is_faulty, _lines(file))
    first = itertools.islice(lines, _OPENING_LINES)
    return [np.nan_to_num(line.values).tolist() for line in first if line.values]


def heading(file: InstanceFile) -> list[str]:
    """The words of the line right above the first that is mostly numbers."""
    above = itertools.takewhile(lambda line: not line.values and not line.is_faulty, _lines(file))
    titles = list(itertools.islice(above, _OPENING_LINES))
    return titles[-1].words if titles else []


def starts_with_gaps(file: InstanceFile) -> bool:
    """Whether the first row is two numbers and then empty cells, which look like two counts."""
    return bool(_GAPPED_START.match(file.text[:_OPENING_CHARACTERS]))


def has_counts(lines: list[list[float]], widths: range) -> bool:
    """Whether the first line could hold counts, and cannot be the first row of a table."""
    if not lines or len(lines[0]) not in widths:
        return False
    return len(lines[0]) == 1 or any(len(line) != len(lines[0]) for line in lines)


def _lines(file: InstanceFile) -> Iterator[_Line]:
    title = _FIRST_TITLE.search(file.text) if "+++++" in file.text else None
    above = file.text.count("\n", 0, title.start()) if title else 0
    for number, words in file.lines():
        try:
            values = list(map(float, words))
        except ValueError:
            values = None
        if words and number > above:
            yield _Line(number, words, values)
