"""What a task declares about itself: senses, actuators and the utility contract."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from morph_dist.core.interface import Interface

Split = Literal["train", "held-out"]
SPLITS: tuple[Split, ...] = ("train", "held-out")
RECEPTION = "reception"
SIGHT_LATENCY_S = 0.01


@dataclass(frozen=True)
class Sense:
    """A run of neighbouring observation channels. The world model weighs all senses equally."""

    name: str
    size: int
    touch: bool = False
    """The channels are exactly zero without contact, and log(1 + newtons) with it."""
    relations: int = 0
    """How many leading channels critics and policies also read through the temporal basis."""
    latency_s: float = 0.0
    """How old a reading is when the agent receives it."""
    channels: tuple[str, ...] = ()
    """A name for each channel, or none."""
    units: tuple[str, ...] = ()

    @property
    def is_reception(self) -> bool:
        """Whether it gives the status and age of the senses that may fail."""
        return self.name == RECEPTION and any(name.endswith(".age") for name in self.channels)


@dataclass(frozen=True)
class Actuator:
    """A command of -1 asks for `low`, and one of 1 for `high`."""

    name: str
    low: float
    high: float
    unit: str


@dataclass(frozen=True)
class UtilityChannel:
    """One wellness channel. Readings are clipped to [0, 1] unless the channel is unbounded."""

    name: str
    weight: float
    kind: Literal["rate", "event"]
    bounded: bool = True


@dataclass(frozen=True)
class TaskSpec:
    """Everything that networks, records and a resumed run must agree on."""

    body: str
    """A digest of the body and its senses."""
    senses: tuple[Sense, ...]
    action_size: int
    decision_s: float
    max_decisions: int
    discount_tau_s: float
    utility: tuple[UtilityChannel, ...]
    filter_gain: float = 1.0
    """The share of the way to the request that the command moves in one decision."""
    rate_limit: float = 2.0
    """The most a command may change in one decision. Commands span [-1, 1]."""
    has_eyes: bool = False
    has_free_eye: bool = False
    """Commands steer the eye, as `motion.steer` says, so perception may ask for a look."""
    has_errands: bool = False
    """Things are asked for by name, so identity memory picks the target."""
    has_success: bool = False
    actuators: tuple[Actuator, ...] = ()
    interface: Interface | None = None
    """A Gymnasium task's own observations and actions."""

    @property
    def observation_size(self) -> int:
        return sum(sense.size for sense in self.senses)

    @property
    def touch_mask(self) -> np.ndarray:
        """Which observation channels are touch."""
        return np.concatenate([np.full(sense.size, sense.touch) for sense in self.senses])

    @property
    def relation_channels(self) -> np.ndarray:
        """Indices of the channels that senses declare as relations."""
        masks = [np.arange(sense.size) < sense.relations for sense in self.senses]
        return np.flatnonzero(np.concatenate(masks))

    @property
    def utility_bound(self) -> float:
        """The most utility that one decision can earn."""
        if not all(channel.bounded for channel in self.utility):
            return math.inf
        earned = self.interval_utility(np.ones((1, len(self.utility))), np.array([self.decision_s]))
        return float(earned.clip(min=0).sum())

    def interval_utility(self, readings: np.ndarray, duration_s: np.ndarray) -> np.ndarray:
        """Utility `[world, channel]`: weight times reading, and for rates times the duration."""
        bounded = np.array([channel.bounded for channel in self.utility])
        is_rate = np.array([channel.kind == "rate" for channel in self.utility])
        weights = np.array([channel.weight for channel in self.utility])
        levels = np.where(bounded, readings.clip(0, 1), readings)
        return weights * levels * np.where(is_rate, duration_s[:, None], 1.0)

    def discount(self, duration_s: np.ndarray) -> np.ndarray:
        return np.exp(-duration_s / self.discount_tau_s)
