"""The learnt function behind the angles: from an edge's features to a strength for each role.

No feature depends on the cities' numbering, the unit of length or the number of cities.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qertify.base.arrays import FloatArray, IntArray
from qertify.base.jit import inlined, kernel
from qertify.graphs.tsp.distances import distance
from qertify.graphs.tsp.learnt.candidates import CANDIDATES, NEAREST, Candidates, Relaxation

Singles = NDArray[np.float32]

FEATURES = 12
HIDDEN_UNITS = 12
# What the city at the near end of an edge is to the tour. A FADING strength is a visited city's,
# times a factor that changes as the tour goes on.
CURRENT, VISITED, FADING, START = range(4)
ROLES = 4

# The parameters, in order: the hidden layer, the output layer with its direct terms, and the rest.
HIDDEN_PARAMETERS = HIDDEN_UNITS * (FEATURES + 1)
_PER_ROLE = HIDDEN_UNITS + FEATURES + 1
_FADE = HIDDEN_PARAMETERS + ROLES * _PER_ROLE
_PULL = _FADE + 4
_JUMP, _OWN_PENALTY, _OWN_REMOTENESS = _PULL + 4, _PULL + 5, _PULL + 6
PARAMETERS = _PULL + 7


class Survey(NamedTuple):
    """All that the learnt function sees of an instance.

    An edge's column is ``city * CANDIDATES + slot``.
    """

    candidates: IntArray
    lengths: FloatArray
    features: Singles
    scales: FloatArray
    """The local spacing at each edge, which turns the function's outputs into lengths."""
    penalties: FloatArray
    remoteness: FloatArray
    off_metric: float
    """The share of nearby triangles that break the triangle inequality."""


class Strengths(NamedTuple):
    """The terms of a city's score, in units of length.

    The score is the logarithm of an expectation, up to scale.
    """

    edges: FloatArray
    """(cities, CANDIDATES, ROLES): what a city in each role adds to its candidates."""
    own: FloatArray
    fades: FloatArray
    """At each step, the factor on the FADING strengths."""
    pulls: FloatArray
    """At each step, the factor on the distance from the start."""
    jump: float
    """The factor on the distance from the current city, once all its candidates are visited."""


@kernel
def describe(
    geometry: FloatArray, metric: int, found: Candidates, relaxation: Relaxation
) -> Survey:
    """Work out every candidate edge's features."""
    candidates, lengths, remoteness = found
    usage, penalties = relaxation
    spacing, certainty, second_cost = _city_features(found, relaxation)
    features, scales = np.empty((FEATURES, lengths.size), np.float32), np.empty(lengths.size)
    broken = 0
    for city in range(len(candidates)):
        for slot in range(CANDIDATES):
            other, length = candidates[city, slot], lengths[city, slot]
            edge = city * CANDIDATES + slot
            scale = scales[edge] = 0.25 * (spacing[city] + spacing[other]) + 0.5 * length + 1e-300
            detour, nearby, breaks = _triangles(geometry, metric, found, usage, city, slot, scale)
            cost = length + penalties[city] + penalties[other]
            broken += breaks
            values = (
                3 * (length / scale - 1),
                3 * usage[city, slot] - 0.6,
                min(20 * usage[city, slot], 2.0) - 0.6,
                2 * (cost - second_cost[city]) / scale - 0.5,
                2 * (cost - second_cost[other]) / scale - 0.5,
                3 * (penalties[other] - penalties[city]) / scale,
                2 * (spacing[other] - spacing[city]) / scale,
                (remoteness[other] - remoteness[city]) / scale,
                3 * detour - 0.5,
                2 * nearby - 1,
                2 * certainty[city] - 3,
                2 * certainty[other] - 3,
            )
            for feature in range(FEATURES):
                features[feature, edge] = min(max(values[feature], -4.0), 4.0)
    off_metric = broken / (lengths.size * NEAREST)
    return Survey(candidates, lengths, features, scales, penalties, remoteness, off_metric)


@inlined
def _city_features(
    found: Candidates, relaxation: Relaxation
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each city's spacing, how firmly its edges were chosen, and its second's penalised cost."""
    size, penalties = len(found.cities), relaxation.penalties
    spacing, certainty, second_cost = np.zeros(size), np.zeros(size), np.full(size, np.inf)
    for city in range(size):
        spacing[city] = found.lengths[city, :NEAREST].mean()
        first_cost = np.inf
        for slot in range(CANDIDATES):
            certainty[city] += relaxation.usage[city, slot] ** 2
            other = found.cities[city, slot]
            if other != city:
                cost = found.lengths[city, slot] + penalties[city] + penalties[other]
                second_cost[city] = min(second_cost[city], max(first_cost, cost))
                first_cost = min(first_cost, cost)
    return spacing, certainty, second_cost


@inlined
def _triangles(
    geometry: FloatArray,
    metric: int,
    found: Candidates,
    usage: FloatArray,
    city: int,
    slot: int,
    scale: float,
) -> tuple[float, float, int]:
    """Of the ways round an edge by a third city: least detour, usage beside it, non-metricity."""
    other, length = found.cities[city, slot], found.lengths[city, slot]
    detour, nearby, breaks = 1.0, 0.0, 0
    for third_slot in range(NEAREST):
        third, leg = found.cities[city, third_slot], found.lengths[city, third_slot]
        if third != other and third != city:
            onward = distance(geometry, metric, third, other)
            detour = min(detour, (leg + onward - length) / scale)
            nearby += usage[city, third_slot] / (1 + (2 * onward / scale) ** 2)
            breaks += onward > 1.2 * (leg + length)
    return detour, nearby, breaks


@kernel
def strengths(survey: Survey, parameters: FloatArray) -> Strengths:
    """Apply the learnt function to every edge, city and step."""
    size = len(survey.candidates)
    outputs = _network(survey.features, parameters.astype(np.float32))
    jump = 1 + abs(parameters[_JUMP])
    result = Strengths(
        np.empty((size, CANDIDATES, ROLES)), np.empty(size), np.empty(size), np.empty(size), jump
    )
    for city in range(size):
        for slot in range(CANDIDATES):
            edge = city * CANDIDATES + slot
            for role in range(ROLES):
                result.edges[city, slot, role] = 0.3 * survey.scales[edge] * outputs[role, edge]
            result.edges[city, slot, CURRENT] -= survey.lengths[city, slot]
        result.own[city] = (
            parameters[_OWN_PENALTY] * survey.penalties[city]
            + parameters[_OWN_REMOTENESS] * survey.remoteness[city]
        )
    # Without a metric, distance from the start says nothing of position.
    trust = max(0.0, 1 - 3 * survey.off_metric)
    for step in range(size):
        result.fades[step] = _over_the_tour(parameters[_FADE:], step, size)
        result.pulls[step] = trust * _over_the_tour(parameters[_PULL:], step, size)
    return result


@inlined
def _over_the_tour(weights: FloatArray, step: int, size: int) -> float:
    share = step / size
    return float(
        weights[0]
        + weights[1] * (2 * share - 1)
        + weights[2] * share**4
        + weights[3] * 4 / (3 + size - step)
    )


@inlined
def _network(features: Singles, weights: Singles) -> Singles:
    """(ROLES, edges) outputs of one ReLU layer, with direct terms.

    Edges run innermost, so the loops vectorise.
    """
    edges = features.shape[1]
    outputs, hidden = np.empty((ROLES, edges), np.float32), np.empty(edges, np.float32)
    for role in range(ROLES):
        _fill_affine(
            features, weights[HIDDEN_PARAMETERS + role * _PER_ROLE + HIDDEN_UNITS :], outputs[role]
        )
    for unit in range(HIDDEN_UNITS):
        _fill_affine(features, weights[unit * (FEATURES + 1) :], hidden)
        for role in range(ROLES):
            weight, output = weights[HIDDEN_PARAMETERS + role * _PER_ROLE + unit], outputs[role]
            for edge in range(edges):
                output[edge] += weight * max(hidden[edge], np.float32(0))
    return outputs


@inlined
def _fill_affine(features: Singles, weights: Singles, out: Singles) -> None:
    out[:] = weights[FEATURES]
    for first in range(0, FEATURES, 3):
        a, b, c = weights[first], weights[first + 1], weights[first + 2]
        x, y, z = features[first], features[first + 1], features[first + 2]
        for edge in range(len(out)):
            out[edge] += a * x[edge] + b * y[edge] + c * z[edge]
