"""A user's own trained program, frozen: a Torch module, a QNode or a Qiskit network.

A module or a function runs one row at a time, so that no row's answer can depend on the others.
A Qiskit network keeps the rows of a batch apart by itself.
"""

import copy
import hashlib
import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property, update_wrapper
from types import CellType, FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qertify import engines
from qertify.base.arrays import FloatArray, as_floats
from qertify.base.functions import rebound, replace_functions
from qertify.base.imports import load_module
from qertify.circuits import Circuit
from qertify.errors import InputError
from qertify.models.predictor import is_a

Layer = tuple[Circuit, FloatArray]
"""A circuit, and its trained weights."""

_ROW_BY_ROW = "It is given one row at a time, and its answer depends on no earlier row."
_PROBED_ROWS = 16


class TorchProgram:
    """A copy of the module in eval mode. The user's own keeps its mode, weights and gradients.

    With ``simulated``, qertify's layers stand in for PennyLane's and Qiskit's.
    """

    assumption = _ROW_BY_ROW

    def __init__(self, module: Any, example: Any, simulated: bool) -> None:
        torch = load_module("torch")
        module = _own_copy(module)
        if simulated:
            module = load_module("qertify.plugins.torch_layer.layer").with_our_layers(module)
        else:
            _check_noise_is_fresh(module)
        self.module = module.eval().requires_grad_(False)
        tensors = [*self.module.parameters(), torch.zeros(1)]
        self._like = next(tensor for tensor in tensors if tensor.is_floating_point())
        if isinstance(example, torch.Tensor):
            self._like = example.new_zeros(1)

    @property
    def name(self) -> str:
        torch = load_module("torch")
        digest = hashlib.sha256()
        for tensor in filter(torch.is_tensor, self.module.state_dict().values()):
            digest.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy().tobytes())
        kind = type(self.module).__name__
        return f"{kind} in eval mode (the SHA-256 of its state starts {digest.hexdigest()[:12]})"

    def outputs(self, row: NDArray[Any]) -> FloatArray:
        with load_module("torch").no_grad():
            return np.asarray(self._forward(row).cpu().double())

    exact_outputs = outputs  # a layer with shots has no circuit, and is not analysed

    def jacobian(self, row: NDArray[Any]) -> FloatArray:
        """The outputs' derivatives by the weights of ``layers``."""
        torch = load_module("torch")
        weights = [one for layer in self._layers for one in layer.qnode_weights.values()]
        with torch.enable_grad():
            for tensor in weights:
                tensor.requires_grad_()
            outputs = self._forward(row)
            if not outputs.requires_grad:
                raise InputError("The model's outputs have no gradient by its circuit's weights.")
            slopes = [
                torch.autograd.grad(output, weights, retain_graph=True, materialize_grads=True)
                for output in outputs
            ]
        return np.array([torch.cat([one.ravel() for one in line]).tolist() for line in slopes])

    def layers(self) -> list[Layer]:
        return [(layer.circuit, layer.flat_weights) for layer in self._layers]

    def initial_weights(self) -> FloatArray | None:
        starts = [layer.initial_weights for layer in self._layers]
        return None if any(start is None for start in starts) else np.concatenate(starts)

    def circuit_inputs(self, rows: NDArray[Any]) -> FloatArray:
        """What the first layer is given, after any classical ones before it."""
        seen: list[Any] = []

        def note(_: Any, given: tuple[Any, ...], named: dict[str, Any]) -> None:
            seen.append(as_floats((*given, *named.values())[0].cpu(), "inputs"))

        with self._layers[0].register_forward_pre_hook(note, with_kwargs=True):
            for row in rows:
                self.outputs(row)
        return np.concatenate(seen, axis=None).reshape(-1, self._layers[0].circuit.n_inputs)

    @cached_property
    def _layers(self) -> list[Any]:
        ours = load_module("qertify.plugins.torch_layer").TorchLayer
        layers = [module for module in self.module.modules() if isinstance(module, ours)]
        if not layers:
            raise InputError(
                f"This {type(self.module).__name__} holds no qt.TorchLayer, nor a plain"
                " qml.qnn.TorchLayer or TorchConnector."
            )
        return layers

    def _forward(self, row: NDArray[Any]) -> Any:
        outputs = self.module(self._like.new_tensor(np.array(row)[None]))
        if not isinstance(outputs, load_module("torch").Tensor):
            raise InputError(
                f"The model returns a {type(outputs).__name__}. Wrap it in one that returns a"
                " tensor of outputs."
            )
        return outputs.reshape(-1)


class FunctionProgram:
    """A QNode, or a function that calls one, on a copy of its weights and on its own device."""

    assumption = _ROW_BY_ROW

    def __init__(self, function: Any, weights: Mapping[str, Any] | None, example: Any) -> None:
        self.function = function
        arguments = inspect.signature(function).parameters
        given = {} if weights is None else weights
        is_named = isinstance(given, Mapping) and given.keys() <= arguments.keys()
        left = [one for name, one in arguments.items() if is_named and name not in given]
        free = [one for one in left if one.default is one.empty] or left
        if len(free) != 1:
            raise InputError(
                f"The function's arguments are {', '.join(arguments)}. Pass all but the one that"
                " takes a row by name, as in weights={'name': trained}."
            )
        self._weights = {name: copy.deepcopy(_detached(value)) for name, value in given.items()}
        self._input_name = free[0].name
        self._example = np.zeros(np.shape(example)[1:])
        self._like = _like_a_row(example, given.values())

    @property
    def name(self) -> str:
        kind = "QNode" if hasattr(self.function, "device") else "function"
        state = "with its weights" if self._weights else "with the values that it reads now"
        return f"{kind} {getattr(self.function, '__name__', '')}".strip() + f" {state}"

    def outputs(self, row: NDArray[Any]) -> FloatArray:
        given = row if self._like is None else self._like.new_tensor(row)
        results = self.function(**self._weights, **{self._input_name: given})
        parts = results if isinstance(results, list | tuple) else [results]
        return np.concatenate([as_floats(part, "The outputs").ravel() for part in parts])

    def exact_outputs(self, row: NDArray[Any]) -> FloatArray:
        return np.asarray(engines.expectation(*self._layer, row.reshape(1, -1))[0])

    def jacobian(self, row: NDArray[Any]) -> FloatArray:
        return np.asarray(engines.jacobian(*self._layer, row.reshape(1, -1))[0])

    def layers(self) -> list[Layer]:
        return [self._layer]

    def initial_weights(self) -> FloatArray | None:
        return None  # a QNode does not remember them

    def circuit_inputs(self, rows: NDArray[Any]) -> FloatArray:
        return as_floats(rows, "X").reshape(len(rows), -1)

    @cached_property
    def _layer(self) -> Layer:
        from qertify.interop import flat_weights, from_pennylane

        if not hasattr(self.function, "device"):
            raise InputError("A plain function has no circuit. Pass the QNode, with weights=.")
        circuit = from_pennylane(self.function, self._weights, {self._input_name: self._example})
        return circuit, flat_weights(circuit, self._weights)


class QiskitProgram(FunctionProgram):
    """One of Qiskit's networks, or a model that was fitted round one, on its own primitive."""

    assumption = (
        "Its rows go in as one batch. A primitive with a fixed seed may repeat its noise in every"
        " call, and the bound then does not cover calls with a few rows each."
    )

    def __init__(self, model: Any, weights: Any) -> None:
        self._kind = type(model).__name__
        self._start = None
        if hasattr(model, "neural_network"):
            if weights is not None or model._fit_result is None:
                raise InputError(f"Fit the {self._kind} first, and leave weights out.")
            self._start = None if model.warm_start else np.array(model.initial_point, float)
            model, weights = model.neural_network, model.weights
        elif weights is None:
            raise InputError(f"Give the trained weights of the {self._kind}, as weights=.")
        self._network = copy.copy(model)  # a later fit changes its rule for classes
        flat = as_floats(weights["weights"] if isinstance(weights, Mapping) else weights, "weights")
        super().__init__(self._forward, {"weights": flat}, None)

    @property
    def name(self) -> str:
        return f"{self._kind} with its weights"

    def initial_weights(self) -> FloatArray | None:
        return self._start

    def batch_outputs(self, rows: NDArray[Any]) -> FloatArray:
        """As its ``predict`` runs them. Row by row, a seeded primitive would repeat one draw."""
        return _network_outputs(self._network, rows, self._weights["weights"])

    def _forward(self, row: NDArray[Any], weights: FloatArray) -> FloatArray:
        return _network_outputs(self._network, row[None], weights)

    @cached_property
    def _layer(self) -> Layer:
        from qertify.interop import from_qiskit

        return from_qiskit(self._network), self._weights["weights"]


def _network_outputs(network: Any, rows: NDArray[Any], weights: FloatArray) -> FloatArray:
    outputs = network.forward(rows.reshape(len(rows), -1), weights)
    dense = outputs.todense() if network.sparse else outputs
    return as_floats(dense, "The outputs").reshape(len(rows), -1)


def _check_noise_is_fresh(module: Any) -> None:
    """Refuse a Qiskit layer whose noise differs within a batch, but is the same in every call."""
    for layer in module.modules():
        if not is_a(layer, "qiskit_machine_learning.connectors", "TorchConnector"):
            continue
        network = layer.neural_network
        rows, weights = np.ones((_PROBED_ROWS, network.num_inputs)), np.ones(network.num_weights)
        runs = (_network_outputs(network, rows, weights) for _ in range(3))
        first = next(runs)
        if not np.allclose(first, first[0]) and all(np.array_equal(first, one) for one in runs):
            raise InputError(
                "The primitive of a TorchConnector has a fixed seed. Rows are certified one at a"
                " time, so all would get the same draw of its noise, and the bound would not hold"
                " for a batch. Give the network an estimator or a sampler without a seed."
            )


def _like_a_row(X: Any, weights: Iterable[Any]) -> Any:
    """A tensor with the dtype and device for a row: those of ``X``, or else of the weights."""
    if hasattr(X, "detach"):
        return X.new_zeros(1)
    floats = (one for one in weights if hasattr(one, "detach") and one.is_floating_point())
    return next((one.new_zeros(1) for one in floats), None)


def _own_copy(module: Any) -> Any:
    """A deep copy whose lambdas, hooks and QNodes read the copy, and not the user's module."""
    is_tensor = load_module("torch").is_tensor
    # Torch cannot copy a tensor that has a history, such as an activation that was kept.
    held = (value for part in module.modules() for value in vars(part).values())
    copies = {id(one): one.detach().clone() for one in filter(is_tensor, held)}
    found = copy.deepcopy(module, copies)
    replace_functions(copies, lambda function: _reading_copies(function, copies))
    return found


def _reading_copies(value: Any, copies: dict[int, Any]) -> Any:
    """The copy of ``value``. Of a function, that is one which closes over copies."""
    if id(value) in copies or not isinstance(value, FunctionType) or not value.__closure__:
        return copies.get(id(value), value)
    cells = tuple(CellType() for _ in value.__closure__)
    twin = rebound(value, value.__globals__, cells)
    copies[id(value)] = copies[id(twin)] = update_wrapper(twin, value)
    for cell, original in zip(cells, value.__closure__, strict=True):
        with suppress(ValueError):  # an empty cell
            cell.cell_contents = _reading_copies(original.cell_contents, copies)
    return twin


def _detached(value: Any) -> Any:
    return value.detach() if hasattr(value, "detach") else value
