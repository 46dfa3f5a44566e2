"""`doctor`."""

import os
import platform
from importlib import metadata
from typing import Any

from packaging.requirements import Requirement

_PACKAGE = "morph-dist"


def doctor() -> dict[str, Any]:
    """The devices, the installed libraries and which extras are complete."""
    import torch

    from morph_dist.learner import hardware

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    needs = [Requirement(line) for line in metadata.requires(_PACKAGE) or ()]
    extras = metadata.metadata(_PACKAGE).get_all("Provides-Extra") or ()
    return {
        "morph": metadata.version(_PACKAGE),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "devices": {
            "cpu": f"{os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}",
            "cuda": gpus,
        },
        "bf16": {"cpu": hardware.has_bf16("cpu"), "cuda": bool(gpus) and hardware.has_bf16("cuda")},
        "libraries": {need.name: _version(need) for need in needs if not need.marker},
        "extras": {extra: _is_complete(_PACKAGE, extra) for extra in extras},
    }


def _is_complete(package: str, extra: str) -> bool:
    """An extra that asks for nothing on this platform is not available on it."""
    needs = [
        need
        for need in map(Requirement, metadata.requires(package) or ())
        if need.marker and need.marker.evaluate({"extra": extra})
    ]
    return bool(needs) and all(
        _version(need) and all(_is_complete(need.name, inner) for inner in need.extras)
        for need in needs
    )


def _version(need: Requirement) -> str | None:
    try:
        return metadata.version(need.name)
    except metadata.PackageNotFoundError:
        return None
