"""The things that are attended to in one world."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from morph_dist.core.protocols import State
from morph_dist.perception.solids import crops
from morph_dist.perception.solids.crops import Eye, View
from morph_dist.perception.solids.inquiry import Bond, Inquiry, Sighting
from morph_dist.perception.solids.joints import Coupling, Stance
from morph_dist.perception.solids.parts import Part
from morph_dist.perception.solids.pursuit import Pursuit, view_of


class Scene:
    def __init__(self, eye_pose: np.ndarray) -> None:
        self.eye_pose = eye_pose
        self.drift_m = np.zeros(3)
        """How far the eye moved in the last decision."""
        self.pursuits: list[Pursuit] = []
        self.couplings: dict[tuple[Part, Part], Coupling] = {}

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
            if pursuit.part and pursuit.part.is_followed:
                cloud = cloud or crops.cloud(eye)
                if view := view_of(eye, cloud, pursuit.slots, moment):
                    pursuit.part.follow(view)
            if in_view[pursuit.slots].any():
                pursuit.seen_at = moment
            if elder := next((p for p in self.pursuits if set(p.slots) & set(pursuit.slots)), None):
                elder.slots += sorted(set(pursuit.slots) - set(elder.slots))
            else:
                self.pursuits.append(pursuit)
        self._couple(moment)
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

    def commit(self, moment: int) -> None:
        for coupling in self.couplings.values():
            coupling.commit(moment)

    def conclude(self, ended: list[Pursuit]) -> list[Sighting | None]:
        """End those pursuits. Parts of a composite are reported as they were at rest."""
        bonds: dict[Part, list[Bond]] = {each.part: [] for each in ended if each.part}
        for pair, coupling in self.couplings.items():
            if bonds.keys() >= {*pair} and (found := coupling.conclude()):
                token = found.pivots.tobytes()
                for part, pivot in zip(pair, found.pivots, strict=True):
                    place = part.frame[:, 3] + (pivot.real, pivot.imag, 0, 0)
                    point = np.linalg.solve(part.frame, place)
                    bonds[part].append(Bond(token, found.kind, point, found.log_odds))
        self.couplings = {p: each for p, each in self.couplings.items() if not bonds.keys() & p}
        self.pursuits = [pursuit for pursuit in self.pursuits if pursuit not in ended]
        return [
            replace(each.part.sighting, bonds=tuple(bonds[each.part]))
            if each.part and bonds[each.part]
            else each.inquiry.conclude()
            for each in ended
        ]

    def _couple(self, moment: int) -> None:
        """Score the pairs of parts, and take up new ones from where they rested."""
        known, self.couplings = self.couplings, {}
        for pair in itertools.combinations([each.part for each in self.pursuits if each.part], 2):
            pair = pair[::-1] if pair[::-1] in known else pair
            is_seen = all(part.seen_at == moment for part in pair)
            stance = _stance(moment, [p.stance(p.pose) for p in pair]) if is_seen else None
            if pair in known:
                known[pair].settle(stance)
                self.couplings[pair] = known[pair]
            elif stance:
                rest = _stance(moment - 1, [part.stance(np.eye(4)) for part in pair])
                self.couplings[pair] = Coupling([rest, stance])

    def state(self) -> State:
        pursuits = [pursuit.state() for pursuit in self.pursuits]
        parts = [pursuit.part for pursuit in self.pursuits]
        couplings = [[*map(parts.index, p), each.state()] for p, each in self.couplings.items()]
        eye = {"eye_pose": self.eye_pose, "drift_m": self.drift_m}
        return eye | {"pursuits": pursuits, "couplings": couplings}

    @staticmethod
    def restored(state: State, inquire: Callable[[View], Inquiry]) -> "Scene":
        scene = Scene(state["eye_pose"])
        scene.drift_m = state["drift_m"]
        scene.pursuits = [Pursuit.restored(each, inquire) for each in state["pursuits"]]
        parts = {at: each.part for at, each in enumerate(scene.pursuits) if each.part}
        for first, second, each in state["couplings"]:
            scene.couplings[parts[first], parts[second]] = Coupling.restored(each)
        return scene


def _stance(moment: int, parts: list[tuple[complex, complex]]) -> Stance:
    return Stance(moment, *map(np.array, zip(*parts, strict=True)))
