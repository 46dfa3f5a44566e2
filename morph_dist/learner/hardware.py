"""Which of the fast paths this machine has."""

import torch

from morph_dist.core.errors import MorphError
from morph_dist.core.settings import Device


def has_bf16(device: str) -> bool:
    """Without instructions for it, bf16 is emulated and far slower than float32."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def device_for(role: str, wanted: Device) -> torch.device:
    """On Ray, a process sees a GPU only if it has been given a share of one."""
    has_gpu = torch.cuda.is_available()
    if wanted == "cuda" and not has_gpu:
        raise MorphError(f"{role}.device is cuda, but PyTorch finds no GPU. Set it to auto.")
    return torch.device("cuda" if has_gpu and wanted != "cpu" else "cpu")
