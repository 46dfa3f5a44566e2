"""Pictures of an episode: the scene, the eyes, the tracks and the imagined futures."""

import contextlib
import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import imageio.v2 as imageio
import numpy as np
from PIL import Image, ImageDraw

from morph_dist.control.agent import Agent
from morph_dist.control.episodes import Episodes
from morph_dist.control.released import Player
from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Reading, Sight, Worlds
from morph_dist.core.spec import TaskSpec
from morph_dist.display.futures import Charts
from morph_dist.perception.perceiver import Perceiver
from morph_dist.perception.tracking import EXTENT, HIDDEN_S, NUMBER, UNCERTAIN

MOST_FRAMES_PER_S = 40
PREVIEW_PIXELS = 160
PREVIEW_FRAMES_PER_S = 10
PREVIEW_FRAMES = 100


class Gif(NamedTuple):
    data: bytes
    width: int
    height: int


def record(
    worlds: Worlds, player: Player, seed: int, path: Path, size: int, charts: Charts | None
) -> Episodes:
    """Write an episode to a video that runs in real time."""
    stride = stride_of(worlds.spec, MOST_FRAMES_PER_S)
    with video(path, stride * worlds.spec.decision_s) as keep:
        frames = range(0, worlds.spec.max_decisions, stride)
        return _film(worlds, player, seed, size, frames, keep, charts)


@contextlib.contextmanager
def video(path: Path, frame_s: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Gives the function that takes each frame. The file is whole or absent."""
    is_gif = path.suffix.lower() == ".gif"
    timing: dict = {"duration": 1000 * frame_s, "loop": 0} if is_gif else {"fps": 1 / frame_s}
    with files.whole(path) as draft, imageio.get_writer(draft, **timing) as writer:
        yield writer.append_data


def preview(worlds: Worlds, player: Player, seed: int) -> Gif | None:
    """A small film of an episode's start, or None where the task cannot be filmed."""
    stride = stride_of(worlds.spec, PREVIEW_FRAMES_PER_S)
    frames: list[np.ndarray] = []
    wanted = range(0, stride * PREVIEW_FRAMES, stride)
    try:
        _film(worlds, player, seed, PREVIEW_PIXELS, wanted, frames.append)
    except MorphError:
        return None
    first, *rest = (Image.fromarray(frame) for frame in frames)
    data = io.BytesIO()
    frame_ms = 1000 * stride * worlds.spec.decision_s
    first.save(data, "GIF", save_all=True, append_images=rest, duration=frame_ms, loop=0)
    return Gif(data.getvalue(), *first.size)


def stride_of(spec: TaskSpec, frames_per_s: float) -> int:
    return max(1, round(1 / (frames_per_s * spec.decision_s)))


def _film(
    worlds: Worlds,
    player: Player,
    seed: int,
    size: int,
    decisions: range,
    keep: Callable[[np.ndarray], None],
    charts: Charts | None = None,
) -> Episodes:
    panels: list[np.ndarray] = []

    def watch(decision: int, agent: Agent, reading: Reading) -> None:
        if decision in decisions:
            panels[:] = [worlds.picture(0, size)]
            if reading.sight is not None:
                eyes = range(reading.sight.rgb.shape[1])[::-1]
                side = size // len(eyes)
                panels.append(
                    np.vstack([_eye(reading.sight, e, agent.perceiver, side) for e in eyes])
                )

    def listen(decision: int, agent: Agent, *_: object) -> None:
        if decision in decisions:
            plan = agent.pilot.plan if agent.pilot else None
            beside = [charts.draw(decision, plan, size)] if charts else []
            keep(np.hstack(panels + beside))

    return player.play(worlds, np.array([seed]), watch, listen)


def _eye(sight: Sight, eye: int, perceiver: Perceiver, size: int) -> np.ndarray:
    """Rings mark tracks: the target green, others white, uncertain yellow and hidden grey."""
    image = Image.fromarray(sight.rgb[0, eye]).resize((size, size), Image.Resampling.NEAREST)
    draw = ImageDraw.Draw(image)
    for slot, track in enumerate(perceiver.tracks[0]):
        right, up, back = (track[:3] - sight.eye_position[0, eye]) @ sight.eye_rotation[0, eye]
        if not track[NUMBER] or back > -0.01:
            continue
        pixels_per_m = size / (2 * sight.tan_half_fov * -back)
        centre = (size / 2 + right * pixels_per_m, size / 2 - up * pixels_per_m)
        is_target = slot == perceiver.targets[0]
        colour = "lime" if is_target else "white"
        colour = "yellow" if track[UNCERTAIN] else "grey" if track[HIDDEN_S] else colour
        radius = min(size, size / 32 + track[EXTENT] * pixels_per_m)
        draw.circle(centre, radius, outline=colour, width=1 + is_target)
        draw.text((centre[0] + radius + 2, centre[1] - 6), f"{track[NUMBER]:.0f}", colour)
    draw.text((3, 1), ("right eye", "left eye")[eye] if sight.rgb.shape[1] > 1 else "eye", "white")
    return np.asarray(image)
