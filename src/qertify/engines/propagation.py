"""The kernel of ``TruncatedPaulis``: a sum of Pauli strings, carried back step by step.

A string is a row of 64-bit words: its X mask, then its Z mask. Its *letters* at a step say which
of the step's axes it anticommutes with. They decide the share of its value that stays, and the
*moves* that pass other shares on to its products with fixed factors.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import int64

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined, kernel, outlined
from qertify.engines.emitting import Emitter, instruction
from qertify.engines.lanes import odd_bits

_MIXER = 0x1E3779B97F4A7C15


class Steps(NamedTuple):
    """The steps, last first, and their moves."""

    first_test: IntArray
    """Where each step's ``tests`` start, and where the last one's end."""
    tests: IntArray
    """For each axis, the mask that has odd parity with the strings that anticommute with it."""
    stays: FloatArray
    """(steps, 16): the share that stays, by letters."""
    first_move: IntArray
    """(steps, 17): where the moves of each of the letters start, and where the last end."""
    factors: IntArray
    phases: IntArray
    shares: FloatArray


@kernel
def propagate(
    steps: Steps, first: int, stop: int, strings: IntArray, values: FloatArray, most: int
) -> tuple[IntArray, FloatArray, float, float]:
    """The terms after those steps, and the sums of the dropped values' sizes and squares."""
    count, lost, lost_squares = len(values), 0.0, 0.0
    strings, values = _with_room(strings, values, count, count)
    for step in range(first, stop):
        letters = _letters(steps, step, strings, count)
        moves = 0
        for own in letters:
            moves += steps.first_move[step, own + 1] - steps.first_move[step, own]
        if count + moves > len(values):
            strings, values = _with_room(strings, values, count, 2 * (count + moves))
        before = values[:count].copy()
        for term in range(count):
            values[term] *= steps.stays[step, letters[term]]
        if moves:
            count = _move(steps, step, letters, before, strings, values, moves)
        count, sizes, squares = _keep_largest(strings, values, count, most)
        # No string's mean passes 1, and the steps still to come cannot enlarge it.
        lost, lost_squares = lost + sizes, lost_squares + squares
    return strings[:count], values[:count], lost, lost_squares


@instruction(int64, int64)
def _ones(emit: Emitter, word: Any) -> Any:
    return emit.builder.ctpop(word)


@outlined
def _with_room(
    strings: IntArray, values: FloatArray, count: int, room: int
) -> tuple[IntArray, FloatArray]:
    more_strings, more_values = np.empty((room, strings.shape[1]), np.int64), np.empty(room)
    for term in range(count):
        more_values[term] = values[term]
        for word in range(strings.shape[1]):
            more_strings[term, word] = strings[term, word]
    return more_strings, more_values


@inlined
def _letters(steps: Steps, step: int, strings: IntArray, count: int) -> IntArray:
    letters = np.zeros(count, np.int64)
    for test in range(steps.first_test[step], steps.first_test[step + 1]):
        bit = test - steps.first_test[step]
        for word in range(strings.shape[1]):
            mask = steps.tests[test, word]
            for term in range(count if mask else 0):
                letters[term] ^= odd_bits(strings[term, word] & mask) << bit
    return letters


@inlined
def _move(
    steps: Steps,
    step: int,
    letters: IntArray,
    before: FloatArray,
    strings: IntArray,
    values: FloatArray,
    moves: int,
) -> int:
    """Add the moved shares to their strings, and return how many strings there then are."""
    count = len(letters)
    # A rotation, which has one axis, moves values only among the strings that it turns.
    lowest = 1 if steps.first_test[step + 1] - steps.first_test[step] == 1 else 0
    size = 4
    while size < 3 * (2 * moves if lowest else count + moves):
        size *= 2
    table = np.zeros(size, np.int32)
    for term in range(count):
        if letters[term] >= lowest:
            _find_or_enter(table, strings, term)
    for term in range(len(letters)):
        own = letters[term]
        for move in range(steps.first_move[step, own], steps.first_move[step, own + 1]):
            sign = _multiply(steps, move, strings, term, count)
            values[count] = 0.0
            found = _find_or_enter(table, strings, count)
            values[found] += sign * steps.shares[move] * before[term]
            count += found == count
    return count


@inlined
def _multiply(steps: Steps, move: int, strings: IntArray, source: int, target: int) -> int:
    """Write the move's factor times a string, and return the product's sign."""
    half, turns = strings.shape[1] // 2, steps.phases[move]
    for word in range(half):
        x, z = strings[source, word], strings[source, half + word]
        factor_z = steps.factors[move, half + word]
        new_x, new_z = x ^ steps.factors[move, word], z ^ factor_z
        turns += 2 * _ones(x & factor_z) + _ones(x & z) - _ones(new_x & new_z)
        strings[target, word], strings[target, half + word] = new_x, new_z
    return int(1 - (turns & 2))


@inlined
def _find_or_enter(table: Any, strings: IntArray, term: int) -> int:
    """The first term with the same string. The table holds terms from 1, by open addressing."""
    key = 0
    for word in range(strings.shape[1]):
        key = (key ^ strings[term, word]) * _MIXER
        key = (key ^ key >> 32) * _MIXER
    place = key >> 32
    while True:
        place = (place + 1) & len(table) - 1
        other = table[place] - 1
        if other < 0:
            table[place] = term + 1
            return term
        differences = 0
        for word in range(strings.shape[1]):
            differences |= strings[other, word] ^ strings[term, word]
        if not differences:
            return int(other)


@inlined
def _keep_largest(
    strings: IntArray, values: FloatArray, count: int, most: int
) -> tuple[int, float, float]:
    """Return how many terms remain, and the sums of the dropped sizes and their squares."""
    if count <= most:
        return count, 0.0, 0.0
    least = _smallest_kept(values, count, most)
    ties = most
    for term in range(count):
        ties -= abs(values[term]) > least
    kept, sizes, squares = 0, 0.0, 0.0
    for term in range(count):
        size = abs(values[term])
        ties -= size == least
        if size > least or (size == least and ties >= 0):
            values[kept] = values[term]
            for word in range(strings.shape[1]):
                strings[kept, word] = strings[term, word]
            kept += 1
        else:
            sizes, squares = sizes + size, squares + size * size
    return kept, sizes, squares


@inlined
def _smallest_kept(values: FloatArray, count: int, most: int) -> float:
    """The size of rank ``most``, from the top. Floats of one sign sort as their bits do."""
    bits = np.abs(values[:count]).view(np.int64)
    for shift in range(56, -8, -8):
        tally = np.zeros(256, np.int64)
        for term in range(count):
            tally[bits[term] >> shift & 255] += 1
        byte = 255
        while tally[byte] < most:
            most -= tally[byte]
            byte -= 1
        left = 0
        for term in range(count):
            bits[left] = bits[term]
            left += bits[term] >> shift & 255 == byte
        count = left
    return float(bits.view(np.float64)[0])
