"""`swap`."""

from pathlib import Path
from typing import Any

from morph_dist.core import binding
from morph_dist.core.flaws import Flaws, Given
from morph_dist.core.run import Run
from morph_dist.core.sources import locate, readmit
from morph_dist.verbs.stage import Task


def swap(run: str | Path, task: Task | None = None, *, flaws: Given = ()) -> dict[str, Any]:
    """Which parts of a run's releases would serve in `task`, with those flaws. It changes nothing.

    `train --init` does what this says.
    """
    folder, wrong = Run(run), Flaws.of(flaws)
    manifest = folder.manifest()
    if task is None:
        readmit(manifest.task, manifest.task_folder, folder.folder)
    name = manifest.task if task is None else locate(task).name

    from morph_dist.cluster.assembly import spec_of

    found = binding.swap(manifest.binding, binding.Binding(spec_of(name, flaws), wrong))
    table = [{"part": part, "fate": fate} for part, fate in found.fates.items()]
    return {"task": name, "changes": found.changes, "table": table}
