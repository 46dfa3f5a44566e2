"""`doctor`."""

import os
import platform
from typing import Any


def doctor() -> dict[str, Any]:
    """The devices, the installed libraries and which extras are complete."""
    import torch

    from morph_dist.core import installation
    from morph_dist.learner import hardware

    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    return {
        "morph": installation.version(),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "devices": {
            "cpu": f"{os.cpu_count()} cores, {torch.backends.cpu.get_cpu_capability()}",
            "cuda": gpus,
        },
        "bf16": {"cpu": hardware.has_bf16("cpu"), "cuda": bool(gpus) and hardware.has_bf16("cuda")},
        "libraries": installation.libraries(),
        "extras": installation.extras(),
    }
