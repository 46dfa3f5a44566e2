"""A built-in task's readings as the arrays that its Gymnasium environment observes, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from morph_dist.core.protocols import Cue, Errand, Reading, Sight

_POSES = ("eye_position", "eye_rotation", "hand_position", "hand_rotation")


def arrays_of(reading: Reading, cue: Cue | None) -> dict[str, np.ndarray]:
    """Each `[world, ...]`. A depth is 0 where nothing is hit, as a depth camera gives it."""
    sight, arrays = reading.sight, {"body": reading.vector}
    if sight and cue:
        depths = {"depth_m": sight.depth_m, "own_depth_m": sight.own_depth_m}
        depths["cue_depth_m"] = cue.depth_m
        arrays |= {"rgb": sight.rgb, "cue_rgb": cue.rgb.astype(np.uint8)}
        arrays |= {name: np.nan_to_num(depth, posinf=0) for name, depth in depths.items()}
        arrays |= {name: getattr(sight, name) for name in _POSES}
        arrays["optics"] = np.tile([sight.tan_half_fov, sight.floor_m], (len(reading.vector), 1))
    return arrays


def reading_of(arrays: Mapping[str, Any], errand: Errand | None = None) -> Reading:
    """Where things are asked for by name, the `errand` takes the place of the cue."""
    if "rgb" not in arrays:
        return Reading(np.asarray(arrays["body"], np.float32))
    depth_m, own_depth_m, cue_depth_m = (
        np.where(np.asarray(arrays[name]) > 0, arrays[name], np.inf).astype(np.float32)
        for name in ("depth_m", "own_depth_m", "cue_depth_m")
    )
    tan_half_fov, floor_m = map(float, arrays["optics"][0])
    sight = Sight(
        np.ascontiguousarray(arrays["rgb"], np.uint8),
        depth_m,
        own_depth_m,
        tan_half_fov,
        wanted=errand or Cue(np.asarray(arrays["cue_rgb"])[:, 0], cue_depth_m[:, 0]),
        floor_m=floor_m,
        gaze=None,
        **{name: np.ascontiguousarray(arrays[name], float) for name in _POSES},
    )
    return Reading(np.asarray(arrays["body"], np.float32), sight)
