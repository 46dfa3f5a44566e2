"""`lift`: take the ball that a cue image shows."""

import numpy as np

from morph_dist.core.protocols import Cue
from morph_dist.core.spec import Split
from morph_dist.worlds.humanoid import EYE_PIXELS
from morph_dist.worlds.lift_scene import draw_scene
from morph_dist.worlds.raycast import look_at, render
from morph_dist.worlds.stand import StandWorlds, humanoid_xml

CUE_OFFSET_M = np.array([-0.12, 0.0, 0.05])


class LiftWorlds(StandWorlds):
    def __init__(self, count: int, split: Split, simulator: str = "mujoco") -> None:
        super().__init__(humanoid_xml(), count, split, simulator)
        shape = (count, EYE_PIXELS, EYE_PIXELS)
        self._cue = Cue(np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32))

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        super().reset(ids, seeds)
        self._photograph_cues(ids)

    def _set_scene(self, world: int, seed: int) -> None:
        scene = draw_scene(seed, self._split)
        balls = [self._ball, self.model.geom("distractor").id]
        self._set_stand(world, scene.top_m)
        centre = scene.top_m + np.array([0, 0, scene.radius_m])
        self.batch.qpos[world, self._ball_qpos : self._ball_qpos + 3] = centre
        self.batch.mocap_pos[world, 1] = scene.distractor_m
        self._size_m[world, balls, 0] = scene.radius_m
        self.batch.colour[world, balls] = scene.colour, scene.distractor_colour

    def _wanted(self) -> Cue:
        return self._cue

    def _arrays(self) -> dict[str, np.ndarray]:
        return super()._arrays() | {"cue_rgb": self._cue.rgb, "cue_depth_m": self._cue.depth_m}

    def _photograph_cues(self, ids: np.ndarray) -> None:
        """The ball alone, from a fixed place beside it, so that the cue tells nothing of where."""
        geoms = self.batch.geoms(ids)
        eye = geoms.position[:, [self._ball]] + CUE_OFFSET_M
        rotation = np.tile(look_at(CUE_OFFSET_M, np.zeros(3)), (len(ids), 1, 1, 1))
        ball = np.array([self._ball])
        tan_half_fov = self._body.view.tan_half_fov
        images = render(geoms, ball[:0], ball, eye, rotation, tan_half_fov, EYE_PIXELS)
        self._cue.rgb[ids] = images.rgb[:, 0]
        self._cue.depth_m[ids] = images.depth_m[:, 0]
