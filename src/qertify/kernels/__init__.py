"""Quantum kernels: their matrices, and the training of their feature maps."""

from qertify.kernels.alignment import Alignment, align_kernel
from qertify.kernels.base import Kernel
from qertify.kernels.feature_maps import feature_map
from qertify.kernels.fidelity import kernel
from qertify.kernels.projected import projected_kernel
from qertify.kernels.spectrum import KernelAnalysis, analyze_kernel

__all__ = [
    "Alignment",
    "Kernel",
    "KernelAnalysis",
    "align_kernel",
    "analyze_kernel",
    "feature_map",
    "kernel",
    "projected_kernel",
]
