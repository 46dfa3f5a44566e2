"""Checkpoints: each one a folder with everything needed to carry on."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy

from morph_dist.core import files
from morph_dist.core.protocols import State
from morph_dist.core.records import Weights
from morph_dist.core.releases import WEIGHTS

KEPT = 2
_REMEDY = "Move its folder out of checkpoints/ to go on from the checkpoint before."


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    def weights(self) -> Weights:
        with files.reading(self.folder / WEIGHTS, _REMEDY):
            return safetensors.numpy.load_file(self.folder / WEIGHTS)

    def state(self) -> State:
        return self._read("state.npz")

    def replay_block(self, start: int) -> np.ndarray:
        return self._read(_block_name(start))["rows"]

    def _read(self, name: str) -> State:
        with files.reading(self.folder / name, _REMEDY):
            return files.read_state(self.folder / name)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def latest(self) -> Checkpoint | None:
        numbers = files.numbered(self._folder)
        return Checkpoint(self._path(numbers[-1])) if numbers else None

    def add(
        self, weights: Weights, state: State, replay_blocks: Iterable[tuple[int, np.ndarray]]
    ) -> None:
        """Older checkpoints are removed only once this one is safe on disk."""
        numbers = files.numbered(self._folder)
        with files.whole(self._path(max(numbers, default=-1) + 1)) as draft:
            draft.mkdir()
            (draft / WEIGHTS).write_bytes(safetensors.numpy.save(weights))
            files.write_state(draft / "state.npz", state)
            for start, rows in replay_blocks:
                files.write_state(draft / _block_name(start), {"rows": rows})
        for number in numbers[: 1 - KEPT]:
            shutil.rmtree(self._path(number))

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06d}"


def _block_name(start: int) -> str:
    return f"replay-{start:010d}.npz"
