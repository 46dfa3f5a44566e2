"""`tabletop`: a free eye circles a table, on which objects come and go."""

import math
from collections.abc import Sequence

import numpy as np

from morph_dist.core.arrays import ArrayState
from morph_dist.core.motion import DISTANCE_M, ELEVATION_RAD, FIXATION_M, steer
from morph_dist.core.protocols import Cue, Outcome, Reading, Sight
from morph_dist.core.spec import SPLITS, Actuator, Split, TaskSpec, UtilityChannel
from morph_dist.worlds.channels import sense, spread
from morph_dist.worlds.onlooker import photograph
from morph_dist.worlds.raycast import Geoms, look_at, render
from morph_dist.worlds.shapes import PLANE
from morph_dist.worlds.simulated import check_simulator
from morph_dist.worlds.tabletop_objects import (
    LOOKS,
    PART_KINDS,
    Guest,
    handling,
    is_hinged,
    kind_of,
    parts_of,
    seat,
)

EYE_PIXELS = 96
TAN_HALF_FOV = 0.45
SEATS = 3
EMPTY_DECISIONS = 3
"""The table is bare for this long after each visit."""
VISITS = 3
SIDES = 8
CATALOGUE = 10**6
"""Objects in each split."""
POPULARITY = 1.3
"""The exponent of the Zipf law that picks guests, so that some return and new ones keep coming."""
BREATH = 0.15
"""How far a deforming object stretches and flattens."""
_PERIOD = LOOKS + EMPTY_DECISIONS
_UNDER_TABLE_M = -1.0


class TabletopWorlds(ArrayState):
    """Nothing here has mass, so it needs no physics, and is the same under either simulator."""

    spec = TaskSpec(
        body="7ab1e001",
        senses=(sense("eye", [*spread("backward", "xyz", "1"), ("distance", "m")]),),
        action_size=3,
        decision_s=0.5,
        max_decisions=VISITS * _PERIOD,
        discount_tau_s=2.0,
        utility=(UtilityChannel("new_sides", 1.0, "event"), UtilityChannel("travel", -0.4, "rate")),
        has_eyes=True,
        has_free_eye=True,
        has_success=True,
        actuators=(
            Actuator("turn", -math.pi, math.pi, "rad"),
            Actuator("elevation", *ELEVATION_RAD, "rad"),
            Actuator("distance", *DISTANCE_M, "m"),
        ),
    )

    def __init__(self, count: int, split: Split, simulator: str = "mujoco") -> None:
        check_simulator(simulator)
        self.count = count
        self._first_number = CATALOGUE * SPLITS.index(split)
        self.eyes = np.tile(np.eye(4), (count, 1, 1))
        self._guests = np.zeros((count, VISITS, SEATS, len(Guest._fields)))
        self.detours = np.zeros((count, VISITS, LOOKS, SEATS, 3))
        """Shifts and turns that are added to the guests' steady motion."""
        self._seated = np.zeros((count, VISITS, SEATS), bool)
        self._shown = np.zeros((count, VISITS, SEATS, SIDES), bool)
        self._decisions = np.zeros(count, np.int64)
        self._kinds = np.array([*PART_KINDS * SEATS, PLANE])

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        for world, seed in zip(ids, seeds, strict=True):
            random = np.random.default_rng(seed)
            visits = [self._invite(random) for _ in range(VISITS)]
            self.stage(world, visits, random)
            for visit, guests in enumerate(visits):
                if is_hinged(guests[0].number):
                    self.detours[world, visit, :, :2] = handling(guests, random, "hinge")

    def stage(
        self, world: int, visits: Sequence[Sequence[Guest]], random: np.random.Generator
    ) -> None:
        """Start an episode with these visits, and the eye at a random place."""
        self._seated[world] = self._shown[world] = False
        self._decisions[world] = self.detours[world] = 0
        for visit, guests in enumerate(visits):
            self._guests[world, visit, : len(guests)] = guests
            self._seated[world, visit, : len(guests)] = True
        eye = self.eyes[world]
        eye[:3, 3] = FIXATION_M + np.array([0.4, 0, 0.4])
        eye[:3, :3] = look_at(eye[:3, 3], FIXATION_M)
        eye[:] = steer(eye, random.uniform(-1, 1, 3))
        self._note_sides(world)

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        readings = np.zeros((self.count, 2))
        self._decisions += active
        for world in np.flatnonzero(active).tolist():
            self.eyes[world] = steer(self.eyes[world], command[world])
            readings[world] = self._note_sides(world), abs(command[world, 0])
        duration_s = np.full(self.count, self.spec.decision_s)
        at_time_limit = self._decisions >= self.spec.max_decisions
        enough = (self._shown.sum(3) >= SIDES - 2) | ~self._seated
        return Outcome(
            utility=self.spec.interval_utility(readings, duration_s),
            duration_s=duration_s,
            terminal=np.zeros(self.count, bool),
            cut_off=at_time_limit,
            success=at_time_limit & enough.all((1, 2)),
            broken=np.zeros(self.count, bool),
        )

    def sense(self) -> Reading:
        position, rotation = self.eyes[:, None, :3, 3].copy(), self.eyes[:, None, :3, :3].copy()
        drawn = np.arange(len(self._kinds))
        geoms = self._geoms(range(self.count))
        images = render(geoms, drawn[:0], drawn, position, rotation, TAN_HALF_FOV, EYE_PIXELS)
        sight = Sight(
            *images,
            TAN_HALF_FOV,
            position,
            rotation,
            hand_position=np.zeros((self.count, 2, 3)),
            hand_rotation=np.zeros((self.count, 2, 3, 3)),
            wanted=Cue(np.zeros((self.count, 1, 1, 3)), np.full((self.count, 1, 1), np.inf)),
            floor_m=0.002,
        )
        distance_m = np.linalg.norm(position - FIXATION_M, axis=2)
        return Reading(np.hstack([rotation[:, 0, :, 2], distance_m], dtype=np.float32), sight)

    def truth(self, world: int) -> list[Guest]:
        """Who is on the table, and where now. For utility and evaluation."""
        visit, look = divmod(self._decisions[world], _PERIOD)
        if visit >= VISITS or look >= LOOKS:
            return []
        rows = self._guests[world, visit, self._seated[world, visit]]
        rows[:, 1:4] += look * rows[:, 4:] + self.detours[world, visit, look, : len(rows)]
        return [Guest(int(number), *rest) for number, *rest in rows.tolist()]

    def picture(self, world: int, size: int) -> np.ndarray:
        return photograph(self._geoms([world]), 0, np.array([0.55, -0.3, 0.45]), FIXATION_M, size)

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        return {}

    def close(self) -> None:
        """There is nothing to release."""

    def _arrays(self) -> dict[str, np.ndarray]:
        visits = {"guests": self._guests, "seated": self._seated, "shown": self._shown}
        return visits | {"eyes": self.eyes, "decisions": self._decisions, "detours": self.detours}

    def _invite(self, random: np.random.Generator) -> list[Guest]:
        ranks = random.zipf(POPULARITY, random.integers(1, SEATS + 1)) - 1
        numbers = list(dict.fromkeys((self._first_number + ranks % CATALOGUE).tolist()))
        if is_hinged(numbers[0]):
            return seat([numbers[0], numbers[0] + 1], random, moving=False)
        numbers[1:] = [n for n in numbers[1:] if kind_of(n) != "rotor" and not is_hinged(n)]
        return seat(numbers, random, moving=len(numbers) == 2 and random.random() < 0.5)

    def _note_sides(self, world: int) -> float:
        """The share of the guests that now show the eye a side which they had not."""
        guests, (x_m, y_m) = self.truth(world), self.eyes[world, :2, 3]
        new = 0
        for place, guest in enumerate(guests):
            turns = (math.atan2(y_m - guest.y_m, x_m - guest.x_m) - guest.yaw_rad) / (2 * math.pi)
            side = (
                world,
                self._decisions[world] // _PERIOD,
                place,
                math.floor(turns * SIDES) % SIDES,
            )
            new += not self._shown[side]
            self._shown[side] = True
        return new / max(1, len(guests))

    def _geoms(self, worlds: Sequence[int]) -> Geoms:
        shape = (len(worlds), len(self._kinds))
        size_m, place_m, colour = np.zeros((3, *shape, 3))
        yaw_rad = np.zeros(shape)
        for row, world in enumerate(worlds):
            for place, guest in enumerate(self.truth(world)):
                parts = parts_of(guest.number)
                at = row, slice(place * len(PART_KINDS), (place + 1) * len(PART_KINDS))
                size_m[at], place_m[at], colour[at] = parts.size_m, parts.place_m, parts.colour
                if kind_of(guest.number) == "deforming":
                    phase = guest.yaw_rad + 0.4 * self._decisions[world]
                    stretch = (1 + BREATH * math.sin(phase)) ** np.array([-0.5, -0.5, 1])
                    size_m[at][:3] *= stretch
                    place_m[at] *= stretch
                yaw_rad[at] = parts.yaw_rad + guest.yaw_rad
                place_m[at] = place_m[at] @ _turns(np.array(guest.yaw_rad)).T
                place_m[at] += guest.x_m, guest.y_m, 0
        absent = size_m[..., 0] == 0
        size_m[absent], place_m[absent] = 1e-6, (0, 0, _UNDER_TABLE_M)
        place_m[:, -1], colour[:, -1] = 0, (0.3, 0.3, 0.35)
        return Geoms(self._kinds, size_m, place_m, _turns(yaw_rad).reshape(*shape, 9), colour)


def _turns(yaw_rad: np.ndarray) -> np.ndarray:
    rotation = np.zeros((*yaw_rad.shape, 3, 3))
    rotation[..., 0, 0] = rotation[..., 1, 1] = np.cos(yaw_rad)
    rotation[..., 1, 0] = np.sin(yaw_rad)
    rotation[..., 0, 1] = -rotation[..., 1, 0]
    rotation[..., 2, 2] = 1
    return rotation
