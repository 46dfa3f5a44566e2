"""The experienced outcomes from which intentions are chosen."""

import numpy as np
import torch

from morph_dist.control.goals import ARCHIVE, GoalTable
from morph_dist.control.normaliser import Normaliser
from morph_dist.control.temporal import Core
from morph_dist.core.protocols import State
from morph_dist.core.records import Digest


class GoalRing:
    """Keeps each outcome as the real rows of its window, provenance and all.

    Embeddings are never kept: they are encoded afresh whenever a core has changed.
    """

    def __init__(self, dtype: np.dtype, window: int, replay_rows: int) -> None:
        self.rows = np.zeros((ARCHIVE, window), dtype)
        self.count = 0
        self._first = 0
        # Slow enough that a goal which replay still mentions is still in the archive.
        self._spacing = 2 * replay_rows // ARCHIVE
        self._rows_until_next = 0

    def offer(self, digest: Digest) -> None:
        """When an outcome is due, take the one that followed the chunk's best decision."""
        self._rows_until_next -= digest.row_count
        if self._rows_until_next > 0 or digest.best_outcome is None:
            return
        self.rows[self.count % ARCHIVE] = digest.best_outcome
        self.count += 1
        self._rows_until_next = self._spacing

    def go_on_from(self, count: int) -> None:
        """An empty ring leaves another run's goals in the table, until its own replace them."""
        if not self.count:
            self.count = self._first = count

    @torch.no_grad()
    def encode(self, normaliser: Normaliser, *pairs: tuple[Core, GoalTable]) -> None:
        """Fill each table with the embeddings under its core."""
        places = np.arange(max(self._first, self.count - ARCHIVE), self.count) % ARCHIVE
        observations = torch.from_numpy(self.rows["observation"][places])
        windows = normaliser(observations.to(normaliser.mean.device))
        for core, table in pairs:
            table.embeddings[places] = core(windows)
            table.outcomes[places] = windows[:, -1]
            table.count.fill_(self.count)

    def state(self) -> State:
        counts = {"count": self.count, "first": self._first, "until_next": self._rows_until_next}
        return {"rows": self.rows.copy(), **counts}

    def restore(self, state: State) -> None:
        self.rows[:] = state["rows"]
        self.count, self._first = state["count"], state["first"]
        self._rows_until_next = state["until_next"]
