"""Where on a known picture the sensor is, as a population of poses under escrow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from morph_dist.perception.belief import Belief, Ticket
from morph_dist.perception.glimpses.canvas import SIDE, pixels

REFUTED = -10.0
"""In nats, against UNKNOWN."""


class Glimpse(NamedTuple):
    moment: int
    patch: np.ndarray
    viewpoint: np.ndarray
    """How far the sensor has moved since its first glimpse."""


class Poses:
    """A hypothesis is the pixel at which the sensor began. With `most` 1 it is a single estimate.

    UNKNOWN takes each pixel for any grey. When none is left, the newest glimpse proposes others.
    """

    def __init__(self, picture: np.ndarray, spread: float, most: int, first: np.ndarray) -> None:
        self._picture, self._spread = picture.ravel(), spread
        self._belief: Belief[int, Glimpse] = Belief(most, 0.5, 0.0, math.inf)
        self._last = Glimpse(0, first, np.zeros(2, np.int64))
        self._move = np.zeros(2, np.int64)
        self._propose()

    def chances(self) -> np.ndarray:
        """Of each start, `[row, column]`. What they leave is UNKNOWN's."""
        log_odds, chances = self._belief.log_odds, np.zeros(SIDE**2)
        total = np.logaddexp.reduce(log_odds, initial=0)
        chances[list(self._belief.hypotheses)] = np.exp(log_odds - total)
        return chances.reshape(SIDE, SIDE)

    def commit(self, move: np.ndarray) -> None:
        self._move = move
        forecast = self._forecast(self._belief.hypotheses, self._last.viewpoint + move)
        self._belief.commit(Ticket(self._last.moment, lambda seen: self._fits(forecast, seen)))

    def settle(self, patch: np.ndarray) -> None:
        self._last = Glimpse(self._last.moment + 1, patch, self._last.viewpoint + self._move)
        self._belief.settle(self._last)
        log_odds = self._belief.log_odds
        self._belief.keep(log_odds > log_odds.max(initial=0) + 2 * REFUTED)
        if not self._belief.hypotheses:
            self._propose()

    def _propose(self) -> None:
        starts = range(SIDE**2)
        fits = self._fits(self._forecast(starts, self._last.viewpoint), self._last)
        best = np.argsort(-fits, kind="stable")
        self._belief.propose(best[fits[best] > REFUTED].tolist(), self._last)

    def _forecast(self, starts: Sequence[int], moved: np.ndarray) -> np.ndarray:
        places = np.stack(np.divmod(np.array(starts, np.int64), SIDE), 1) + moved
        return self._picture[pixels(torch.from_numpy(places)).numpy()]

    def _fits(self, forecast: np.ndarray, seen: Glimpse) -> np.ndarray:
        misses = (seen.patch - forecast) / self._spread
        return (-(misses**2) / 2 - math.log(self._spread * math.sqrt(math.tau))).sum(1)
