"""One thing under attention: where it is, how it moves, and which tracks are parts of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from morph_dist.core.motion import carry, exp, log
from morph_dist.core.protocols import State
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.alignment import Fit, align, surface
from morph_dist.perception.solids.crops import LEAST_PIXELS, OWN, Cloud, Eye, View
from morph_dist.perception.solids.inquiry import SLIP, Inquiry
from morph_dist.perception.solids.parts import Part
from morph_dist.perception.tracking import MAX_TRACKS

MOST_ANCHORS = 16
STEPS = 10
TWIST_GAIN = 0.35
STILL_MARGIN = 0.01
"""A thing has stopped if its motion lowers the cost of the fit by less than this."""
LEAST_OVERLAP = 0.5
REACH_M = 0.25
SHARED_LOOKS = 2
UNPROVEN_REST = (2, 3)
"""A thing that is found to move at these counts of anchors was moving when they were placed."""


def _is_better(fit: Fit, simpler: Fit) -> bool:
    """By more than fitting the noise would make it."""
    return fit.cost < 0.7 * simpler.cost - 0.02


def view_of(eye: Eye, cloud: Cloud, slots: list[int], moment: int) -> View | None:
    """The tracks as one thing, in the support frame, unless too little of them shows."""
    places = cloud[0][(cloud[1][:, None] == slots).any(1), :3]
    if len(places) < LEAST_PIXELS:
        return None
    frame = crops.face(places, eye.pose[:3, 3].copy(), eye.pitch)
    view = View(crops.cut(eye, frame, slots), frame, moment)
    return view if len(view.points) >= LEAST_PIXELS else None


@dataclass(eq=False)
class Pursuit:
    """The thing's frame is the support frame as it was when the thing was first seen."""

    slots: list[int]
    inquiry: Inquiry
    cloud: Cloud
    """Of the last look."""
    pitch: float
    looked_at: int
    seen_at: int = 0
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    twist: np.ndarray = field(default_factory=lambda: np.zeros(6))
    """For each decision, in the support frame."""
    shared_looks: np.ndarray = field(default_factory=lambda: np.zeros(MAX_TRACKS, int))
    """For how many looks on end each slot has moved with the thing."""
    aim: np.ndarray | None = None
    """The frame of the open ticket, in the support frame."""
    part: Part | None = None
    """Set if it proved itself while it stood still, and has moved since."""

    def __post_init__(self) -> None:
        self.seen_at = max(self.seen_at, self.looked_at)

    @property
    def is_moving(self) -> bool:
        return bool(self.twist.any())

    def frame_from(self, place: np.ndarray, moment: int) -> np.ndarray:
        """The crop that an eye at `place` should have of the thing then, in the thing's frame."""
        pose = self._expected(moment)
        points = carry(pose, self.inquiry.shape.points[::4, :3])
        return np.linalg.solve(pose, crops.face(points, place, self.pitch))

    def commit(self, place: np.ndarray, centre: np.ndarray, moment: int) -> None:
        """Open a ticket if the eye's next `place` will show a new view of what is at `centre`."""
        if len(self.inquiry) >= MOST_ANCHORS:
            return
        pose = self._expected(moment + 1)
        way = (place - centre) @ pose[:3, :3]
        if not self.inquiry.is_new(way / np.linalg.norm(way)):
            return
        frame = self.frame_from(place, moment + 1)
        if self.inquiry.is_new(crops.direction(frame)):
            self.inquiry.commit(frame, moment, self.is_moving)
            self.aim = pose @ frame

    def look(self, eye: Eye, cloud: Cloud, moment: int) -> float | None:
        """Score the open ticket, and only then learn. Gives what the thing's own anchors earned."""
        aim, self.aim = self.aim, None
        expected = self._expected(moment)
        self._take_tracks_on_surface(cloud, expected)
        view = view_of(eye, cloud, self.slots, moment)
        if aim is None or view is None:
            self.inquiry.void()
            return None
        outcome = View(crops.cut(eye, aim, self.slots), np.linalg.solve(expected, aim), moment)
        was_confirmed, earned = self.inquiry.is_confirmed, self.inquiry.settle(outcome)
        fit = self._locate(view, expected, has_slipped=earned <= SLIP)
        was_still = not self.is_moving
        if fit.pose is self.pose:
            self.twist = np.zeros(6)
        else:
            motion = fit.pose @ np.linalg.inv(self.pose)
            twist = log(motion) / (moment - self.looked_at)
            self.twist = twist if was_still else self.twist + TWIST_GAIN * (twist - self.twist)
            if was_still and was_confirmed and not self.part:
                sighting = self.inquiry.conclude(was_confirmed)
                self.part = Part.at_rest(sighting, self.inquiry.shape) if sighting else None
            # What has proved to be a whole thing joins another only as a part of a composite.
            if not self.part:
                self._take_tracks_that_move_alike(cloud, motion)
        self.pose, self.cloud = fit.pose, cloud
        self.looked_at = self.seen_at = moment
        view = replace(view, frame=np.linalg.solve(fit.pose, view.frame))
        if was_still and self.is_moving and len(self.inquiry) in UNPROVEN_REST:
            self.inquiry = self.inquiry.afresh(view)
        elif earned > SLIP or fit.explained >= LEAST_OVERLAP:
            self.inquiry.study(view, earned)
        if (leader := self.inquiry.leader()) and leader.partner not in (OWN, *self.slots):
            self.slots.append(leader.partner)
        return earned

    def state(self) -> State:
        parts = {"cloud": list(self.cloud), "part": self.part and self.part.state()}
        return vars(self) | parts | {"inquiry": self.inquiry.state()}

    @staticmethod
    def restored(state: State, inquire: Callable[[View], Inquiry]) -> "Pursuit":
        inquiry = inquire(View(**state["inquiry"]["anchors"][0]))
        inquiry.restore(state["inquiry"])
        fields: State = state | {"inquiry": inquiry, "cloud": tuple(state["cloud"])}
        fields["part"] = state["part"] and Part.restored(state["part"])
        return Pursuit(**fields)

    def _expected(self, moment: int) -> np.ndarray:
        return exp(self.twist * (moment - self.looked_at)) @ self.pose

    def _locate(self, view: View, expected: np.ndarray, has_slipped: bool) -> Fit:
        """Rest is preferred to motion, and motion on the level to tilting."""
        model = (self.inquiry.recent() if self.is_moving else self.inquiry.shape).surface
        rest = align(model, view.points, self.pose, 0)._replace(pose=self.pose)
        moved = align(model, view.points, expected, STEPS)
        if moved.explained < LEAST_OVERLAP:
            best = align(model, view.points, expected, 0) if self.is_moving else rest
        elif self.is_moving:
            best = moved if moved.cost < rest.cost - STILL_MARGIN else rest
        else:
            best = moved if _is_better(moved, rest) else rest
        if has_slipped:
            start = expected.copy()
            start[:3, 3] += view.frame[:3, 3] - self._centre(expected)
            for may_tilt in (False, True):
                moved = align(model, view.points, start, STEPS, may_tilt)
                best = moved if _is_better(moved, best) else best
        return best

    def _centre(self, pose: np.ndarray) -> np.ndarray:
        return carry(pose, self.inquiry.shape.anchors[-1].frame[:3, 3])

    def _neighbours(self, cloud: Cloud) -> dict[int, np.ndarray]:
        is_near = np.linalg.norm(cloud[0][:, :3] - self._centre(self.pose), axis=1) < REACH_M
        others = set(np.unique(cloud[1][is_near]).tolist()) - set(self.slots)
        return {slot: cloud[0][cloud[1] == slot] for slot in sorted(others)}

    def _take_tracks_on_surface(self, cloud: Cloud, pose: np.ndarray) -> None:
        """A track that lies where the thing was expected is the thing, or a part of it."""
        for slot, points in self._neighbours(cloud).items():
            if align(self.inquiry.shape.surface, points, pose, 0).explained >= LEAST_OVERLAP / 2:
                self.slots.append(slot)

    def _take_tracks_that_move_alike(self, cloud: Cloud, motion: np.ndarray) -> None:
        for slot, points in self._neighbours(cloud).items():
            before = self.cloud[0][self.cloud[1] == slot]
            if min(len(before), len(points)) < LEAST_PIXELS:
                continue
            model = surface(before, self.inquiry.shape.surface.grain_m)
            carried, still = (align(model, points, each, 0) for each in (motion, np.eye(4)))
            is_shared = carried.explained >= LEAST_OVERLAP and _is_better(carried, still)
            self.shared_looks[slot] = (self.shared_looks[slot] + 1) * is_shared
            if self.shared_looks[slot] >= SHARED_LOOKS:
                self.slots.append(slot)
