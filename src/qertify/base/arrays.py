"""Array types, and the one check that turns a user's numbers into them."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qertify.errors import InputError

FloatArray = NDArray[np.float64]
ComplexArray = NDArray[np.complex128]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

_FLOAT = np.dtype(np.float64)


def as_floats(values: ArrayLike, name: str) -> FloatArray:
    """Return ``values`` as writeable C-ordered float64, the one layout that kernels take."""
    if type(values) is np.ndarray and values.dtype is _FLOAT and values.flags.carray:
        return values
    try:
        # A Torch parameter.
        array = np.asarray(values.detach() if hasattr(values, "detach") else values)
        if array.dtype.kind == "c":
            raise TypeError("they are complex")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of real numbers: {error}.") from None
    return array if array.flags.writeable else array.copy()


def check_finite(array: FloatArray, name: str) -> None:
    """Refuse NaN and infinity, naming the first such entry."""
    finite = np.isfinite(array)
    if np.count_nonzero(finite) < finite.size:  # quicker than all()
        position = [int(index) for index in np.argwhere(~finite)[0]]
        raise InputError(
            f"{name}{position} is {array[tuple(position)]}; replace it with a finite number."
        )


def are_whole(*arrays: FloatArray) -> bool:
    return all((array == np.floor(array)).all() for array in arrays)
