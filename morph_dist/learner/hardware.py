"""Which of the fast paths this machine has."""

import os
import shutil
import sys

import torch

from morph_dist.core.errors import MorphError


def compiler() -> str | None:
    """The C++ compiler that `torch.compile` would call."""
    usual = {"darwin": "clang++", "win32": "cl"}.get(sys.platform, "g++")
    return shutil.which(os.environ.get("CXX", usual))


def has_bf16(device: str) -> bool:
    """Without instructions for it, bf16 is emulated and far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def check_device(device: str) -> None:
    if device == "cuda" and not torch.cuda.is_available():
        raise MorphError("learner.device is cuda, but PyTorch finds no GPU. Set it to cpu.")
