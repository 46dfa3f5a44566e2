"""Seeds. An episode's top bits name its purpose, so two purposes never share an episode."""

from enum import IntEnum

import numpy as np

_PURPOSE_SHIFT = 60
_SHORT_SHIFT = 29


class Purpose(IntEnum):
    TRAIN = 0
    REVIEW = 1
    EVAL = 2


class Stream(IntEnum):
    ACTOR = 0
    REPLAY = 1
    LEARNER = 2


def generator(seed: int, stream: Stream, index: int = 0) -> np.random.Generator:
    """A role's own source of chance."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(stream, index)))


def episode_seed(purpose: Purpose, *path: int) -> int:
    """The seed at `path`, such as (run seed, actor, world, episode)."""
    mixed = np.random.SeedSequence(path[0], spawn_key=path[1:]).generate_state(1, np.uint64)
    return purpose << _PURPOSE_SHIFT | int(mixed[0]) >> (64 - _PURPOSE_SHIFT)


def episode_seeds(purpose: Purpose, seed: int, count: int) -> np.ndarray:
    return np.array([episode_seed(purpose, seed, index) for index in range(count)])


def seed_like(seed: int, random: np.random.Generator) -> int:
    """Another seed of the same purpose."""
    return seed >> _PURPOSE_SHIFT << _PURPOSE_SHIFT | int(random.integers(1 << _PURPOSE_SHIFT))


def short_seed(seed: int) -> int:
    """The 31 bits that any environment's generator takes. The top two still name the purpose."""
    return seed >> _PURPOSE_SHIFT << _SHORT_SHIFT | seed % (1 << _SHORT_SHIFT)


def purpose_of(seeds: np.ndarray) -> np.ndarray:
    return seeds >> _PURPOSE_SHIFT
