"""The scored experience on which a candidate encoder is trained, and on which it is tried."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from morph_dist.perception.solids.crops import View

Failure = Literal["retrieval", "prediction"]
_RUN = 8
_RUNS = 3


def is_held_out(identity: int) -> bool:
    """A third is kept for review, for good. They come in runs, as things that are alike do."""
    return identity // _RUN % _RUNS == _RUNS - 1


@dataclass(frozen=True)
class Anchors:
    """Those of some identities, one identity after another. Each is `[anchor]`."""

    identity: np.ndarray
    image: np.ndarray
    pose: np.ndarray
    carried: np.ndarray
    """The key that memory has, in the promoted encoder's basis."""
    version: np.ndarray
    """Of the encoder that made it."""
    is_recent: np.ndarray

    def __len__(self) -> int:
        return len(self.identity)

    def __getitem__(self, anchors: np.ndarray) -> "Anchors":
        return Anchors(*(array[anchors] for array in vars(self).values()))

    @property
    def starts(self) -> np.ndarray:
        """Where each identity's anchors begin."""
        return np.flatnonzero(np.diff(self.identity, prepend=-1))

    def pairs(self, identities: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`[2, identity]`: two different anchors of each of the identities at these places."""
        starts = self.starts
        counts = np.diff(starts, append=len(self))[identities]
        first = random.integers(counts)
        return starts[identities] + [first, (first + random.integers(1, counts)) % counts]

    def encounters(self, most: int) -> list[list[View]]:
        """The views of the first identities."""
        runs = np.split(np.arange(len(self)), self.starts)[1 : 1 + most]
        return [[self._view(at) for at in run.tolist()] for run in runs]

    def _view(self, anchor: int) -> View:
        return View(self.image[anchor].astype(np.float32), self.pose[anchor].copy())


@dataclass(frozen=True)
class Study:
    """What the learner may see."""

    failure: Failure
    anchors: Anchors
    hit_share: np.ndarray
    """`[identity]`, as `hit_shares` has it."""
    rival: np.ndarray
    """For each identity, the place among them of the one that retrieval most confuses it with."""


@dataclass(frozen=True)
class Dossier:
    study: Study
    trial: Anchors
    """Of held-out identities, for the reviewer alone."""
    failure_rate: float


def hit_shares(own: np.ndarray, rival: np.ndarray) -> float:
    """The share of pairs of an identity's views in which one retrieves the other ahead of all
    other identities.

    `own` `[view, view]` has their similarities, and `rival` each view's best to another identity.
    """
    others = ~np.eye(len(own), dtype=bool)
    return float((own > rival[:, None])[others].mean()) if others.any() else 1.0
