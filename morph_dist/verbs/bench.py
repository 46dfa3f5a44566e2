"""`bench`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from morph_dist.core.errors import MorphError
from morph_dist.core.presets import Presets, apply_presets, listed
from morph_dist.core.settings import Settings, check, check_range

Experiment = Literal["faults", "capacity"]


def bench(
    name: Experiment,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    count: int | None = None,
    config: Presets = (),
    kinds: Sequence[str] = (),
    layouts: Sequence[str] = (),
) -> dict[str, Any]:
    """Run an experiment and return its figures. Its records and its plot go into `out`."""
    check_range("seed", seed, 0, 2**32 - 1)
    if count is not None:
        check_range("count", count, 1, 1000)
    settings = apply_presets(Settings(), config)
    check(settings)
    folder = Path(out or Path("runs", f"bench-{name}")).expanduser()
    if name == "faults":
        from morph_dist.bench.faults import faults

        result = faults(folder, seed, count or 100, kinds, layouts, listed(config))
    elif name == "capacity":
        from morph_dist.bench.capacity import capacity

        result = capacity(folder, count or 32, settings)
    else:
        raise MorphError(f"Unknown experiment {name!r}. Give faults or capacity.")
    return {"out": str(folder), **result}
