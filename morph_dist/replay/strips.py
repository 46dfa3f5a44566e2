"""What both stores do with a chunk: check it, cut it into strips, and cut sequences from those.

A strip is one world's part of a chunk. Every sequence lies whole inside one.
"""

import numpy as np

from morph_dist.core.protocols import State
from morph_dist.core.records import Chunk, Span
from morph_dist.core.seeds import Purpose, purpose_of

MOST_PRIORITY = 4.0
"""A priority lies within this factor of the median's, so no step is starved or dwelt on."""


class Gate:
    """Refuses what may not enter replay."""

    def __init__(self, next_chunk: State | None = None) -> None:
        self.next_chunk = dict(next_chunk or {})

    def admit(self, chunk: Chunk) -> None:
        new = chunk.rows[chunk.overlap :]
        acted = new["acted"]
        if chunk.number < self.next_chunk.get(str(chunk.actor), 0):
            raise ValueError(f"chunk {chunk.number} of actor {chunk.actor} is already stored")
        if not np.isfinite(new["score"][acted]).all():
            raise ValueError("a chunk holds a step that has not been scored")
        if not (np.isfinite(chunk.rows["observation"]).all() and np.isfinite(new["utility"]).all()):
            raise ValueError("a chunk holds numbers that are not finite")
        if (purpose_of(new["seed"][acted]) != Purpose.TRAIN).any():
            raise ValueError("a chunk holds an episode that is kept for review or evaluation")
        self.next_chunk[str(chunk.actor)] = chunk.number + 1


def strips(chunk: Chunk, span: Span, exponent: float) -> tuple[np.ndarray, np.ndarray]:
    """Bytes `[world, time, byte]` and priorities `[world, time]`, zero where no sequence starts."""
    rows = chunk.rows.T
    starts = rows["acted"].copy()
    starts[:, : span.past] = False
    starts[:, rows.shape[1] - span.future :] = False
    priority = np.zeros(rows.shape, np.float32)
    if starts.any():
        scores = rows["score"][starts]
        limit = np.log(MOST_PRIORITY)
        priority[starts] = np.exp((exponent * (scores - np.median(scores))).clip(-limit, limit))
    return rows[..., None].view(np.uint8), priority


def sequences(rows: np.ndarray, starts: np.ndarray, span: Span) -> np.ndarray:
    """`[sequence, time]`, from strips laid end to end in a circle.

    At an episode's edges its first or last row repeats.
    """
    starts = starts[:, None]
    back = np.minimum(np.arange(span.past, 0, -1), rows["step"][starts])
    acted = rows["acted"][(starts + np.arange(span.future)) % len(rows)]
    ahead = np.logical_and.accumulate(acted, axis=1).cumsum(1)
    return take(rows, np.hstack([starts - back, starts, starts + ahead]))


def take(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """As bytes, since NumPy copies records field by field."""
    return rows[:, None].view(np.uint8).take(places % len(rows), axis=0).view(rows.dtype)[..., 0]
