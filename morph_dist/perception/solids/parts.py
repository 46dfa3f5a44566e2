"""A thing that has proved itself at rest and is now pushed about, as the level above sees it."""

from dataclasses import asdict, dataclass

import numpy as np

from morph_dist.core.journal import Trace
from morph_dist.core.motion import carry, upright
from morph_dist.core.protocols import State
from morph_dist.perception.grouping import GREEN, RED, SAME_LOOK
from morph_dist.perception.solids.alignment import align, surface
from morph_dist.perception.solids.crops import View
from morph_dist.perception.solids.inquiry import Sighting
from morph_dist.perception.solids.shapes import Shape

FIRST_TURNS_RAD = (0.0, -0.3, 0.3)
STEPS = 10
MOST_FRAMES = 48
MARK_WEIGHT = 3
"""Of points that stand out in colour. On a round thing they alone show a turn."""


@dataclass(eq=False)
class Part:
    """A jerk cannot be foreseen, so its pose is sought afresh in every frame."""

    sighting: Sighting
    """What it was at rest."""
    frame: np.ndarray
    """Of its first anchor."""
    grain_m: float
    clouds: list[np.ndarray]
    """What each frame showed of it, carried back to where it rested."""
    centre_m: np.ndarray
    """Of what the last one showed."""
    pose: np.ndarray
    seen_at: int = -1

    @staticmethod
    def at_rest(sighting: Sighting, shape: Shape) -> "Part":
        clouds = [anchor.points for anchor in shape.anchors]
        where = shape.anchors[0].frame, shape.surface.grain_m
        return Part(sighting, *where, clouds, clouds[-1][:, :3].mean(0), np.eye(4))

    @property
    def is_followed(self) -> bool:
        return len(self.clouds) < MOST_FRAMES

    def stance(self, pose: np.ndarray) -> tuple[complex, complex]:
        """Where on the support that pose puts it, and how it turns it."""
        x_m, y_m, _ = carry(pose, self.frame[:3, 3])
        return complex(x_m, y_m), complex(*pose[:2, 0])

    def follow(self, view: View) -> None:
        """The view is in the support frame."""
        model, points = surface(np.concatenate(self.clouds), self.grain_m), view.points.copy()
        centre_m = points[:, :3].mean(0)
        to_origin, back = upright(0, -self.centre_m * (1, 1, 0)), centre_m * (1, 1, 0)
        starts = (upright(turn, back) @ to_origin @ self.pose for turn in FIRST_TURNS_RAD)
        colours = points[:, [RED, GREEN]]
        is_mark = np.linalg.norm(colours - np.median(colours, 0), axis=1) > SAME_LOOK
        weighted = np.concatenate([points, *[points[is_mark]] * (MARK_WEIGHT - 1)])
        fits = (align(model, weighted, start, STEPS) for start in starts)
        self.pose = min(fits, key=lambda fit: fit.cost).pose
        self.centre_m, self.seen_at = centre_m, view.moment
        points[:, :3] = carry(np.linalg.inv(self.pose), points[:, :3])
        self.clouds.append(points)

    def state(self) -> State:
        return asdict(self)

    @staticmethod
    def restored(state: State) -> "Part":
        stored = state["sighting"]
        sighting = Sighting(stored["identity"], Trace(**stored["trace"]), stored["position"])
        fields: State = state | {"sighting": sighting}
        return Part(**fields)
