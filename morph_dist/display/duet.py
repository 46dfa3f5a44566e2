"""Two releases' episodes, side by side in one video."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from morph_dist.control.agent import Agent, Decision
from morph_dist.core.protocols import Outcome, Worlds
from morph_dist.display.film import video
from morph_dist.display.futures import BACKGROUND

CAPTION_PIXELS = 32


class Side:
    """Listens to `play`, so that its pictures are of the very episode that was counted."""

    def __init__(self, title: str, worlds: Worlds, episode: int, size: int, stride: int) -> None:
        self._title = title
        self._worlds = worlds
        self._waves_left, self._world = divmod(episode, worlds.count)
        self._size = size
        self._stride = stride
        self._has_begun = False
        self._return = 0.0
        self.frames: list[bytes] = []
        """Compressed, since they wait for the other side."""

    def __call__(
        self, number: int, agent: Agent, decision: Decision, outcome: Outcome, acted: np.ndarray
    ) -> None:
        self._waves_left -= number == 0 and self._has_begun
        self._has_begun = True
        world = self._world
        if self._waves_left or not acted[world]:
            return
        self._return += outcome.utility[world].sum()
        ending = ", cut off" if outcome.cut_off[world] else ""
        ending = ", ended" if outcome.terminal[world] else ending
        ending = ", success" if outcome.success[world] else ending
        if ending or number % self._stride == 0:
            self._draw(f"return {self._return:,.1f} after {number + 1:,} decisions{ending}")

    def frame(self, number: int) -> np.ndarray:
        """The last one stays, once the episode is over."""
        shape = (self._size + CAPTION_PIXELS, self._size, 3)
        if not self.frames:
            return np.zeros(shape, np.uint8)
        data = zlib.decompress(self.frames[min(number, len(self.frames) - 1)])
        return np.frombuffer(data, np.uint8).reshape(shape)

    def _draw(self, progress: str) -> None:
        image = Image.new("RGB", (self._size, self._size + CAPTION_PIXELS), BACKGROUND)
        scene = Image.fromarray(self._worlds.picture(self._world, self._size))
        image.paste(scene, (0, CAPTION_PIXELS))
        ImageDraw.Draw(image).text((4, 2), f"{self._title}\n{progress}", "white")
        self.frames.append(zlib.compress(image.tobytes(), 1))


def write(sides: Sequence[Side], path: Path, frame_s: float) -> None:
    with video(path, frame_s) as keep:
        for number in range(max(1, *(len(side.frames) for side in sides))):
            keep(np.hstack([side.frame(number) for side in sides]))
