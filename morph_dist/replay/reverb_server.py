"""A Reverb server of the run's own. Its checkpoints travel in blocks to the run's folder."""

import math
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from morph_dist.core.protocols import State
from morph_dist.core.settings import Settings
from morph_dist.replay.reverb_library import reverb
from morph_dist.replay.reverb_store import CRITICS, MODEL, least_window, samples_per_strip
from morph_dist.replay.ring import shard_rows

BLOCK_BYTES = 32 * 2**20
LEAST_CHUNKS_AHEAD = 32


def tables(settings: Settings, dtype: np.dtype) -> list[Any]:
    replay, chunk_steps = settings.replay, settings.actor.chunk_steps
    size = shard_rows(replay, dtype) // (chunk_steps + settings.span.overlap)
    ratio = samples_per_strip(settings)
    warmup = math.ceil(replay.warmup_steps / chunk_steps / max(1, replay.own_shards))
    least = min(size, warmup)
    window = least_window(settings, max(LEAST_CHUNKS_AHEAD, 3 * settings.actors))
    band = (ratio * least, ratio * least + window)
    limiters = {
        CRITICS: reverb.rate_limiters.SampleToInsertRatio(ratio, least, band),
        MODEL: reverb.rate_limiters.MinSize(1),
    }
    selectors = reverb.selectors
    return [
        reverb.Table(name, selectors.Prioritized(1.0), selectors.Fifo(), size, limiter)
        for name, limiter in limiters.items()
    ]


class ReverbServer:
    """Reverb writes every checkpoint whole, on the server's node. It stays only until fetched."""

    def __init__(self, settings: Settings, dtype: np.dtype) -> None:
        self._settings = settings
        self._dtype = dtype
        self._scratch = Path(tempfile.gettempdir(), f"morph-reverb-{uuid.uuid4().hex}")
        self._last_block = ""
        self._server = self._serve()

    def port(self) -> int:
        return self._server.port

    def state(self) -> State:
        self._clear()
        self._scratch.mkdir(0o700)
        folder = Path(self._server.localhost_client().checkpoint())
        # The folder is named by the time, so no block's name comes twice.
        blocks = [
            f"{folder.name}/{file.name}/{offset}"
            for file in sorted(folder.iterdir())
            for offset in range(0, max(1, file.stat().st_size), BLOCK_BYTES)
        ]
        self._last_block = blocks[-1]
        return {"blocks": blocks}

    def block(self, name: str) -> State:
        folder, file, offset = name.split("/")
        with (self._scratch / folder / file).open("rb") as stream:
            stream.seek(int(offset))
            data = np.frombuffer(stream.read(BLOCK_BYTES), np.uint8)
        if name == self._last_block:
            self._clear()
        return {"bytes": data}

    def restore_block(self, name: str, block: State) -> None:
        self._scratch.mkdir(0o700, exist_ok=True)
        path = self._scratch / "restored" / name.split("/")[1]
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as stream:
            stream.write(block["bytes"].data)

    def restore(self, state: State, lost: list[str]) -> None:
        """Reverb cannot read part of a checkpoint, so with a block lost it starts empty."""
        if not lost:
            self._server.stop()
            self._server = self._serve()
        self._clear()

    def close(self) -> None:
        self._server.stop()
        self._clear()

    def _serve(self) -> Any:
        checkpointer = reverb.checkpointers.DefaultCheckpointer(str(self._scratch))
        return reverb.Server(tables(self._settings, self._dtype), checkpointer=checkpointer)

    def _clear(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
