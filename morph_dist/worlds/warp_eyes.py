"""The ray caster on Warp's device, with a thread for each row of each picture."""

from typing import Any

import numpy as np
import warp as wp

from morph_dist.core.device import DeviceArray, ported
from morph_dist.worlds import raycast
from morph_dist.worlds.looks import Looks
from morph_dist.worlds.raycast import Images
from morph_dist.worlds.simulation import View

_draw_rows = ported(raycast.draw_rows)


@wp.struct
class _Meshes:
    trees: wp.array2d[int]
    boxes: wp.array2d[float]
    triangles: wp.array2d[float]


@wp.struct
class _Geoms:
    kind: wp.array[int]
    size: wp.array3d[float]
    position: wp.array3d[float]
    rotation: wp.array3d[float]
    colour: wp.array3d[float]
    meshes: _Meshes


@wp.kernel(enable_backward=False)
def _render(
    geoms: _Geoms,
    order: wp.array[int],
    own_count: int,
    cameras: wp.array[int],
    camera_position: wp.array3d[float],
    camera_rotation: wp.array3d[float],
    tan_half_fov: float,
    rgb: wp.array4d[wp.uint8],
    depth: wp.array3d[float],
    own_depth: wp.array3d[float],
) -> None:
    world, eye, row = wp.tid()
    picture = world * cameras.shape[0] + eye
    _draw_rows(
        geoms,
        world,
        order,
        own_count,
        camera_position[world, cameras[eye]],
        camera_rotation[world, cameras[eye]],
        tan_half_fov,
        row,
        row + 1,
        rgb[picture],
        depth[picture],
        own_depth[picture],
    )


class WarpEyes:
    def __init__(self, looks: Looks, view: View, count: int) -> None:
        self._view = view
        self._geoms: Any = _Geoms()
        self._geoms.kind = wp.array(looks.kinds, int)
        meshes: Any = _Meshes()
        meshes.trees, meshes.boxes, meshes.triangles = map(wp.array, looks.meshes)
        self._geoms.meshes = meshes
        self._order = wp.array(np.concatenate([view.own, view.others]), int)
        self._cameras = wp.array(view.cameras, int)
        self._shape = shape = (count, len(view.cameras), view.pixels, view.pixels)
        merged = (count * len(view.cameras), *shape[2:])
        self._images: list[Any] = [
            DeviceArray(wp.empty((*merged, 3), wp.uint8), (*shape, 3)),
            DeviceArray(wp.empty(merged, float), shape),
            DeviceArray(wp.empty(merged, float), shape),
        ]

    def look(self, fields: list[wp.array], cameras: list[wp.array]) -> Images:
        """From the geoms' sizes, places, rotations and colours, and the cameras' poses."""
        geoms, view = self._geoms, self._view
        geoms.size, geoms.position, geoms.rotation, geoms.colour = fields
        inputs = [geoms, self._order, len(view.own), self._cameras, *cameras, view.tan_half_fov]
        wp.launch(_render, self._shape[:3], inputs, [image.array for image in self._images])
        return Images(*self._images)
