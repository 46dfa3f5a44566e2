"""`pin`."""

from pathlib import Path
from typing import Any

from morph_dist.core.run import Run


def pin(run: str | Path, release: int, *, remove: bool = False) -> dict[str, Any]:
    """Keep a release for good, or with `remove` let it be pruned again."""
    folder = Run(run)
    folder.manifest()
    if remove:
        folder.releases.unpin(release)
    else:
        folder.releases.pin(release)
    return {"run": str(folder.folder), "pinned": folder.releases.pinned()}
