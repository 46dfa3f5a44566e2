"""The inputs and outputs of an exported policy, and what each of their values means."""

import itertools
from dataclasses import dataclass
from typing import NamedTuple

from morph_dist.core.interface import Field
from morph_dist.core.spec import Sense, TaskSpec

OWN_UNIT = "the environment's own"
NO_UNIT = "none"
_MEANINGS = {
    "values": "as the environment gives it, not normalised",
    "choice": "whole numbers, as the environment gives them",
    "image": "the image, as the environment gives it",
}


class Channel(NamedTuple):
    name: str
    unit: str
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Port:
    name: str
    dtype: str
    shape: tuple[int, ...]
    """After the batch."""
    meaning: str
    channels: tuple[Channel, ...]
    """One for each value, in order, or one for them all."""
    path: tuple[str | int, ...] = ()
    """The keys that lead to it in an observation."""

    @property
    def unit(self) -> str:
        """Each run of channels that share a unit is named by its places."""
        runs, start = [], 0
        for unit, members in itertools.groupby(channel.unit for channel in self.channels):
            count = len(list(members))
            runs.append((f"{start}-{start + count - 1}" if count > 1 else f"{start}", unit))
            start += count
        return runs[0][1] if len(runs) == 1 else "; ".join(map(": ".join, runs))


def observation_ports(spec: TaskSpec) -> list[Port]:
    if spec.interface:
        reception = [_sensed(sense, False) for sense in spec.senses if sense.is_reception]
        return [_observed(field) for field in spec.interface.fields] + reception
    seen = len(spec.senses) - 1 if spec.has_eyes else None
    return [_sensed(sense, at == seen) for at, sense in enumerate(spec.senses)]


def action_ports(spec: TaskSpec) -> list[Port]:
    if spec.interface:
        field, meaning = spec.interface.action, "for the environment's step, filtered and scaled"
        return [Port("action", field.dtype, field.shape, meaning, _channels(field, OWN_UNIT))]
    names = [each.name for each in spec.actuators] or map(str, range(spec.action_size))
    shares = tuple(Channel(name, "half ranges from the middle", -1, 1) for name in names)
    ports = [Port("action", "float32", (spec.action_size,), "the filtered command", shares)]
    if spec.actuators:
        channels = tuple(Channel(a.name, a.unit, a.low, a.high) for a in spec.actuators)
        meaning = "the same command, as each actuator's control"
        ports.append(Port("control", "float32", (len(channels),), meaning, channels))
    return ports


def state_ports(size: int) -> tuple[Port, Port]:
    channels = (Channel("all", NO_UNIT),)
    return (
        Port("state", "float32", (size,), "zeros to start an episode, then next_state", channels),
        Port("next_state", "float32", (size,), "the next call's state", channels),
    )


def _observed(field: Field) -> Port:
    name = f"observation.{field.name}" if field.path else "observation"
    is_bytes = field.kind == "image" and field.dtype == "uint8"
    dtype = "int64" if field.kind == "choice" else "uint8" if is_bytes else "float32"
    unit = {"values": OWN_UNIT, "choice": NO_UNIT, "image": "pixel value"}[field.kind]
    return Port(name, dtype, field.shape, _MEANINGS[field.kind], _channels(field, unit), field.path)


def _sensed(sense: Sense, is_seen: bool) -> Port:
    names = sense.channels or map(str, range(sense.size))
    channels = tuple(map(Channel, names, sense.units or ["not declared"] * sense.size))
    meaning = "from MORPH's tracker, which is not in this file" if is_seen else "as sensed"
    if sense.is_reception:
        meaning = "each flawed sense's status and age. Where one is missing, repeat its last value"
    name = f"observation.{sense.name}"
    return Port(name, "float32", (sense.size,), meaning, channels, (sense.name,))


def _channels(field: Field, unit: str) -> tuple[Channel, ...]:
    names = ["all"] if field.kind == "image" else map(str, range(len(field.low)))
    return tuple(map(Channel, names, itertools.repeat(unit), field.low, field.high))
