"""``TorchLayer``: a QNode or a circuit as a Torch module."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from qertify.autodiff import function_of
from qertify.autodiff.for_torch import layer_values
from qertify.base.arrays import FloatArray
from qertify.base.imports import load_module, require
from qertify.circuits import Circuit
from qertify.engines import find_engine
from qertify.errors import InputError
from qertify.interop import from_qiskit

_START_SPREAD = 0.3
_QNODE_SETTINGS = ("func", "device", "diff_method")


class TorchLayer(torch.nn.Module):  # type: ignore[misc]
    """A quantum layer, in place of ``qml.qnn.TorchLayer``.

    A QNode is traced into one circuit, and traced again when anything that it reads changes. Where
    no circuit can stand for it, it runs call by call on the qertify device. The repr says which.

    Parameters have PennyLane's names, shapes and starting values, so a ``state_dict`` passes
    between the two layers. Results have PennyLane's shapes and the inputs' dtype. Integer inputs
    take the weights' dtype, where PennyLane would round the weights.

    Args:
        qnode: A QNode with an argument ``inputs``, or a ``Circuit``. The QNode's device lends its
            wires, shots and seed, and never runs. It must be one of PennyLane's or Lightning's
            exact qubit simulators, or qertify's: any other may be hardware or add noise.
        weight_shapes: The shape of each of the QNode's other arguments. A circuit needs none: its
            one parameter is ``weights``, in the order of its ``weight_names``.
        init_method: A function of ``torch.nn.init``, or a dict with such a function or a tensor for
            each parameter. The default is uniform from 0 to 2 pi, or near a circuit's
            ``weight_centres`` if it has any.

    Attributes:
        qnode: The QNode, if it was given one. ``qml.specs`` needs this, while ``qml.draw`` takes
            the layer.
        initial_weights: What ``flat_weights`` was when the layer was made. A ``state_dict`` is
            the same as PennyLane's and lacks it, so loading one sets it to ``None``.

    Example:
        >>> import torch
        >>> import qertify as qt
        >>> layer = qt.TorchLayer(qt.hardware_efficient(3, 2))
        >>> layer(torch.ones(5, 3)).sum().backward()
        >>> layer.weights.grad.shape
        torch.Size([12])
    """

    def __init__(
        self, qnode: Any, weight_shapes: Mapping[str, Any] | None = None, init_method: Any = None
    ) -> None:
        super().__init__()
        self._circuit = qnode if isinstance(qnode, Circuit) else None
        self.qnode: Any = None if self._circuit else qnode
        if self._circuit is not None:
            parameters = {"weights": _circuit_weights(self._circuit, weight_shapes, init_method)}
        else:
            theirs = _checked_layer(qnode, weight_shapes, init_method)
            parameters = theirs.qnode_weights
            starts = {name: _floats(parameter) for name, parameter in parameters.items()}
            runners = load_module("qertify.plugins.torch_layer.runner")
            self._runner = runners.QNodeRunner(theirs.input_arg, starts)
        self._names = tuple(parameters)
        for name, parameter in parameters.items():
            self.register_parameter(name, parameter)
        self.initial_weights: FloatArray | None = self.flat_weights
        self.register_load_state_dict_post_hook(_forget_start)

    def forward(self, inputs: Any = None) -> Any:
        """Run the circuit on a row or a batch.

        Args:
            inputs: Rows along the last axis. Leave it out for a circuit that has no inputs.

        Returns:
            For a QNode, a tensor shaped as PennyLane shapes it. For a circuit, (..., readouts).
        """
        weights = [getattr(self, name) for name in self._names]
        if not isinstance(inputs, torch.Tensor) or not inputs.is_floating_point():
            inputs = _floating(inputs, weights)
        circuit = self._circuit
        if circuit is None:
            return self._runner.result(self.qnode, inputs, weights)
        if inputs.shape[-1:] != (circuit.n_inputs,) or weights[0].shape != (circuit.n_weights,):
            raise InputError(
                f"The circuit takes {circuit.n_inputs} inputs along the last axis and"
                f" {circuit.n_weights} weights, but their shapes are {tuple(inputs.shape)} and"
                f" {tuple(weights[0].shape)}."
            )
        function = function_of(circuit, find_engine("auto"))
        return layer_values(function, (*inputs.shape[:-1], function.width), inputs, weights)

    @property
    def circuit(self) -> Circuit:
        """The circuit for inputs like the latest. ``InputError`` says why, if there is none."""
        return self._circuit or self._runner.circuit(self.qnode)

    @property
    def flat_weights(self) -> FloatArray:
        """A copy of the parameters as they are now, in the order of ``circuit.weight_names``."""
        parts = [_floats(tensor).ravel() for tensor in self.qnode_weights.values()]
        return np.concatenate([np.empty(0), *parts])

    @property
    def qnode_weights(self) -> dict[str, Any]:
        """The parameters by name."""
        return {name: getattr(self, name) for name in self._names}

    @property
    def input_arg(self) -> str:
        """The name of the QNode's argument that takes the inputs."""
        return str(self._runner.input_name)

    @staticmethod
    def set_input_argument(input_name: str = "inputs") -> None:
        """Set ``input_arg`` for the layers that are made from now on, PennyLane's too.

        Args:
            input_name: The name of the QNode's argument that takes the inputs.
        """
        require("pennylane", "pennylane").qnn.TorchLayer.set_input_argument(input_name)

    def __getattr__(self, name: str) -> Any:
        """As in PennyLane, the QNode's attributes show through."""
        own = self.__dict__
        if name in own.get("_parameters", ()):
            return own["_parameters"][name]
        if not name.startswith("__") and hasattr(own.get("qnode"), name):
            return getattr(own["qnode"], name)
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _QNODE_SETTINGS and self.__dict__.get("qnode") is not None:
            setattr(self.qnode, name, value)
        else:
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        if self._circuit is not None:
            return repr(self._circuit)
        return f"{getattr(self.qnode.func, '__name__', 'QNode')}, {self._runner}"


def with_our_layers(module: Any) -> Any:
    """The module, changed in place so that PennyLane's and Qiskit's layers are ``TorchLayer``s."""
    ours = {id(part): layer for part in module.modules() if (layer := _in_place_of(part))}
    for parent in list(module.modules()):
        for name, child in parent._modules.items():
            parent._modules[name] = ours.get(id(child), child)
    return ours.get(id(module), module)


def _in_place_of(layer: Any) -> TorchLayer | None:
    """A subclass or a hook may compute something else, so such a layer has no stand-in."""
    kind = type(layer).__module__.partition(".")[0], type(layer).__name__
    if layer._forward_hooks or layer._forward_pre_hooks:
        return None
    if kind == ("pennylane", "TorchLayer"):
        weights = layer.qnode_weights
        shapes = {name: tensor.shape for name, tensor in weights.items()}
        ours = TorchLayer(layer.qnode, shapes, dict(weights))
    elif kind == ("qiskit_machine_learning", "TorchConnector"):
        ours = TorchLayer(from_qiskit(layer), init_method=layer.weight)
    else:
        return None
    ours.initial_weights = None
    return ours


def _forget_start(layer: TorchLayer, _: Any) -> None:
    layer.initial_weights = None


def _checked_layer(qnode: Any, weight_shapes: Any, init_method: Any) -> Any:
    """PennyLane's layer checks the arguments and draws the weights, so a seed means the same."""
    if not hasattr(qnode, "func") or not hasattr(qnode, "device"):
        raise InputError(
            f"TorchLayer takes a QNode or a Circuit, not a {type(qnode).__name__}. Import one of"
            " Qiskit's circuits or networks with qt.from_qiskit first."
        )
    if weight_shapes is None:
        raise InputError('A QNode needs weight_shapes, such as {"weights": (2, 4, 3)}.')
    qml = require("pennylane", "pennylane")
    load_module("qertify.plugins.torch_layer.qnodes").on_our_device(qnode)  # or refuse its device
    return qml.qnn.TorchLayer(qnode, weight_shapes, init_method)


def _circuit_weights(circuit: Circuit, weight_shapes: Any, init_method: Any) -> Any:
    if weight_shapes is not None:
        raise InputError("A Circuit knows its own weights, so leave weight_shapes out.")
    method = init_method["weights"] if isinstance(init_method, Mapping) else init_method
    start = torch.empty(circuit.n_weights)
    if method is not None:
        start = method(start) if callable(method) else torch.as_tensor(method).detach().clone()
    elif circuit.weight_centres:
        start = start.normal_(std=_START_SPREAD) + torch.tensor(circuit.weight_centres)
    else:
        start = start.uniform_(0, 2 * math.pi)
    if start.shape != (circuit.n_weights,):
        raise InputError(
            f"init_method gives the shape {tuple(start.shape)}, but the circuit has"
            f" {circuit.n_weights} weights."
        )
    return torch.nn.Parameter(start)


def _floats(tensor: Any) -> FloatArray:
    return np.array(tensor.detach().cpu().double().numpy())


def _floating(inputs: Any, weights: list[Any]) -> Any:
    """Integers take the weights' dtype. PennyLane would round the weights to integers instead."""
    tensor = torch.as_tensor(() if inputs is None else inputs)
    if tensor.is_complex():
        raise InputError("The layer's inputs must be real numbers, but these are complex.")
    return tensor.to(weights[0].dtype if weights else torch.get_default_dtype())
