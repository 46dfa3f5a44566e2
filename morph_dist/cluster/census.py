"""Lists every step in a checkpoint's replay."""

import contextlib
from typing import Any

import numpy as np
from numpy.lib.recfunctions import repack_fields

from morph_dist.cluster.assembly import shard_factory
from morph_dist.core.checkpoints import Checkpoint
from morph_dist.core.records import step_dtype
from morph_dist.core.run import Run

PROVENANCE = ["seed", "step", "split", "score", "frozen_tick", "scored_tick", "encoder_version"]


def stored_steps(run: Run, checkpoint: Checkpoint | None = None) -> np.ndarray | None:
    """The PROVENANCE of each, or None if no checkpoint holds replay."""
    manifest, checkpoint = run.manifest(), checkpoint or run.checkpoints.latest()
    if not (checkpoint and checkpoint.blocks):
        return None
    spec = manifest.task_spec
    found = [np.empty(0, repack_fields(step_dtype(spec)[PROVENANCE]))]
    for role, state in checkpoint.state["replay"].items():
        saved = checkpoint.blocks[role].items()
        blocks = ((name, run.checkpoints.read_block(file)) for name, file in saved)
        with contextlib.closing(shard_factory(spec, manifest.settings, 0)()) as keeper:
            if manifest.settings.replay.store == "ring":
                parts = (keeper.starts_in(name, block, state) for name, block in blocks)
                found += (repack_fields(rows[PROVENANCE]) for rows in parts)
                continue
            # They are read at once, because a live run removes them a checkpoint later.
            for name, block in list(blocks):
                keeper.restore_block(name, block)
            keeper.restore(state, [])
            rows = drain(f"localhost:{keeper.port()}", step_dtype(spec))
            found.append(repack_fields(rows[PROVENANCE]))
    return np.concatenate(found)


def repeats(steps: np.ndarray) -> int:
    """No two steps may share an episode's seed and a number."""
    ordered = steps[np.lexsort([steps["step"], steps["seed"]])]
    return int(((np.diff(ordered["seed"]) == 0) & (np.diff(ordered["step"]) == 0)).sum())


def drain(address: str, dtype: np.dtype) -> np.ndarray:
    """Reverb cannot list a table, so its items are sampled and deleted until none is left."""
    from morph_dist.replay.reverb_library import reverb
    from morph_dist.replay.reverb_store import MODEL

    client = reverb.Client(address)
    found: list[np.ndarray] = [np.empty(0, dtype)]
    while size := client.server_info()[MODEL].current_size:
        samples = client.sample(MODEL, size, emit_timesteps=False)
        items: dict[int, Any] = {sample.info.key: sample.data for sample in samples}
        found += [rows[priority > 0].view(dtype)[:, 0] for rows, priority in items.values()]
        client.mutate_priorities(MODEL, deletes=list(items))
    return np.concatenate(found)
