"""How an experiment ends."""

from pathlib import Path
from typing import Any

from morph_dist.core import files


def verdict(out: Path, gates: dict[str, bool], figures: dict[str, Any]) -> dict[str, Any]:
    """The figures, with the gates that they miss. They are also written into `out`."""
    missed = [gate for gate, holds in gates.items() if not holds]
    result = {"ok": not missed, "missed": missed, **figures}
    files.write_json(out / "figures.json", result)
    return result
