"""`status`."""

from pathlib import Path
from typing import Any

from morph_dist.core.run import Run, plain


def status(run: str | Path) -> dict[str, Any]:
    """The counters, the latest release and the verdicts of a live or finished run."""
    folder = Run(run)
    manifest = folder.manifest()
    verdicts = folder.reviews()
    return {
        "run": str(folder.folder),
        "task": manifest.task,
        "origin": manifest.origin and plain(manifest.origin),
        **plain(folder.status()),
        "release": folder.releases.latest(),
        "releases": folder.releases.kept(),
        "pinned": folder.releases.pinned(),
        "reviews": folder.review_count(),
        "verdicts": verdicts,
    }
