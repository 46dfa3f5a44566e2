"""From what a user passes to `act`, one observation or a batch, to a reading."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morph_dist.control.reception import Receiver
from morph_dist.core.errors import MorphError
from morph_dist.core.interface import Field, Misfit, numbers
from morph_dist.core.protocols import Errand, Reading
from morph_dist.core.records import SenseStatus
from morph_dist.core.sights import reading_of
from morph_dist.core.spec import TaskSpec
from morph_dist.perception.reckoning import HANDS


def read(spec: TaskSpec, observation: Any, errand: Errand | None) -> tuple[Reading, bool]:
    """Also gives whether it was a batch."""
    try:
        fields = spec.interface.fields if spec.interface else _own_fields(spec, observation)
        parts = [field.within(observation) for field in fields]
        counts = {_count(part, field.shape) for part, field in zip(parts, fields, strict=True)}
        is_batch = len(counts) == 1 and counts != {0}
        columns = parts if is_batch else [[part] for part in parts]
        if spec.interface:
            return spec.interface.read_columns(columns), is_batch
        arrays = {
            field.name if field.path else "body": numbers(column, field.shape, field.name)
            for field, column in zip(fields, columns, strict=True)
        }
    except Misfit as misfit:
        raise MorphError(
            f"World {misfit.index} gave {misfit}. Pass act the observation as the environment "
            "gives it, or a batch of them along a first axis."
        ) from None
    if spec.has_errands and len(getattr(errand, "names", ())) != len(arrays["body"]):
        raise MorphError(
            "In this task things are asked for by name, and the agent turns a fovea to them. "
            "Call act(observation, env.unwrapped.errand)."
        )
    return reading_of(arrays, errand if spec.has_errands else None), is_batch


def packets_of(
    receiver: Receiver, fresh: np.ndarray, status: Mapping[str, Any], age_s: Mapping[str, Any]
) -> np.ndarray:
    """Each value is one for all worlds, or one for each."""
    streams, codes = list(receiver.streams), SenseStatus.__members__
    for name in {*status, *age_s} - {*streams}:
        raise MorphError(f"There is no sense {name!r}. Give one of {', '.join(streams)}.")
    ages_s = np.tile(receiver.latency_s, (len(fresh), 1))
    try:
        for name, given in age_s.items():
            ages_s[:, streams.index(name)] = given
        if not (np.isfinite(ages_s) & (ages_s >= 0)).all():
            raise ValueError("an age is negative or not finite")
        packets = receiver.punctual(fresh, ages_s)
        for name, given in status.items():
            words = np.char.upper(np.atleast_1d(given)).tolist()
            packets["status"][:, streams.index(name)] = [codes[word] for word in words]
    except (KeyError, TypeError, ValueError) as error:
        raise MorphError(
            f"status or age_s cannot be read: {error}. Give seconds, and one of "
            f"{', '.join(codes).lower()}, once or for each of the {len(fresh)} worlds."
        ) from None
    return packets


def _own_fields(spec: TaskSpec, observation: Any) -> list[Field]:
    """Of a built-in task or a robot. The tracker checks no bounds, so all sizes must agree."""
    size = sum(sense.size for sense in spec.senses if not sense.is_reception)
    if not spec.has_eyes:
        return [_field((), (size,))]
    eyes, pixels = _last_sizes(observation, "rgb")[:2]
    shapes = {
        "body": (size - spec.senses[-1].size,),
        "rgb": (eyes, pixels, pixels, 3),
        "depth_m": (eyes, pixels, pixels),
        "own_depth_m": (eyes, pixels, pixels),
        "optics": (2,),
        "eye_position": (eyes, 3),
        "eye_rotation": (eyes, 3, 3),
        "hand_position": (HANDS, 3),
        "hand_rotation": (HANDS, 3, 3),
        "cue_rgb": (*_last_sizes(observation, "cue_rgb"), 3),
        "cue_depth_m": _last_sizes(observation, "cue_rgb"),
    }
    return [_field((name,), shape) for name, shape in shapes.items()]


def _field(path: tuple[str, ...], shape: tuple[int, ...]) -> Field:
    return Field(path, shape, "float32", "values", (), ())


def _last_sizes(observation: Any, name: str) -> tuple[int, ...]:
    sizes = _shape(_field((name,), ()).within(observation))[-4:-1]
    if len(sizes) < 3 or not all(sizes):
        raise Misfit(0, f"a {name} that is not [image, row, column, 3]")
    return sizes


def _count(part: Any, shape: tuple[int, ...]) -> int:
    """How many worlds it is a batch of, or 0."""
    return len(part) if len(_shape(part)) == len(shape) + 1 else 0


def _shape(part: Any) -> tuple[int, ...]:
    try:
        return np.shape(part)
    except ValueError:  # It is ragged, which reading it will say.
        return ()
