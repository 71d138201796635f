import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from qertify.studies.selection.rule import choose, pareto_front, standard_error


def right(count, rows=100):
    """One seed's scores, with that many rows right."""
    return [np.arange(rows) < count]


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=12, unique=True)
)
def test_the_front_is_exactly_the_candidates_that_none_dominates(points):
    def is_dominated(point):
        return any(
            other != point and other[0] >= point[0] and other[1] <= point[1] for other in points
        )

    front = pareto_front(*zip(*points, strict=True))
    assert [points[index] for index in front] == sorted(
        point for point in points if not is_dominated(point)
    )


def test_a_simpler_candidate_wins_only_within_one_standard_error():
    assert standard_error(right(90)) == pytest.approx(np.sqrt(0.9 * 0.1 / 99))
    assert choose([right(90), right(87), right(60)], [20, 10, 5]).recommended == 1
    assert choose([right(90), right(86), right(60)], [20, 10, 5]).recommended == 0


def test_rows_that_several_seeds_validate_on_count_once():
    assert standard_error(right(90) * 9, reuse=9) == pytest.approx(np.sqrt(0.9 * 0.1 / 100), 0.01)


def test_failing_on_some_seeds_does_not_widen_a_candidates_own_margin():
    unreliable = right(96) * 3 + right(50)
    assert standard_error(unreliable) > 0.11
    assert choose([right(95) * 4, unreliable], [20, 10]).recommended == 0
