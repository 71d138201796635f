"""The error for an environment that misbehaves."""

from typing import Any

from qertify.errors import InputError


class FaultyEnvironmentError(InputError):
    """The environment raised an error, or gave what no episode may hold, such as a NaN reward.

    Attributes:
        policy: the best one so far, if ``train_policy`` had learnt any. It is not certified.

    Example:
        >>> import gymnasium as gym, qertify as qt
        >>> broken = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: float("nan"))
        >>> try:
        ...     qt.train_policy(broken)
        ... except qt.rl.FaultyEnvironmentError as error:
        ...     print(error.policy)
        None
    """

    policy: Any = None


def raised(name: str, method: str, error: Exception) -> FaultyEnvironmentError:
    cause = f"{type(error).__name__}: {error}".rstrip(".: ")
    return FaultyEnvironmentError(f"{name} failed in {method} with {cause}.")
