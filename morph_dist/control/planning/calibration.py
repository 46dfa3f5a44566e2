"""How far a release's imagined futures can be trusted. The reviewer measures it."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass

import numpy as np

from morph_dist.control.networks import CALIBRATION, Networks
from morph_dist.control.planning.factors import Layout
from morph_dist.control.planning.imagination import Futures
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights

HORIZONS = {"short": 3, "long": 60}
CONTACT_CLASSES = ("free", "changing", "held")
SPEED_RANGES = 3
LEAST_WINDOWS = 40
"""With fewer, a condition's 95th percentile is little more than its largest error."""


@dataclass(frozen=True)
class Table:
    """For one horizon. Each is `[contact class][speed range]`."""

    fastest: list[list[float]]
    """Where each range of speed ends."""
    bounds: list[list[float]]
    """The 95th percentile of the absolute error of the discounted utility sum."""
    windows: list[list[int]]

    def bound(self, contact: np.ndarray, speed: np.ndarray) -> np.ndarray:
        """Infinite outside the calibrated conditions."""
        bounds = np.where(np.array(self.windows) >= LEAST_WINDOWS, self.bounds, np.inf)
        bounds = np.pad(bounds, ((0, 0), (0, 1)), constant_values=np.inf)
        return bounds[contact, speed_range(np.array(self.fastest)[contact], speed)]


@dataclass(frozen=True)
class ValueCheck:
    """The critics against the real utility of later windows."""

    windows: int
    explained: float
    """The share of that utility's variance."""
    bound: float
    """The 95th percentile of the error, plus the most that could follow a window."""

    @property
    def passed(self) -> bool:
        return self.windows >= LEAST_WINDOWS and self.explained > 0


@dataclass(frozen=True)
class Alarm:
    """The persistent innovation that is usual for one factor."""

    centre: list[float]
    whitening: list[list[float]]
    level: float
    """The distance that raises its flag."""

    def distance(self, innovation: np.ndarray) -> np.ndarray:
        """Mahalanobis's, of `[row, channel]`."""
        return np.linalg.norm((innovation - self.centre) @ np.array(self.whitening), axis=1)


@dataclass(frozen=True)
class Calibration:
    subject: str
    """The `fingerprint` of what was measured."""
    resting_touches: float
    """How many touch sensors are in contact when the body only stands."""
    tables: dict[str, Table]
    """By the horizon's name."""
    value: ValueCheck
    alarms: dict[str, Alarm]
    """By the factor's name."""

    @classmethod
    def of(cls, release: Weights) -> "Calibration":
        if CALIBRATION not in release:
            raise MorphError(
                "These weights have no calibration, which the planner needs. Only the reviewer "
                "makes one, so use a release, or turn the planner off."
            )
        record = json.loads(release[CALIBRATION].tobytes())
        return cls(
            subject=record["subject"],
            resting_touches=record["resting_touches"],
            tables={name: Table(**table) for name, table in record["tables"].items()},
            value=ValueCheck(**record["value"]),
            alarms={name: Alarm(**alarm) for name, alarm in record["alarms"].items()},
        )

    def stored(self) -> Weights:
        """JSON text in an array, so that it goes wherever the weights that it describes go."""
        text = json.dumps(dataclasses.asdict(self))
        return {CALIBRATION: np.frombuffer(text.encode(), np.uint8)}

    def bound(self, horizon: str, futures: Futures) -> np.ndarray:
        return self.tables[horizon].bound(*conditions(futures, self.resting_touches))

    def flags(self, innovation: np.ndarray, layout: Layout) -> dict[str, np.ndarray]:
        """For each factor, the rows whose persistent innovation is beyond the usual."""
        return {
            name: alarm.distance(innovation[:, layout.factors[name]]) > alarm.level
            for name, alarm in self.alarms.items()
        }


def conditions(futures: Futures, resting_touches: float) -> tuple[np.ndarray, np.ndarray]:
    """Each future's contact class and top speed.

    The class says whether it touches more than a standing body does never, at times or always.
    """
    is_touching = futures.touches > resting_touches
    return is_touching.any(-1).astype(int) + is_touching.all(-1), futures.speed.max(-1)


def speed_range(fastest: np.ndarray, speed: np.ndarray) -> np.ndarray:
    """SPEED_RANGES for a speed beyond them all, or one that is not a number."""
    return (~(speed[..., None] <= fastest)).sum(-1)


def fingerprint(networks: Networks) -> str:
    """Of all that an imagined utility sum depends on: weights, utility, discount and filter."""
    spec = networks.spec
    terms = spec.utility, spec.decision_s, spec.discount_tau_s, spec.filter_gain, spec.rate_limit
    digest = hashlib.sha256(repr(terms).encode())
    for array in networks.weights().values():
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]
