"""The embedded store: a ring of rows in the learner's process, bounded in bytes."""

import numpy as np

from morph_dist.core.protocols import State
from morph_dist.core.records import Chunk, Span
from morph_dist.core.seeds import Purpose, Stream, generator, purpose_of
from morph_dist.core.settings import ReplaySettings

MOST_PRIORITY = 4.0
"""A priority lies within this factor of the median's, so no step is starved or dwelt on."""
BLOCK_BYTES = 32 * 2**20


def ring_rows(settings: ReplaySettings, dtype: np.dtype) -> int:
    """How many rows, each with its priority, fit in the budget."""
    return int(settings.megabytes * 1e6) // (dtype.itemsize + np.float32().itemsize)


class Ring:
    """Each world's part of a chunk lies in consecutive rows, so a sequence is a run of memory."""

    def __init__(self, settings: ReplaySettings, dtype: np.dtype, span: Span, seed: int) -> None:
        self.capacity = ring_rows(settings, dtype)
        self._span = span
        self._exponent = settings.priority_exponent
        self._random = generator(seed, Stream.REPLAY)
        self._bytes = np.zeros((self.capacity, dtype.itemsize), np.uint8)
        self._rows = self._bytes.view(dtype)[:, 0]
        # Zero where no sequence starts.
        self._priority = np.zeros(self.capacity, np.float32)
        self._written = 0
        self._next_chunk: dict[str, int] = {}
        self.steps = 0

    def insert(self, chunk: Chunk) -> None:
        self._admit(chunk)
        rows = chunk.rows.T
        length = rows.shape[1]
        starts = rows["acted"].copy()
        starts[:, : self._span.past] = False
        starts[:, length - self._span.future :] = False
        priority = np.zeros(rows.shape, np.float32)
        if starts.any():
            scores = rows["score"][starts]
            limit = np.log(MOST_PRIORITY)
            excess = self._exponent * (scores - np.median(scores))
            priority[starts] = np.exp(excess.clip(-limit, limit))
        places = (self._written + np.arange(rows.size)) % self.capacity
        # The oldest sequences that remain would reach back into rows that are being replaced.
        beyond = (self._written + rows.size + np.arange(self._span.past)) % self.capacity
        for cleared in (places, beyond):
            self.steps -= int(np.count_nonzero(self._priority[cleared]))
            self._priority[cleared] = 0
        self._rows[places] = rows.ravel()
        self._priority[places] = priority.ravel()
        self.steps += int(starts.sum())
        self._written += rows.size

    def sample(self, count: int, prioritised: bool) -> np.ndarray:
        """Sequences `[sequence, time]`. At an episode's edges its first or last row repeats."""
        starts = self._draw(count, prioritised)[:, None]
        back = np.minimum(np.arange(self._span.past, 0, -1), self._rows["step"][starts])
        acted = self._rows["acted"][(starts + np.arange(self._span.future)) % self.capacity]
        ahead = np.logical_and.accumulate(acted, axis=1).cumsum(1)
        places = np.hstack([starts - back, starts, starts + ahead]) % self.capacity
        return self._bytes.take(places, axis=0).view(self._rows.dtype)[..., 0]

    def state(self) -> State:
        """All but the rows, which travel in blocks so that no second copy is ever held."""
        return {
            "priority": self._priority[: self._filled].copy(),
            "written": self._written,
            "next_chunk": dict(self._next_chunk),
            "random": self._random.bit_generator.state,
            "block_starts": list(range(0, self._filled, self._block_rows)),
        }

    def restore(self, state: State) -> None:
        self._written = state["written"]
        self._priority[: self._filled] = state["priority"]
        self._next_chunk = dict(state["next_chunk"])
        self._random.bit_generator.state = state["random"]
        self.steps = int(np.count_nonzero(self._priority))

    def block(self, start: int) -> np.ndarray:
        return self._rows[start : min(start + self._block_rows, self._filled)]

    def restore_block(self, start: int, rows: np.ndarray) -> None:
        self._rows[start : start + len(rows)] = rows

    @property
    def _filled(self) -> int:
        return min(self._written, self.capacity)

    @property
    def _block_rows(self) -> int:
        return max(1, BLOCK_BYTES // self._rows.itemsize)

    def _admit(self, chunk: Chunk) -> None:
        steps = chunk.steps
        if chunk.number < self._next_chunk.get(str(chunk.actor), 0):
            raise ValueError(f"chunk {chunk.number} of actor {chunk.actor} is already stored")
        if not np.isfinite(steps["score"]).all():
            raise ValueError("a chunk holds a step that has not been scored")
        if not (
            np.isfinite(chunk.rows["observation"]).all() and np.isfinite(steps["utility"]).all()
        ):
            raise ValueError("a chunk holds numbers that are not finite")
        if (purpose_of(steps["seed"]) != Purpose.TRAIN).any():
            raise ValueError("a chunk holds an episode that is kept for review or evaluation")
        self._next_chunk[str(chunk.actor)] = chunk.number + 1

    def _draw(self, count: int, prioritised: bool) -> np.ndarray:
        """By rejection, whose cost does not grow with the ring."""
        if not self.steps:
            raise ValueError("replay is empty")
        starts = np.empty(0, np.int64)
        while len(starts) < count:
            proposed = self._random.integers(self._filled, size=2 * count)
            bar = MOST_PRIORITY * self._random.random(2 * count) if prioritised else 0
            starts = np.append(starts, proposed[self._priority[proposed] > bar])
        return starts[:count]
