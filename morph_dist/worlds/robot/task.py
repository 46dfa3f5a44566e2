"""How a user describes a robot's task."""

import math
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from morph_dist.core.blame import STEP_S
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.spec import Split
from morph_dist.worlds.robot.scene import Scene, World

Function = Callable[[Scene], ArrayLike]
"""From all the worlds at once to a value for each."""
Reset = Callable[[World, np.random.Generator], None]


@dataclass(frozen=True)
class Rate:
    """A reading in [0, 1] that earns `weight` for each second. A cost has a negative weight."""

    function: Function
    weight: float = 1.0


@dataclass(frozen=True)
class Event:
    """A reading in [0, 1] that earns `weight` at each decision, however long that takes."""

    function: Function
    weight: float = 1.0


@dataclass(frozen=True)
class Signal:
    """A further input for the policy, such as its goal: `[world]` or `[world, channel]`."""

    function: Function
    unit: str = ""


@dataclass(frozen=True)
class Eyes:
    """One or two of the model's cameras. Perception looks for `target` by its colour."""

    cameras: str | Sequence[str]
    target: str
    """A body or a geom. Each episode opens with a picture of it alone."""
    hands: str | Sequence[str] = ()
    """Up to two sites from which the target's place is given, or else the robot's base."""
    pixels: int = 32
    floor_m: float = 0.01
    """What lies below this height is floor."""


@dataclass(frozen=True)
class RobotTask:
    """What a factory returns, for `morph train my_file.py:factory`."""

    mjcf: str | os.PathLike | mujoco.MjSpec | mujoco.MjModel
    """A file, the text of one, or a model that is already in memory."""
    utility: Mapping[str, Rate | Event]
    _: KW_ONLY
    reset: Reset | None = None
    """Sets up one world, with all its chance drawn from the generator."""
    held_out_reset: Reset | None = None
    """Takes its place for `--split held-out`."""
    terminal: Function | None = None
    success: Function | None = None
    """Asked at an episode's last decision."""
    signals: Mapping[str, Signal] = field(default_factory=dict)
    sensors: str | Sequence[str] | None = None
    """The model's sensors that the policy reads. By default, those that a robot could carry."""
    eyes: Eyes | None = None
    keyframe: str | None = None
    """Where episodes start from, before `reset`."""
    decision_s: float | None = None
    """By default, the multiple of the model's timestep that is nearest to 0.05."""
    episode_s: float = 10.0
    discount_tau_s: float = 2.0
    filter_gain: float = 1.0
    """The share of the way to the request that the command moves in one decision."""

    def __post_init__(self) -> None:
        _check_named("utility", self.utility, (Rate, Event), '{"near": Rate(near, 10)}')
        _check_named("signals", self.signals, (Signal,), '{"goal": Signal(goal, "m")}')
        if not self.utility:
            raise MorphError("utility is empty. Give at least one Rate or Event.")
        for name, channel in self.utility.items():
            _check_number(f"The weight of {name}", channel.weight, -1e6, 1e6)
        for name in ("reset", "held_out_reset", "terminal", "success"):
            if getattr(self, name) is not None:
                _check_function(name, getattr(self, name))
        if self.decision_s is not None:
            _check_number("decision_s", self.decision_s, 1e-5, 100)
        _check_number("episode_s", self.episode_s, 1e-4, 1e5)
        _check_number("discount_tau_s", self.discount_tau_s, 1e-4, 1e5)
        _check_number("filter_gain", self.filter_gain, 0.01, 1)
        if self.eyes is not None:
            if not isinstance(self.eyes, Eyes):
                raise MorphError(f'eyes is {self.eyes!r}. Give Eyes("camera", target="body").')
            _check_number("The eyes' pixels", self.eyes.pixels, 4, 256)
            _check_number("The eyes' floor_m", self.eyes.floor_m, -1e4, 1e4)

    def make_worlds(
        self,
        count: int,
        split: Split = "train",
        simulator: str = "mujoco",
        *,
        name: str = "The robot's task",
        step_s: float = STEP_S,
    ) -> Worlds:
        from morph_dist.worlds.robot.worlds import RobotWorlds

        return RobotWorlds(self, count, split, simulator, name, step_s)


def listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_named(what: str, given: Any, kinds: tuple[type, ...], example: str) -> None:
    if not isinstance(given, Mapping):
        raise MorphError(f"{what} is a {type(given).__name__}. Give a dict, as in {example}.")
    for name, part in given.items():
        if not (isinstance(name, str) and name and isinstance(part, kinds)):
            raise MorphError(f"{what} has {name!r}: {part!r}. Write it as in {example}.")
        _check_function(f"{what}[{name!r}]", getattr(part, "function", None))


def _check_function(what: str, given: Any) -> None:
    if not callable(given):
        raise MorphError(
            f"{what} has {given!r} in place of a function. Name one, and do not call it."
        )


def _check_number(what: str, value: Any, low: float, high: float) -> None:
    if not (
        isinstance(value, numbers.Real) and math.isfinite(value) and low <= float(value) <= high
    ):
        raise MorphError(f"{what} is {value!r}. Give a number from {low:g} to {high:g}.")
