"""The ring of rows, bounded in bytes. It lives in the learner's process, or is a shard."""

import numpy as np

from morph_dist.core.protocols import Level, State
from morph_dist.core.records import Chunk, Span
from morph_dist.core.seeds import Stream, generator
from morph_dist.core.settings import ReplaySettings
from morph_dist.replay.strips import MOST_PRIORITY, Gate, sequences, strips, take

BLOCK_BYTES = 8 * 2**20
LEAST_BLOCKS = 8
YOUTH = 512
"""Rows added to every age, so that the very newest are not dwelt on."""


def replay_rows(settings: ReplaySettings, dtype: np.dtype) -> int:
    """How many rows, each with its priority, fit in the budget."""
    return int(settings.megabytes * 1e6) // (dtype.itemsize + np.float32().itemsize)


def shard_rows(settings: ReplaySettings, dtype: np.dtype) -> int:
    return replay_rows(settings, dtype) // max(1, settings.own_shards)


class Ring:
    """Strips lie end to end, so a sequence is a run of memory.

    A row's position counts all the rows written before it, and its place is that modulo the
    capacity. Blocks are named by their positions.
    """

    def __init__(
        self, settings: ReplaySettings, dtype: np.dtype, span: Span, seed: int, shard: int = 0
    ) -> None:
        self.capacity = shard_rows(settings, dtype)
        self._span = span
        self._exponent = settings.priority_exponent
        self._recency = settings.recency
        self._random = generator(seed, Stream.REPLAY, shard)
        self._bytes = np.zeros((self.capacity, dtype.itemsize), np.uint8)
        self._rows = self._bytes.view(dtype)[:, 0]
        # Zero where no sequence starts.
        self._priority = np.zeros(self.capacity, np.float32)
        self._written = 0
        self._gate = Gate()
        self._steps = 0

    def insert(self, chunk: Chunk) -> None:
        self._gate.admit(chunk)
        rows, priority = strips(chunk, self._span, self._exponent)
        end = self._written + priority.size
        # The oldest sequences that remain would reach back into rows that are being replaced.
        self._forget(self._written, end + self._span.past)
        places = self._places(self._written, end).reshape(priority.shape)
        self._bytes[places] = rows
        self._priority[places] = priority
        self._steps += int(np.count_nonzero(priority))
        self._written = end

    def level(self) -> Level:
        return Level(self._steps)

    def sample(self, count: int, prioritised: bool) -> np.ndarray:
        return sequences(self._rows, self._draw(count, prioritised), self._span)

    def state(self) -> State:
        size = max(1, min(BLOCK_BYTES // self._rows.itemsize, self.capacity // LEAST_BLOCKS))
        begins = range(self._oldest // size * size, self._written, size)
        return {
            "written": self._written,
            "next_chunk": dict(self._gate.next_chunk),
            "random": self._random.bit_generator.state,
            "blocks": [f"{begin}-{min(begin + size, self._written)}" for begin in begins],
        }

    def block(self, name: str) -> State:
        """The oldest block is partly overwritten, and restoring in order overwrites it again."""
        places = self._places(*_positions(name))
        return {"rows": take(self._rows, places), "priority": self._priority[places]}

    def restore_block(self, name: str, block: State) -> None:
        places = self._places(*_positions(name))
        self._bytes[places] = block["rows"][:, None].view(np.uint8)
        self._priority[places] = block["priority"]

    def starts_in(self, name: str, block: State, state: State) -> np.ndarray:
        """The rows of a saved block at which sequences would start, without restoring it."""
        first = state["written"] - self.capacity + self._span.past
        return block["rows"][(block["priority"] > 0) & (np.arange(*_positions(name)) >= first)]

    def restore(self, state: State, lost: list[str]) -> None:
        self._written = state["written"]
        self._gate = Gate(state["next_chunk"])
        self._random.bit_generator.state = state["random"]
        self._steps = int(np.count_nonzero(self._priority))
        self._forget(self._written, self._written + self._span.past)
        for begin, end in map(_positions, lost):
            self._forget(max(begin - self._span.future, self._oldest), end + self._span.past)

    def close(self) -> None:
        """There is nothing to release."""

    @property
    def _oldest(self) -> int:
        return max(0, self._written - self.capacity)

    def _places(self, begin: int, end: int) -> np.ndarray:
        return np.arange(begin, end) % self.capacity

    def _forget(self, begin: int, end: int) -> None:
        """No sequence starts at these positions any more."""
        places = self._places(begin, end)
        self._steps -= int(np.count_nonzero(self._priority[places]))
        self._priority[places] = 0

    def _draw(self, count: int, prioritised: bool) -> np.ndarray:
        """By rejection, whose cost does not grow with the ring."""
        if not self._steps:
            raise ValueError("replay is empty")
        starts = np.empty(0, np.int64)
        while len(starts) < count:
            proposed = (self._written - 1 - self._ages(2 * count)) % self.capacity
            bar = MOST_PRIORITY * self._random.random(2 * count) if prioritised else 0
            starts = np.append(starts, proposed[self._priority[proposed] > bar])
        return starts[:count]

    def _ages(self, count: int) -> np.ndarray:
        """In rows, with a density in proportion to (age + YOUTH) ^ -recency."""
        power, held = 1 - self._recency, self._written - self._oldest
        drawn = self._random.uniform(YOUTH**power, (YOUTH + held) ** power, count)
        return (drawn ** (1 / power) - YOUTH).astype(np.int64)


def _positions(name: str) -> tuple[int, int]:
    begin, end = name.split("-")
    return int(begin), int(end)
