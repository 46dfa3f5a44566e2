"""The tracker on Warp's device, with a thread for each world, so that pixels stay there."""

from typing import Any

import numpy as np
import warp as wp

from morph_dist.core.device import DeviceArray, download, ported, upload
from morph_dist.perception.grouping import Cloud, segment
from morph_dist.perception.tracking import MAX_TRACKS, TRACK_COLUMNS, Pairing, follow

_segment = ported(segment)
_follow = ported(follow)


@wp.struct
class _Cloud:
    points: wp.array2d[float]
    labels: wp.array[int]
    point_at: wp.array3d[int]
    groups: wp.array2d[float]
    parents: wp.array[int]
    spare: wp.array[int]


@wp.struct
class _Pairing:
    expected: wp.array2d[float]
    costs: wp.array2d[float]
    slots: wp.array[int]


@wp.kernel(enable_backward=False)
def _track(
    rgb: wp.array4d[wp.uint8],
    depth_m: wp.array4d[float],
    own_depth_m: wp.array4d[float],
    tan_half_fov: float,
    floor_m: float,
    duration_s: float,
    eye_position: wp.array3d[float],
    eye_rotation: wp.array4d[float],
    cues: wp.array2d[float],
    tracks: wp.array3d[float],
    births: wp.array[int],
    targets: wp.array[int],
    points: wp.array3d[float],
    labels: wp.array2d[int],
    point_at: wp.array4d[int],
    groups: wp.array3d[float],
    parents: wp.array2d[int],
    spare: wp.array2d[int],
    expected: wp.array3d[float],
    costs: wp.array3d[float],
    slots: wp.array2d[int],
    owners: wp.array4d[wp.int8],
) -> None:
    world = wp.tid()
    eyes = depth_m.shape[1]
    cloud = _Cloud(  # type: ignore[call-arg]
        points[world], labels[world], point_at[world], groups[world], parents[world], spare[world]
    )
    count = _segment(
        rgb[world * eyes : (world + 1) * eyes],
        depth_m[world],
        own_depth_m[world],
        eye_position[world],
        eye_rotation[world],
        tan_half_fov,
        floor_m,
        cues[world],
        cloud,
    )
    pairing = _Pairing(expected[world], costs[world], slots[world])  # type: ignore[call-arg]
    births[world] = _follow(
        cloud,
        count,
        pairing,
        duration_s,
        tracks[world],
        births[world],
        targets[world],
        owners[world],
    )


class DeviceTracker:
    def __init__(self, shape: tuple[int, ...]) -> None:
        """For pictures `[world, eye, row, column]`."""
        worlds, eyes = shape[:2]
        shapes = (eyes, 3), (eyes, 3, 3), (3,), (MAX_TRACKS, TRACK_COLUMNS)
        self._sent = [wp.empty((worlds, *each), float) for each in shapes]
        self._sent += [wp.empty(worlds, int), wp.empty(worlds, int)]
        self._room = [
            wp.empty((worlds, *each.shape), float if each.dtype == float else int)
            for each in (*Cloud.empty(shape[1:]), *Pairing.empty())
        ]
        self._owners = DeviceArray(wp.empty(shape, wp.int8), shape)

    def track(
        self,
        sight: Any,
        cues: np.ndarray,
        duration_s: float,
        tracks: np.ndarray,
        births: np.ndarray,
        targets: np.ndarray,
    ) -> Any:
        """As `track_on_host`, for a sight whose pictures are `DeviceArray`s."""
        given = sight.eye_position, sight.eye_rotation, cues, tracks, births, targets
        for array, values in zip(self._sent, given, strict=True):
            upload(array, values)
        depths = [each.array.reshape(each.shape) for each in (sight.depth_m, sight.own_depth_m)]
        frame = [sight.rgb.array, *depths, sight.tan_half_fov, sight.floor_m, duration_s]
        wp.launch(_track, len(tracks), [*frame, *self._sent, *self._room, self._owners.array])
        tracks[:], births[:] = download(self._sent[3]), download(self._sent[4])
        return self._owners
