"""Draws each round's sequences from the stores."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from morph_dist.core.background import background
from morph_dist.core.protocols import Level, Quota, Store
from morph_dist.core.settings import LearnerSettings


class Round(NamedTuple):
    model: np.ndarray
    """`[sequence, time]`, by priority."""
    stretches: Iterable[np.ndarray]
    """The same, uniform. Each has the batches whose targets are computed together."""


class Feed:
    """One shard serves a whole round. Chunks are dealt out in turn, so each is a fair sample."""

    def __init__(
        self, stores: Sequence[Store], settings: LearnerSettings, random: np.random.Generator
    ) -> None:
        self._stores = stores
        self._settings = settings
        self._random = random
        self._round_size = settings.model_every * settings.batch_size
        stretch = settings.target_every * settings.batch_size
        self._cuts = list(range(stretch, self._round_size, stretch))

    def rounds(self, most: int, is_remote: bool) -> Iterator[Round]:
        """A remote round is fetched whole, while the one before is in use."""
        stores = self._choose(most)
        if not is_remote:
            yield from map(self._draw, stores)
        elif stores:
            fetching = background(partial(self._fetch, stores[0]))
            for store in stores[1:]:
                fetched = fetching.result()
                fetching = background(partial(self._fetch, store))
                yield fetched
            yield fetching.result()

    def level(self) -> Level:
        levels = [store.level() for store in self._stores]
        steps = sum(level.steps for level in levels)
        quotas = [level.quota for level in levels if level.quota]
        if not quotas:
            return Level(steps)
        owed = sum(quota.owed // self._round_size for quota in quotas) * self._round_size
        # The next chunk may go to the fullest shard, whose part of a round is not counted as owed.
        room = min(quota.most - quota.owed for quota in quotas)
        return Level(steps, Quota(owed, owed + room))

    def _choose(self, most: int) -> list[Store]:
        """In proportion to their steps, among those whose limiters allow another round."""
        levels = [store.level() for store in self._stores] if most else []
        steps = np.array([level.steps for level in levels])
        owed = np.array([level.quota.owed if level.quota else np.inf for level in levels])
        chosen: list[Store] = []
        while len(chosen) < most and (weights := steps * (owed >= self._round_size)).any():
            index = self._random.choice(len(levels), p=weights / weights.sum())
            owed[index] -= self._round_size
            chosen.append(self._stores[index])
        return chosen

    def _draw(self, store: Store) -> Round:
        """Stretch by stretch, so that each is still in the cache when it is used."""
        sizes = np.diff([0, *self._cuts, self._round_size]).tolist()
        stretches = (store.sample(size, prioritised=False) for size in sizes)
        return Round(store.sample(self._settings.model_batch_size, prioritised=True), stretches)

    def _fetch(self, store: Store) -> Round:
        settings = self._settings
        model = store.sample(settings.model_batch_size, prioritised=True)
        critics = store.sample(self._round_size, prioritised=False)
        return Round(model, np.split(critics, self._cuts))
