"""The limits on the discrete problems' instances, and the checks on their numbers."""

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray, as_floats
from qertify.errors import InputError, TooLargeError
from qertify.graphs.vertex.graph import LARGEST_WEIGHT, MAX_EDGES

LIMITS = {
    "variables": 500_000,
    "couplings": 4_000_000,
    "costs": 25_000_000,
    "facilities": 2_000,
    "items": MAX_EDGES,
    "constraints": 1_000_000,
    "weights": 2 * MAX_EDGES,
    "jobs": 5_000,
    "processing times": 500_000,
}


def check_count(count: int, noun: str, least: int = 1) -> None:
    """Refuse none of something that an instance needs, and more than its limit."""
    if count < least:
        raise InputError(f"The instance has no {noun}. Give it at least one.")
    if count > LIMITS[noun]:
        raise TooLargeError(
            f"An instance of {count:,} {noun} is past the limit of {LIMITS[noun]:,}. Solve it in"
            " parts."
        )


def check_axes(shape: tuple[int, ...], name: str, axes: int) -> None:
    if len(shape) != axes:
        kind = "a matrix" if axes == 2 else "a list of numbers"
        raise InputError(f"{name} must be {kind}, not an array of shape {shape}.")


def checked_numbers(values: ArrayLike, name: str, axes: int = 1, advice: str = "") -> FloatArray:
    """A list, or with two axes a matrix, of finite numbers."""
    array = as_floats(values, name)
    check_axes(array.shape, name, axes)
    for position in np.argwhere(~(np.abs(array) <= LARGEST_WEIGHT))[:1].tolist():
        raise InputError(
            f"{name}: entry {position}, counting from 0, is {array[tuple(position)]}. Give a finite"
            f" number.{advice}"
        )
    return array
