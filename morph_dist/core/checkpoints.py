"""Checkpoints. Each has the roles' state twice over, and shares blocks of replay with the last."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import State
from morph_dist.core.records import Weights

COPIES = ("state.npz", "state-copy.npz")

BlockFiles = dict[str, dict[str, str]]
"""For each keeper of replay, the file of each of its blocks, in order."""


@dataclass(frozen=True)
class Checkpoint:
    number: int
    state: State
    blocks: BlockFiles

    @property
    def weights(self) -> Weights:
        return self.state["learner"]["weights"]

    @property
    def block_files(self) -> set[str]:
        return {file for names in self.blocks.values() for file in names.values()}


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._blocks = folder / "replay"

    def latest(self, report: Callable[[str], None] = lambda damage: None) -> Checkpoint | None:
        """The newest that can be read. `report` hears of each damaged file on the way to it."""
        damage = []
        for number in reversed(files.numbered(self._folder)):
            for copy in COPIES:
                path = self._path(number) / copy
                try:
                    with files.reading(path, "It is passed over."):
                        stored = files.read_state(path)
                        checkpoint = Checkpoint(number, stored["state"], stored["blocks"])
                except MorphError as error:
                    damage.append(str(error))
                    continue
                for message in damage:
                    report(message)
                return checkpoint
        if damage:
            raise MorphError(
                f"{damage[0]} No other checkpoint can be read either. Restore one from a copy, or "
                f"move {self._folder} away to train from the start. The releases are not affected."
            )
        return None

    def read_block(self, file: str) -> State:
        path = self._blocks / Path(file).name
        with files.reading(path, "Replay goes on without it."):
            return files.read_state(path)

    def add(
        self,
        state: State,
        blocks: dict[str, list[str]],
        fetch: Callable[[str, str], State],
        saved: BlockFiles,
        previous: Checkpoint | None,
    ) -> Checkpoint:
        """Only blocks that are not among the `saved` are fetched and written.

        Once the checkpoint is safe on disk, all but it and the `previous` one are removed.
        """
        numbers = files.numbered(self._folder)
        number = max(numbers, default=-1) + 1
        checkpoint = Checkpoint(number, state, {keeper: {} for keeper in blocks})
        try:
            for order, (keeper, names) in enumerate(blocks.items()):
                for place, name in enumerate(names):
                    file = saved.get(keeper, {}).get(name)
                    if file is None:
                        file = f"{number:06d}-{order}-{place}.npz"
                        with files.whole(self._blocks / file) as draft:
                            files.write_state(draft, fetch(keeper, name))
                    checkpoint.blocks[keeper][name] = file
            with files.whole(self._path(number)) as draft:
                draft.mkdir()
                for copy in COPIES:
                    files.write_state(draft / copy, {"state": state, "blocks": checkpoint.blocks})
        finally:
            if not self._path(number).exists():
                for path in self._blocks.glob(f"{number:06d}-*"):
                    path.unlink()
        self._keep_only([checkpoint, previous] if previous else [checkpoint])
        return checkpoint

    def _keep_only(self, kept: list[Checkpoint]) -> None:
        for number in set(files.numbered(self._folder)) - {each.number for each in kept}:
            files.remove(self._path(number))
        used = {file for each in kept for file in each.block_files}
        for path in self._blocks.glob("*.npz"):
            if path.name not in used:
                path.unlink()

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06d}"
