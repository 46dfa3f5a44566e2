"""Escrow one level up: two things are one composite if that foretells their motion better.

What is observed here is the poses that the level below has measured. They lie on a level support,
so a place is a complex number and a turn is a unit one.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from morph_dist.core.journal import JointKind
from morph_dist.core.protocols import State
from morph_dist.perception.belief import Belief, Ticket

PLACE_NOISE_M = 0.002
TURN_NOISE = 0.06
SWAY_NOISE_M = 0.007
"""Across the line between two parts, where an error in a turn moves the pivot."""
PIVOT_M = 0.03
"""How far from midway a pivot is expected to be."""
LAPSE = 0.05
"""The chance that a measured pose is wild, and so says nothing."""
NEW_PLACES_M = 0.004
CEILING = 7.0
CONFIRMED = 5.0
RECENT_TICKETS = 3
RECENT_NATS = 2.5
"""A joint must still be earning. Parts that have come apart may merely say nothing against it."""
KINDS: tuple[JointKind, ...] = ("rigid", "hinge")


class Stance(NamedTuple):
    """Two parts at one moment."""

    moment: int
    places: np.ndarray
    turns: np.ndarray

    @property
    def viewpoint(self) -> np.ndarray:
        """Parts that have not moved hold nothing new, wherever the eye is."""
        return self.places.view(float)


@dataclass(frozen=True)
class Finding:
    kind: JointKind
    pivots: np.ndarray
    """One point that both parts share, from each one's place and in its own axes."""
    log_odds: float


class Coupling:
    """What joins two parts, if anything does. UNKNOWN is that each moves by itself."""

    def __init__(self, stances: list[Stance]) -> None:
        """These propose it, and so can never confirm it."""
        self._stances = stances
        self._earned: list[np.ndarray] = []
        self._belief: Belief[JointKind, Stance] = Belief(len(KINDS), NEW_PLACES_M, 0.0, CEILING)
        for stance in stances:
            self._belief.propose(KINDS, stance)

    def commit(self, moment: int) -> None:
        """The joint says where one part will be, given the other, and the parts say it alone.

        The joint must beat whichever part is easier to foresee, so nothing is earned by things
        that stand still or move steadily, however well they keep in step.
        """
        past = list(self._stances)
        pivots, covariance = _pivots(past)

        def log_ratios(stance: Stance) -> np.ndarray:
            (arms,), (gap,) = _changes([past[-1], stance])
            unsure = (arms @ covariance @ arms.conj()).real
            line = stance.places[0] - stance.places[1]
            miss = (gap - arms @ pivots) * abs(line) / line
            hinge = _log_density(miss.real, 2 * PLACE_NOISE_M**2 + unsure)
            hinge += _log_density(miss.imag, SWAY_NOISE_M**2 + unsure)
            hinge -= _alone(np.array([each.places for each in [*past, stance]]), PLACE_NOISE_M)
            yaws = np.unwrap(np.angle([each.turns for each in [*past, stance]]), axis=0)
            locked = _log_density(np.diff(yaws[-1] - yaws[-2])[0], 2 * TURN_NOISE**2)
            earned = np.array([hinge + locked - _alone(yaws, TURN_NOISE), hinge])
            return np.logaddexp(math.log(1 - LAPSE) + earned, math.log(LAPSE))

        self._belief.commit(Ticket(moment, log_ratios))

    def settle(self, stance: Stance | None) -> None:
        """None if a part was not seen. The stance is learned from only after it is scored."""
        if stance is None:
            self._belief.void()
            return
        if (earned := self._belief.settle(stance)).any():
            self._earned.append(earned)
        self._stances.append(stance)

    def conclude(self) -> Finding | None:
        log_odds = self._belief.log_odds
        is_recent = np.sum(self._earned[-RECENT_TICKETS:], 0) >= RECENT_NATS
        if not (holds := (log_odds >= CONFIRMED) & is_recent).any():
            return None
        swings = np.diff(np.unwrap([np.angle(s.turns[1] / s.turns[0]) for s in self._stances]))
        at = int(not holds[0] or (holds[1] and np.abs(swings).mean() > 2 * TURN_NOISE))
        return Finding(KINDS[at], _pivots(self._stances)[0], float(log_odds[at]))

    def state(self) -> State:
        stances = [list(each) for each in self._stances]
        return {"stances": stances, "earned": list(self._earned), "belief": self._belief.state()}

    @staticmethod
    def restored(state: State) -> "Coupling":
        coupling = Coupling([Stance(*each) for each in state["stances"]])
        coupling._earned = list(state["earned"])
        coupling._belief.restore(KINDS, state["belief"])
        return coupling


def _changes(stances: list[Stance]) -> tuple[np.ndarray, np.ndarray]:
    """A joint has place_0 + turn_0 p_0 = place_1 + turn_1 p_1, or gap = arms p.

    Measured poses drift, so it is asked only of the changes from one stance to the next.
    """
    arms = np.array([each.turns for each in stances]) * (-1, 1)
    gaps = np.array([each.places[0] - each.places[1] for each in stances])
    return np.diff(arms, axis=0), np.diff(gaps)


def _pivots(stances: list[Stance]) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of p. Both ends meet at rest, and are expected midway."""
    arms, gaps = _changes(stances)
    half = (stances[0].places[1] - stances[0].places[0]) / 2
    midway, together = np.array([half, -half]), np.ones(2)
    slopes = arms @ together / SWAY_NOISE_M
    variance = 1 / (np.vdot(slopes, slopes).real + PIVOT_M**-2)
    shift = variance * np.vdot(slopes, gaps - arms @ midway) / SWAY_NOISE_M
    return midway + shift, variance * np.outer(together, together)


def _alone(path: np.ndarray, noise: float) -> float:
    """The best that either part does on the last step of `[time, part]`, by staying or going on.

    Its spread is fitted with that step included, which favours the parts.
    """
    axes = [path.real, path.imag] if np.iscomplexobj(path) else [path]
    best = -math.inf
    for order in (1, 2):
        misses = np.diff(axes, order, axis=1)
        variances = np.maximum(np.square(misses[:, -3:]).mean((0, 1)), noise**2)
        best = max(best, _log_density(misses[:, -1], variances).sum(0).max())
    return best


def _log_density(miss: Any, variance: Any) -> Any:
    return -(miss**2) / (2 * variance) - np.log(math.tau * variance) / 2
