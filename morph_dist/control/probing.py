"""Finds a hidden quantity by acting: each probe is chosen, forecast, made and then scored."""

import math
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import entr, softmax

from morph_dist.perception.belief import Belief, Ticket

Strategy = Literal["value", "entropy", "random"]
BINS = 48


class Response(NamedTuple):
    moment: int
    value: float

    @property
    def viewpoint(self) -> np.ndarray:
        """Each probe has noise of its own, so one that is repeated still tells something."""
        return np.array([self.moment])


class Prober:
    """Hypothesis `h` says that the quantity is `asked[h]`, and that probe `p` will read about
    `means[p, h]`, with deviation `spreads[p, h]`. They start equally likely.
    """

    def __init__(self, asked: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> None:
        self._asked, self._means, self._spreads = asked, means, spreads
        low, high = (means - 3 * spreads).min(1), (means + 3 * spreads).max(1)
        readings = np.linspace(low, high, BINS, axis=1)[..., None]
        self._bin = (high - low) / BINS
        widths = np.maximum(spreads, self._bin[:, None] / 2)[:, None]
        self._chances = softmax(-(((readings - means[:, None]) / widths) ** 2) / 2, 1)
        """Of each bin of the reading, `[probe, bin, hypothesis]`."""
        self.restart()

    @property
    def weights(self) -> np.ndarray:
        return softmax(self._belief.log_odds)

    def restart(self) -> None:
        """For another object."""
        count, self._moment = len(self._asked), 0
        self._belief: Belief[int, Response] = Belief(count, 0, 0.0, math.inf)
        self._belief.propose(range(count), Response(0, math.nan))

    def estimate(self, tolerance: float) -> tuple[float, float]:
        """The mean, and the chance that the quantity is within `tolerance` of it."""
        mean = float(self.weights @ self._asked)
        return mean, float(self.weights @ (np.abs(self._asked - mean) <= tolerance))

    def choose(self, strategy: Strategy, random: np.random.Generator) -> int:
        """value: the most that the answer's squared error is expected to fall.

        entropy: the reading that is hardest to foresee, whatever it would tell.
        """
        if strategy == "random":
            return int(random.integers(len(self._means)))
        weights = self.weights
        chances = self._chances @ weights
        if strategy == "entropy":
            return int((entr(chances).sum(1) + np.log(self._bin)).argmax())
        shifts = self._chances @ (weights * (self._asked - weights @ self._asked))
        return int((shifts**2 / (chances + 1e-30)).sum(1).argmax())

    def commit(self, probe: int) -> None:
        means, spreads = self._means[probe], self._spreads[probe]

        def log_ratios(response: Response) -> np.ndarray:
            return -(((response.value - means) / spreads) ** 2) / 2 - np.log(spreads)

        self._belief.commit(Ticket(self._moment, log_ratios))

    def settle(self, reading: float) -> None:
        self._belief.settle(Response(self._moment + 1, reading))
        self._moment += 1
