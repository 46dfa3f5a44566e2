"""What control's numba kernels share: their options, and bf16, which NumPy lacks."""

import numba
import numpy as np
import torch
from torch import Tensor

kernel = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


def bits(tensor: Tensor) -> np.ndarray:
    """A tensor's values for a kernel: float32 as it is, and bf16 as uint16."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


@kernel
def widen(half: np.uint16) -> np.float32:
    return np.uint32(np.uint32(half) << 16).view(np.float32)


@kernel
def narrow(value: np.float32 | np.uint16) -> np.uint16:
    if isinstance(value, np.uint16):
        return value
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> 16)


@kernel
def stored_as(value: np.float32, like: np.float32 | np.uint16) -> np.float32 | np.uint16:
    if isinstance(like, np.uint16):
        return narrow(value)
    return value
