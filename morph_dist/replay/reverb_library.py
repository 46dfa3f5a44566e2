"""Imports Reverb, or says why that cannot be done."""

import os
import platform
import sys

from morph_dist.core.errors import MorphError

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

__all__ = ["reverb"]

try:
    import reverb
except ImportError as error:
    here = (
        f"Python {sys.version_info[0]}.{sys.version_info[1]} on {sys.platform} {platform.machine()}"
    )
    if here == "Python 3.11 on linux x86_64":
        remedy = 'In MORPH\'s folder, run `pip install ".[reverb]"`, on every node.'
    else:
        remedy = (
            f"It cannot be installed here: it needs Linux x86-64 and a venv of Python 3.11, "
            f"and this is {here}. The default store needs nothing, and --replay.shards shards it."
        )
    raise MorphError(
        f"replay.store is reverb, and Reverb is missing ({error}). {remedy}"
    ) from error
