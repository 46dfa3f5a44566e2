"""The things that are attended to in one world."""

from collections.abc import Callable

import numpy as np

from morph_dist.core.protocols import State
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.crops import Eye, View
from morph_dist.perception.solids.inquiry import Inquiry
from morph_dist.perception.solids.pursuit import Pursuit, view_of


class Scene:
    def __init__(self, eye_pose: np.ndarray) -> None:
        self.eye_pose = eye_pose
        self.drift_m = np.zeros(3)
        """How far the eye moved in the last decision."""
        self.pursuits: list[Pursuit] = []

    def follow(
        self, eye: Eye, is_same: np.ndarray, in_view: np.ndarray, moment: int
    ) -> list[float]:
        """Take in a frame, in which the slots that are `is_same` still hold the tracks they held.

        Pursuits that turn out to follow one thing become the one that knows it best. Gives what
        the things' own anchors earned.
        """
        self.drift_m = eye.pose[:3, 3] - self.eye_pose[:3, 3]
        self.eye_pose = eye.pose
        pursuits, self.pursuits = self.pursuits, []
        cloud = None
        earnings = []
        for pursuit in sorted(pursuits, key=lambda each: -len(each.inquiry)):
            pursuit.slots = [slot for slot in pursuit.slots if is_same[slot]]
            if pursuit.aim is not None:
                cloud = cloud or crops.cloud(eye)
                earnings.append(pursuit.look(eye, cloud, moment))
            if in_view[pursuit.slots].any():
                pursuit.seen_at = moment
            if elder := next((p for p in self.pursuits if set(p.slots) & set(pursuit.slots)), None):
                elder.slots += sorted(set(pursuit.slots) - set(elder.slots))
            else:
                self.pursuits.append(pursuit)
        return [earned for earned in earnings if earned is not None]

    def attend(
        self, eye: Eye, slots: list[int], room: int, moment: int, inquire: Callable[[View], Inquiry]
    ) -> None:
        """Pursue up to `room` more of the tracks in `slots`."""
        free = sorted(set(slots).difference(*(pursuit.slots for pursuit in self.pursuits)))
        cloud = None
        for slot in free:
            if room > 0 and np.count_nonzero(eye.owners == slot) >= crops.LEAST_PIXELS:
                cloud = cloud or crops.cloud(eye)
                if view := view_of(eye, cloud, [slot], moment):
                    self.pursuits.append(Pursuit([slot], inquire(view), cloud, eye.pitch, moment))
                    room -= 1

    def state(self) -> State:
        pursuits = [pursuit.state() for pursuit in self.pursuits]
        return {"eye_pose": self.eye_pose, "drift_m": self.drift_m, "pursuits": pursuits}

    @staticmethod
    def restored(state: State, inquire: Callable[[View], Inquiry]) -> "Scene":
        scene = Scene(state["eye_pose"])
        scene.drift_m = state["drift_m"]
        scene.pursuits = [Pursuit.restored(each, inquire) for each in state["pursuits"]]
        return scene
