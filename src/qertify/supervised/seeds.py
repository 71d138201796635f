"""The random stream that splits a table, or draws a randomised predictor's weights."""

import numpy as np

from qertify.errors import InputError

Seed = int | np.random.Generator | None


def generator(random_state: Seed) -> np.random.Generator:
    """A stream unrelated to ``default_rng(random_state)``, which may have made the table."""
    try:
        return np.random.default_rng(np.random.default_rng(random_state).integers(2**63, size=2))
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number from 0 up, or None, got {random_state!r}."
        ) from None
