"""From Gymnasium's spaces to a task's spec, or to the reason why there is none."""

import hashlib
import math
from collections.abc import Iterator

import numpy as np
from gymnasium import Space, spaces

from morph_dist.core.errors import MorphError
from morph_dist.core.interface import LEAST_SIDE, RUNAWAY, Field, Interface
from morph_dist.core.spec import Sense, TaskSpec, UtilityChannel

DEFAULT_DECISIONS = 1000
DEFAULT_DECISION_S = 0.05
DISCOUNT_S = 0.75
DISCOUNT_DECISIONS = 50, 100
"""The discount's time constant lies between these. Without a declared duration it is the longer."""
MAX_CHANNELS = 4096
MAX_RELATIONS = 16
"""A wider observation reaches critics and policies without its basis, which is five times it."""
MAX_PLANES = 28
"""Each colour of each frame becomes 144 channels."""

Path = tuple[str | int, ...]


def describe(
    name: str, observations: Space, actions: Space, decision_s: object, max_decisions: int | None
) -> TaskSpec:
    """The spec has one sense for all the values. Perception adds those of the images."""
    action = _action(name, actions)
    interface = Interface(tuple(_fields(name, observations, ())), action)
    size = sum(field.size for field in interface.fields if field.kind != "image")
    if not (size or interface.images):
        raise MorphError(f"{name} has no observations. Give it some.")
    if size > MAX_CHANNELS:
        raise MorphError(
            f"{name} has {size} observation channels. Reduce them to {MAX_CHANNELS} or fewer."
        )
    planes = sum(field.size // math.prod(field.sides) for field in interface.images)
    if planes > MAX_PLANES:
        raise MorphError(
            f"{name} has {planes} planes in its images, counting each colour of each frame. "
            f"Reduce them to {MAX_PLANES} or fewer: the agent remembers recent frames itself."
        )
    is_duration = isinstance(decision_s, int | float | np.floating) and 0 < decision_s < np.inf
    seconds = float(decision_s) if is_duration else DEFAULT_DECISION_S  # type: ignore[arg-type]
    least, most = DISCOUNT_DECISIONS
    horizon = min(max(DISCOUNT_S / seconds, least), most) if is_duration else most
    sense = Sense("observation", size, relations=size if size <= MAX_RELATIONS else 0)
    return TaskSpec(
        body=hashlib.sha256(repr((interface, seconds)).encode()).hexdigest()[:8],
        senses=(sense,) if size else (),
        action_size=action.size,
        decision_s=seconds,
        max_decisions=int(max_decisions or DEFAULT_DECISIONS),
        discount_tau_s=horizon * seconds,
        utility=(UtilityChannel("reward", 1.0, "event", bounded=False),),
        interface=interface,
    )


def _action(name: str, space: Space) -> Field:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        fault, remedy = "nested", "Join them into one Box with a gymnasium.ActionWrapper."
    elif not (isinstance(space, spaces.Box) and space.dtype.kind == "f"):
        fault, remedy = "discrete", "It learns continuous control only."
    elif not (np.abs([space.low, space.high], dtype=float) < RUNAWAY).all():
        fault, remedy = "unbounded", "Give action_space the limits that the actuators have."
    elif not space.low.size:
        fault, remedy = "empty", "Give it something to control."
    else:
        return Field((), space.shape, space.dtype.name, "values", *_bounds(space.low, space.high))
    raise MorphError(
        f"{name} has {fault} actions, {space}, and MORPH needs a bounded Box of floats. {remedy}"
    )


def _fields(name: str, space: Space, path: Path) -> Iterator[Field]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, part in parts:
            yield from _fields(name, part, (*path, key))
        return
    shape, dtype = tuple(map(int, space.shape or ())), np.dtype(space.dtype).name
    if isinstance(space, spaces.Box):
        extremes = (
            space.low.astype(float).min(initial=np.inf),
            space.high.astype(float).max(initial=-np.inf),
        )
        image = Field(path, shape, dtype, "image", *_bounds(*extremes))
        if _is_image(image):
            yield image
        else:
            yield Field(path, shape, dtype, "values", *_bounds(space.low, space.high))
    elif isinstance(space, spaces.MultiBinary):
        yield Field(path, shape, dtype, "values", *_bounds(np.zeros(shape), np.ones(shape)))
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        last = space.start + (space.n if isinstance(space, spaces.Discrete) else space.nvec) - 1
        yield Field(path, shape, dtype, "choice", *_bounds(space.start, last))
    else:
        where = f" at {'.'.join(map(str, path))}" if path else ""
        raise MorphError(
            f"{name} has observations {space}{where}, and MORPH needs numbers of a fixed shape. "
            "Leave them out with gymnasium.wrappers.FilterObservation, or turn them into a Box."
        )


def _is_image(field: Field) -> bool:
    """Two long sides, and either a picture's range or too many values to be anything else."""
    is_light = field.low == (0,) and field.high in ((1,), (255,))
    has_sides = len(field.sides) == 2 and min(field.sides) >= LEAST_SIDE
    return has_sides and (is_light or field.size > MAX_CHANNELS)


def _bounds(*ends: np.ndarray | np.number) -> list[tuple[float | None, ...]]:
    flat = [np.ravel(end).astype(float) for end in ends]
    return [tuple(np.where(np.isfinite(end), end, np.array(None)).tolist()) for end in flat]
