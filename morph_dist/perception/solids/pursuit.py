"""One thing under attention: where it is, how it moves, and which tracks are parts of it."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from morph_dist.core.motion import carry, exp, log
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.alignment import Fit, align, surface
from morph_dist.perception.solids.crops import OWN, Eye, View
from morph_dist.perception.solids.inquiry import SLIP, Inquiry

LEAST_PIXELS = 8
MOST_ANCHORS = 16
STEPS = 12
BETTER = 0.7
"""A motion is believed if it leaves at most this share of the cost of the simpler account."""
LEAST_OVERLAP = 0.5
REACH_M = 0.25
SHARED_LOOKS = 2

Cloud = tuple[np.ndarray, np.ndarray]
"""Points in the support frame, and their slots."""


class Pursuit:
    """The thing's frame is the support frame as it was when the thing was first seen."""

    def __init__(
        self, slot: int, eye: Eye, cloud: Cloud, moment: int, inquire: Callable[[View], Inquiry]
    ) -> None:
        self.slots = [slot]
        self.seen_at = moment
        self._pose = np.eye(4)
        self._twist = np.zeros(6)
        """For each decision, in the support frame."""
        self._looked_at = moment
        self._cloud = cloud
        self._pitch = eye.pitch
        self._shared_looks: Counter[int] = Counter()
        self.aim: np.ndarray | None = None
        """The frame of the open ticket, in the support frame."""
        self.inquiry = inquire(self._view(eye, self._own(cloud), moment))

    @property
    def is_moving(self) -> bool:
        return bool(self._twist.any())

    def frame_from(self, place: np.ndarray, moment: int) -> np.ndarray:
        """The crop that an eye at `place` should have of the thing then, in the thing's frame."""
        pose = self._expected(moment)
        points = carry(pose, self.inquiry.shape.points[::4, :3])
        return np.linalg.solve(pose, crops.face(points, place, self._pitch))

    def commit(self, place: np.ndarray, centre: np.ndarray, moment: int) -> None:
        """Open a ticket if the eye's next `place` will show a new view of what is at `centre`."""
        if len(self.inquiry.shape.anchors) >= MOST_ANCHORS:
            return
        pose = self._expected(moment + 1)
        way = (place - centre) @ pose[:3, :3]
        if self.inquiry.is_new(way / np.linalg.norm(way)):
            frame = self.frame_from(place, moment + 1)
            self.inquiry.commit(frame, moment)
            self.aim = pose @ frame

    def look(self, eye: Eye, cloud: Cloud, moment: int) -> float | None:
        """Score the open ticket, and only then learn. Gives what the thing's own anchors earned."""
        aim, self.aim = self.aim, None
        expected = self._expected(moment)
        self._take_tracks_on_surface(cloud, expected)
        points = self._own(cloud)
        if aim is None or len(points) < LEAST_PIXELS:
            self.inquiry.void()
            return None
        outcome = View(crops.cut(eye, aim, self.slots), np.linalg.solve(expected, aim), moment)
        earned = self.inquiry.settle(outcome)
        fit = self._locate(points, expected, has_slipped=earned < SLIP)
        if fit.pose is not expected:
            motion = fit.pose @ np.linalg.inv(self._pose)
            twist = log(motion) / (moment - self._looked_at)
            self._twist = (self._twist + twist) / 2 if self.is_moving else twist
            self._take_tracks_that_move_alike(cloud, motion)
        self._pose, self._looked_at, self._cloud = fit.pose, moment, cloud
        if earned >= SLIP or fit.explained >= LEAST_OVERLAP:
            self.inquiry.study(self._view(eye, self._own(cloud), moment), earned)
        if (leader := self.inquiry.leader()) and leader.partner not in (OWN, *self.slots):
            self.slots.append(leader.partner)
        return earned

    def _expected(self, moment: int) -> np.ndarray:
        return exp(self._twist * (moment - self._looked_at)) @ self._pose

    def _own(self, cloud: Cloud) -> np.ndarray:
        return cloud[0][(cloud[1][:, None] == self.slots).any(1)]

    def _view(self, eye: Eye, points: np.ndarray, moment: int) -> View:
        frame = crops.face(points[:, :3].copy(), eye.pose[:3, 3].copy(), eye.pitch)
        return View(crops.cut(eye, frame, self.slots), np.linalg.solve(self._pose, frame), moment)

    def _locate(self, points: np.ndarray, expected: np.ndarray, has_slipped: bool) -> Fit:
        """Rest is preferred to motion, and motion on the level to tilting."""
        model = self.inquiry.shape.surface
        best = align(model, points, expected, 0)._replace(pose=expected)
        moved = align(model, points, expected, STEPS)
        if moved.explained >= LEAST_OVERLAP and (self.is_moving or moved.cost < BETTER * best.cost):
            best = moved
        if has_slipped:
            start = expected.copy()
            start[:3, 3] += points[:, :3].mean(0)
            start[:3, 3] -= carry(expected, self.inquiry.shape.anchors[-1].frame[:3, 3])
            for may_tilt in (False, True):
                moved = align(model, points, start, STEPS, may_tilt)
                best = moved if moved.cost < BETTER * best.cost else best
        return best

    def _neighbours(self, cloud: Cloud) -> dict[int, np.ndarray]:
        centre = carry(self._pose, self.inquiry.shape.anchors[-1].frame[:3, 3])
        others = set(np.unique(cloud[1]).tolist()) - set(self.slots)
        found = {slot: cloud[0][cloud[1] == slot] for slot in sorted(others)}
        return {s: p for s, p in found.items() if np.linalg.norm(p[0, :3] - centre) < REACH_M}

    def _take_tracks_on_surface(self, cloud: Cloud, pose: np.ndarray) -> None:
        """A track that lies where the thing was expected is the thing, or a part of it."""
        for slot, points in self._neighbours(cloud).items():
            if align(self.inquiry.shape.surface, points, pose, 0).explained >= LEAST_OVERLAP / 2:
                self.slots.append(slot)

    def _take_tracks_that_move_alike(self, cloud: Cloud, motion: np.ndarray) -> None:
        for slot, points in self._neighbours(cloud).items():
            before = self._cloud[0][self._cloud[1] == slot]
            if min(len(before), len(points)) < LEAST_PIXELS:
                continue
            carried, still = (align(surface(before), points, m, 0) for m in (motion, np.eye(4)))
            is_shared = carried.explained >= LEAST_OVERLAP and carried.cost < BETTER * still.cost
            self._shared_looks[slot] = (self._shared_looks[slot] + 1) * is_shared
            if self._shared_looks[slot] >= SHARED_LOOKS:
                self.slots.append(slot)
