"""The random streams that train a model, split a table, or draw a predictor's weights."""

import numpy as np

from qertify.errors import InputError

Seed = int | np.random.Generator | None


def seeded(random_state: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError):
        raise InputError(
            f"random_state must be a whole number from 0 up, or None, not {random_state!r}."
        ) from None


def generator(random_state: Seed) -> np.random.Generator:
    """A stream unrelated to ``default_rng(random_state)``, which may have made the table."""
    return np.random.default_rng(seeded(random_state).integers(2**63, size=2))
