"""How an import or an export says no: its limits, and where and why it stopped."""

import contextlib
from collections.abc import Iterable, Iterator

from qertify.errors import InputError, MissingExtraError, TooLargeError

MAX_OPERATIONS = 200_000
MAX_CONDITION_BITS = 10


class UnsupportedError(InputError):
    """A valid source that qertify cannot represent."""


def unsupported(what: str, remedy: str) -> UnsupportedError:
    return UnsupportedError(f"{what} is not supported; {remedy}")


@contextlib.contextmanager
def located(where: str, advice: str) -> Iterator[None]:
    """Say where a refusal arose. What the source's own code raises also gets ``advice``."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"Cannot import {where}: {str(error).rstrip('.')}.") from None
    except MissingExtraError:
        raise
    except Exception as error:
        reason = f"it raised {type(error).__name__}: {str(error).rstrip('.')}"
        raise InputError(f"Cannot import {where}: {reason}. {advice}") from error


def check_operations(count: float) -> None:
    if count > MAX_OPERATIONS:
        raise TooLargeError(
            f"it unfolds into more than {MAX_OPERATIONS:,} operations, the limit for an import"
        )


def check_condition_size(bits: int) -> None:
    if bits > MAX_CONDITION_BITS:
        raise TooLargeError(
            f"it depends on {bits} measurements, and the limit is {MAX_CONDITION_BITS}"
        )


def check_amplitudes(row: Iterable[float]) -> None:
    if not any(row):
        raise InputError("The inputs are all zero, so they are not the amplitudes of any state.")


class OperationCount:
    """Stops a source whose loops or nested definitions unfold without end."""

    def __init__(self) -> None:
        self._count = 0.0

    def add(self, operations: float = 1) -> None:
        self._count += operations
        check_operations(self._count)
