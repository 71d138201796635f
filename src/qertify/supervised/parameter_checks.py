"""The check of an estimator's parameters: its declared settings, and the objects among them."""

from collections.abc import Collection, Mapping
from numbers import Integral
from typing import Any

from qertify.base.arrays import as_floats, check_finite
from qertify.base.checks import check_choice, check_number
from qertify.circuits import ENTANGLERS
from qertify.circuits.circuit import check_circuit
from qertify.errors import InputError
from qertify.models import Head
from qertify.supervised.default_circuit import SPARSE
from qertify.supervised.settings import EstimatorSettings


def check_parameters(parameters: Mapping[str, Any], losses: Collection[str] = ()) -> None:
    EstimatorSettings.check(parameters)
    if (circuit := parameters["circuit"]) is None:
        check_choice("entangler", parameters["entangler"], ENTANGLERS)
    else:
        check_circuit(circuit)
        if not circuit.n_inputs:
            raise InputError(
                "The circuit has no inputs, so it cannot see the table. Name its inputs when you"
                " import it."
            )
    if not isinstance(head := parameters.get("head"), Head | None):
        raise InputError(f"head must be a Head or None, not {head!r}.")
    if (loss := parameters.get("loss")) is not None and not callable(loss):
        check_choice("loss", loss, losses)
    if (penalty := parameters.get("penalty", "auto")) not in ("auto", SPARSE):
        check_number(f"penalty, unless it is 'auto' or {SPARSE!r},", penalty)
    if (pair := parameters.get("input_range")) is not None:
        ends = as_floats(pair, "input_range")
        check_finite(ends, "input_range")
        if ends.shape != (2,) or ends[0] >= ends[1]:
            raise InputError(f"input_range must be (low, high) or None, not {pair!r}.")
    if (columns := parameters.get("include")) is not None and not _are_columns(columns):
        raise InputError(f"include must be a list of column names or positions, not {columns!r}.")


def _are_columns(columns: Any) -> bool:
    return isinstance(columns, list | tuple) and all(
        isinstance(one, str) or (isinstance(one, Integral) and int(one) >= 0) for one in columns
    )
