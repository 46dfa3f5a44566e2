"""From an environment's own observations to readings, and from commands to its actions.

A run stores this with its spec, so a policy can be used where the environment cannot be made.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from morph_dist.core.protocols import Reading

RUNAWAY = 1e15
"""Beyond this, squares overflow the normaliser's floats."""
LEAST_SIDE = 16
"""An image's shorter axes are colours or frames."""

Column = np.ndarray | Sequence[Any]
"""One field in several worlds, as the environment gave it."""


class Misfit(ValueError):
    """What one of several worlds gave is not what its task declared."""

    def __init__(self, index: int, complaint: str) -> None:
        super().__init__(complaint)
        self.index = index


@dataclass(frozen=True)
class Field:
    """One array of an observation, or the action."""

    path: tuple[str | int, ...]
    """The keys and places that lead to it through dicts and tuples."""
    shape: tuple[int, ...]
    dtype: str
    kind: Literal["values", "choice", "image"]
    """Each value of a choice is a whole number within its bounds, and is read as one-hot."""
    low: tuple[float | None, ...]
    """One for each value, or for an image one in all. None is unbounded."""
    high: tuple[float | None, ...]

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path)) or "observation"

    @cached_property
    def size(self) -> int:
        """How many channels it has in the vector, or for an image how many values."""
        if self.kind == "choice":
            return int((self.bounds[1] - self.bounds[0] + 1).sum())
        return math.prod(self.shape)

    @cached_property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.array(self.low, float), np.array(self.high, float)
        return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)

    @property
    def is_channel_last(self) -> bool:
        return len(self.shape) > 2 and self.shape[-1] < LEAST_SIDE

    @property
    def sides(self) -> tuple[int, ...]:
        """An image's rows and columns."""
        return self.shape[-3:-1] if self.is_channel_last else self.shape[-2:]

    def within(self, observation: Any, index: int = 0) -> Any:
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError, ValueError):
            raise Misfit(index, f"an observation without {self.name}") from None
        return observation

    def read(self, column: Column) -> np.ndarray:
        """`[world, channel]`, or for an image `[world, *shape]`."""
        values = numbers(column, self.shape, self._title)
        if self.kind == "image":
            return values
        values = values.reshape(len(values), -1)
        return self._one_hot(values) if self.kind == "choice" else values

    @property
    def _title(self) -> str:
        return f"observation {self.name}" if self.path else self.name

    def _one_hot(self, values: np.ndarray) -> np.ndarray:
        low, high = self.bounds
        if (strays := ((values < low) | (values > high) | (values % 1 != 0)).any(1)).any():
            index = int(strays.argmax())
            raise Misfit(index, f"{self._title} {values[index]}, which is not among its choices")
        starts = np.cumsum(high - low + 1) - (high - low + 1)
        hot = np.zeros((len(values), self.size), np.float32)
        np.put_along_axis(hot, (starts + values - low).astype(int), 1, 1)
        return hot


@dataclass(frozen=True)
class Interface:
    fields: tuple[Field, ...]
    """The vector is those that are not images, in this order."""
    action: Field

    @property
    def images(self) -> tuple[Field, ...]:
        return tuple(field for field in self.fields if field.kind == "image")

    @cached_property
    def action_scale(self) -> tuple[np.ndarray, np.ndarray]:
        """The centre and the half range: an action is `centre + half_range * command`."""
        low, high = self.action.bounds
        return (high + low) / 2, (high - low) / 2

    def read(self, observations: Sequence[Any]) -> Reading:
        """From one observation for each world. May raise `Misfit`."""
        return self.read_columns(self.columns(observations))

    def columns(self, observations: Sequence[Any]) -> list[Column]:
        return [
            [field.within(each, index) for index, each in enumerate(observations)]
            if field.path
            else observations
            for field in self.fields
        ]

    def read_columns(self, columns: Sequence[Column]) -> Reading:
        parts: list[np.ndarray] = [np.zeros((len(columns[0]), 0))]
        pictures: list[np.ndarray] = []
        for field, column in zip(self.fields, columns, strict=True):
            (pictures if field.kind == "image" else parts).append(field.read(column))
        return Reading(np.concatenate(parts, 1, dtype=np.float32), pictures=tuple(pictures))

    def actions(self, command: np.ndarray) -> np.ndarray:
        """From `[world, channel]` in [-1, 1] to `[world, *shape]`."""
        centre, half_range = self.action_scale
        values = (centre + half_range * command).clip(*self.action.bounds)
        return values.astype(self.action.dtype).reshape(len(command), *self.action.shape)


def numbers(column: Column, shape: tuple[int, ...], title: str) -> np.ndarray:
    """`[world, *shape]`, if each world has given finite numbers of that shape."""
    try:
        values = np.asarray(column)
    except (ValueError, TypeError):
        values = np.empty(0, object)
    if values.shape[1:] != shape or values.dtype.kind not in "biuf":
        values = np.array([_fitted(each, shape, title, at) for at, each in enumerate(column)])
    if values.dtype.kind == "f" and not float(np.abs(values).max(initial=0)) < RUNAWAY:
        index, *place = np.argwhere(~(np.abs(values, dtype=float) < RUNAWAY))[0].tolist()
        value = float(values[(index, *place)])
        where = f" at {place}" if place else ""
        raise Misfit(index, f"{'NaN' if math.isnan(value) else f'{value:g}'} in its {title}{where}")
    return values


def _fitted(given: Any, shape: tuple[int, ...], title: str, index: int) -> np.ndarray:
    try:
        value = np.asarray(given)
    except (ValueError, TypeError):
        value = np.empty(0, object)
    if value.dtype.kind not in "biuf":
        raise Misfit(index, f"a {type(given).__name__} for its {title}, where numbers belong")
    # A lone number is the same with brackets and without.
    if value.shape != shape and not value.size == math.prod(shape) == 1:
        raise Misfit(index, f"its {title} with shape {value.shape}, having declared {shape}")
    return value.reshape(shape)
