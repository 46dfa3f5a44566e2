"""A Reverb server as a store. An item is a strip, and is in two tables that share its data."""

import contextlib
import functools
import math
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from morph_dist.core.background import background
from morph_dist.core.errors import MorphError, ReplayDown
from morph_dist.core.protocols import REPLY_S, Level, Quota
from morph_dist.core.records import Chunk
from morph_dist.core.seeds import Stream, generator
from morph_dist.core.settings import Settings
from morph_dist.replay.reverb_library import reverb
from morph_dist.replay.strips import Gate, sequences, strips

CRITICS = "critics"
"""A strip's priority is its number of steps. This table's limiter sets the pace."""
MODEL = "model"
"""A strip's priority is the sum of its steps'."""
SEQUENCES_PER_MODEL_STRIP = 2
_INFO_FIELDS = 5


def sequences_per_strip(settings: Settings) -> int:
    """For the critics. Fetching a strip costs as much as cutting many sequences from it."""
    learner = settings.learner
    most = max(1, min(settings.actor.chunk_steps // 3, learner.batch_size // 8))
    round_size = learner.batch_size * learner.model_every
    return max(count for count in range(1, most + 1) if round_size % count == 0)


def samples_per_strip(settings: Settings) -> float:
    """`replay.samples_per_insert`, as Reverb counts it."""
    sequences = settings.replay.samples_per_insert * settings.actor.chunk_steps
    return sequences / sequences_per_strip(settings)


def least_window(settings: Settings, chunks: int) -> float:
    """The samples of a round and of that many chunks. A narrower limiter would block them."""
    round_size = settings.learner.batch_size * settings.learner.model_every
    paid = chunks * settings.actor.worlds * samples_per_strip(settings)
    return round_size / sequences_per_strip(settings) + paid + 1


class ReverbStore:
    """Sent to another process with every job, it arrives there as one and the same object."""

    def __init__(self, address: str, settings: Settings, dtype: np.dtype, key: str = "") -> None:
        self._arguments = address, settings, dtype, key or uuid.uuid4().hex
        self._address = address
        self._settings = settings
        self._dtype = dtype
        self._per_strip = sequences_per_strip(settings)
        self._client = reverb.Client(address)
        self._gate = Gate()
        self._random = generator(settings.seed, Stream.REPLAY)

    def __reduce__(self) -> tuple[Callable[..., "ReverbStore"], tuple[Any, ...]]:
        return _arrive, self._arguments

    def insert(self, chunk: Chunk) -> None:
        self._gate.admit(chunk)
        cut = strips(chunk, self._settings.span, self._settings.replay.priority_exponent)
        writer = self._client.trajectory_writer(num_keep_alive_refs=1, validate_items=False)
        with self._answering(), contextlib.closing(writer):
            for rows, priority in zip(*cut, strict=True):
                if priority.any():
                    writer.append([np.ascontiguousarray(rows), priority])
                    item = [column[-1] for column in writer.history]
                    writer.create_item(MODEL, float(priority.sum()), item)
                    writer.create_item(CRITICS, float(np.count_nonzero(priority)), item)
            writer.flush(timeout_ms=int(1000 * REPLY_S))

    def level(self) -> Level:
        """Reverb counts strips, so `steps` takes each to be full."""
        table = self._tables()[CRITICS]
        limiter = table.rate_limiter_info
        paid = limiter.insert_stats.completed * limiter.samples_per_insert
        owed = paid - limiter.sample_stats.completed - limiter.min_diff
        if table.current_size < limiter.min_size_to_sample:
            owed = 0
        most = (limiter.max_diff - limiter.min_diff) * self._per_strip
        quota = Quota(max(0, owed) * self._per_strip, most)
        return Level(table.current_size * self._settings.actor.chunk_steps, quota)

    def sample(self, count: int, prioritised: bool) -> np.ndarray:
        """Reverb draws strips, and steps are drawn within them, so each has the ring's odds."""
        per_strip = SEQUENCES_PER_MODEL_STRIP if prioritised else self._per_strip
        table = MODEL if prioritised else CRITICS
        with self._answering():
            # Reverb's samplers have no timeout.
            fetching = background(lambda: self._fetch(table, math.ceil(count / per_strip)))
            rows, priority = fetching.result(REPLY_S)
        reach = (priority if prioritised else priority > 0).cumsum(1, np.float64)
        drawn = self._random.random((per_strip, len(reach), 1)) * reach[:, -1:]
        starts = (reach <= drawn).sum(2) + np.arange(len(reach)) * reach.shape[1]
        return sequences(rows, starts.ravel()[:count], self._settings.span)

    def check(self, must_be_empty: bool) -> None:
        """Refuse a server of the user's that this run could not work with."""
        server = f"The Reverb server at {self._address}"
        advice = "docs/replay.md shows how to start one."
        try:
            tables = self._tables()
        except ReplayDown:
            raise MorphError(f"{server} does not answer. {advice}") from None
        if not {CRITICS, MODEL} <= tables.keys():
            raise MorphError(f"{server} needs tables named {CRITICS} and {MODEL}. {advice}")
        if not all(
            tables[name].sampler_options.HasField("prioritized") for name in (CRITICS, MODEL)
        ):
            raise MorphError(f"{server} needs the Prioritized sampler in both tables. {advice}")
        pace = tables[CRITICS].rate_limiter_info
        ratio = samples_per_strip(self._settings)
        least = math.ceil(least_window(self._settings, 2))
        if not (
            math.isclose(pace.samples_per_insert, ratio, rel_tol=1e-3)
            and least <= pace.max_diff - pace.min_diff < math.inf
        ):
            raise MorphError(
                f"{server} needs a SampleToInsertRatio limiter on {CRITICS}, with a ratio of "
                f"{ratio:g} and an error_buffer that spans at least {least}. {advice}"
            )
        if must_be_empty and (tables[CRITICS].current_size or tables[MODEL].current_size):
            raise MorphError(f"{server} holds another run's steps. Give a new run an empty one.")

    def _tables(self) -> dict[str, Any]:
        with self._answering():
            return self._client.server_info(timeout=int(REPLY_S))

    def _fetch(self, table: str, count: int) -> tuple[np.ndarray, np.ndarray]:
        # Client.sample keeps one item in flight, and so waits a round trip for each.
        sampler = self._client._client.NewSampler(table, count, count)
        items = [sampler.GetNextTrajectory()[_INFO_FIELDS:] for _ in range(count)]
        rows, priority = (np.stack(column) for column in zip(*items, strict=True))
        if rows.shape[-1] != self._dtype.itemsize:
            raise MorphError(f"The Reverb server at {self._address} holds another task's steps.")
        return rows.view(self._dtype).ravel(), priority

    @contextlib.contextmanager
    def _answering(self) -> Iterator[None]:
        try:
            yield
        except (TimeoutError, RuntimeError, reverb.errors.ReverbError) as error:
            raise ReplayDown(f"Reverb at {self._address} does not answer") from error


@functools.lru_cache(maxsize=1024)
def _arrive(address: str, settings: Settings, dtype: np.dtype, key: str) -> ReverbStore:
    return ReverbStore(address, settings, dtype, key)
