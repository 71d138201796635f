"""Losses on a model's outputs, with their derivatives."""

import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qertify.base.arrays import FloatArray, as_floats, check_finite
from qertify.base.jit import inlined, kernel
from qertify.errors import InputError
from qertify.models import Distribution, Gaussian, Head

LossFunction = Callable[[FloatArray, Any], tuple[float, FloatArray]]
Loss = str | LossFunction
"""A name, or a function from (outputs, targets) to the mean loss and its slope by the outputs.

For classes, ``squared`` is the Brier score, and ``hinge`` asks the true class's logit to lead every
other by 1.
"""

_CROSS_ENTROPY, _BRIER, _HINGE, _SQUARED_ERROR, _ABSOLUTE_ERROR = range(5)
"""Those from ``_SQUARED_ERROR`` on are for values, and the others for classes."""


def find_loss(loss: Loss, head: Head) -> int | LossFunction:
    """The number by which ``weighted_loss`` knows a loss, or else a function that computes it."""
    if callable(loss):
        return loss
    known: Mapping[str, int | LossFunction]
    if isinstance(head.link, Distribution):
        known = {"cross_entropy": functools.partial(_cross_entropy, head.distribution)}
    elif isinstance(head.distribution, Gaussian):
        known = {"squared": _SQUARED_ERROR, "absolute": _ABSOLUTE_ERROR}
    else:
        known = {"cross_entropy": _CROSS_ENTROPY, "squared": _BRIER, "hinge": _HINGE}
    if loss not in known:
        raise InputError(
            f"For a {head.link} head, loss must be {', '.join(known)} or a function, not {loss!r}."
        )
    return known[loss]


def checked_targets(targets: ArrayLike, code: int, rows: int, outputs: int) -> FloatArray:
    """Targets as (rows, outputs) values, or as (rows, 1) class indices."""
    table = as_floats(targets, "targets")
    width = outputs if code >= _SQUARED_ERROR else 1
    if table.shape != (rows, width) and (table.shape, width) != ((rows,), 1):
        raise InputError(
            f"targets has shape {table.shape}; give {width} for each of the {rows} rows."
        )
    check_finite(table, "targets")
    classes = max(outputs, 2)
    if code < _SQUARED_ERROR and not np.isin(table, np.arange(classes)).all():
        raise InputError(
            f"targets must be class indices from 0 to {classes - 1} for a head with {outputs}"
            " output(s)."
        )
    return table.reshape(rows, width)


def _cross_entropy(
    distribution: Distribution, outputs: FloatArray, targets: Any
) -> tuple[float, FloatArray]:
    loss = -float(distribution.log_probability(outputs, targets).mean())
    return loss, -distribution.score(outputs, targets) / len(outputs)


@kernel
def weighted_loss(
    code: int, outputs: FloatArray, targets: FloatArray, shares: FloatArray, slopes: FloatArray
) -> float:
    """The sum of each row's loss times its share.

    Fills ``slopes`` with the derivative by the outputs.
    """
    rows, width = outputs.shape
    hidden = 1 if width == 1 else 0  # a sigmoid is a softmax whose first logit is always 0
    scratch = np.empty((1, 2, width + hidden))  # the one kind of array that training compiles
    logits, by_logits = scratch[0, 0], scratch[0, 1]
    logits[0] = 0.0
    total = 0.0
    for row in range(rows):
        if code >= _SQUARED_ERROR:
            power = 2 if code == _SQUARED_ERROR else 1
            for k in range(width):
                error = outputs[row, k] - targets[row, k]
                pull = error if power == 2 else 1.0 * (error > 0) - (error < 0)
                total += shares[row] * pull * error / width
                slopes[row, k] = power * shares[row] * pull / width
            continue
        for k in range(width):
            logits[hidden + k] = outputs[row, k]
        label = int(targets[row, 0])
        if code == _HINGE:
            total += shares[row] * _hinge(logits, label, by_logits)
        else:
            total += shares[row] * _soft(code, logits, label, by_logits)
        for k in range(width):
            slopes[row, k] = shares[row] * by_logits[hidden + k]
    return total


@inlined
def _hinge(logits: FloatArray, label: int, slopes: FloatArray) -> float:
    rival = 1 if label == 0 else 0
    for k in range(len(logits)):
        slopes[k] = 0.0
        if k != label and logits[k] > logits[rival]:
            rival = k
    shortfall = 1 + logits[rival] - logits[label]
    if shortfall <= 0:
        return 0.0
    slopes[rival], slopes[label] = 1.0, -1.0
    return float(shortfall)


@inlined
def _soft(code: int, logits: FloatArray, label: int, slopes: FloatArray) -> float:
    """Cross-entropy or the Brier score. ``slopes`` holds the probabilities on the way."""
    largest, total, purity = logits[0], 0.0, 0.0
    for k in range(len(logits)):
        if logits[k] > largest:  # max would take time to compile
            largest = logits[k]
    for k in range(len(logits)):
        slopes[k] = 1.0 if logits[k] == largest else math.exp(logits[k] - largest)
        total += slopes[k]
    for k in range(len(logits)):
        slopes[k] /= total
        purity += slopes[k] * slopes[k]
    if code == _CROSS_ENTROPY:
        slopes[label] -= 1
        return float(math.log(total) + largest - logits[label])
    right = slopes[label]
    for k in range(len(logits)):
        slopes[k] *= 2 * (slopes[k] - (k == label) - purity + right)
    return float(purity - 2 * right + 1)
