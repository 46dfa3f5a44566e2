"""Any task's worlds, behind senses and actuators that are late, lossy and weak."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from morph_dist.core.arrays import ArrayState
from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws
from morph_dist.core.packets import EYES, Event, punctual
from morph_dist.core.protocols import Outcome, Reading, State, Worlds
from morph_dist.core.spec import SIGHT_LATENCY_S
from morph_dist.worlds.links import Link, draws
from morph_dist.worlds.simulated import SimulatedWorlds

SHOVE_S = 0.2
_IMAGES = ("rgb", "depth_m", "own_depth_m")
_EYES = ("eye_position", "eye_rotation")
_HANDS = ("hand_position", "hand_rotation")
_SHOVES = -1
"""The stream of chance that no sense has."""

Payload = dict[str, np.ndarray]


class FlawedWorlds(ArrayState):
    """A reading that has not come is zeros, and a corrupted one is noise. Its packet says so."""

    def __init__(self, worlds: Worlds, flaws: Flaws, simulator: str) -> None:
        self.inner = worlds
        self.spec = spec = worlds.spec
        self.count = worlds.count
        self._flaws = flaws
        self._body = worlds if isinstance(worlds, SimulatedWorlds) else None
        is_forced = flaws.shoves.force_n or (self._body and flaws.actuators.strength < 1)
        if is_forced and not (self._body and simulator == "mujoco"):
            raise MorphError(
                "Shoves, and a servo's strength, need a built-in body or a robot on the mujoco "
                "simulator. Leave that flaw out."
            )
        if self._body and flaws.actuators.strength < 1:
            self._body.weaken(flaws.actuators.strength)
        images = [field.name for field in spec.interface.images] if spec.interface else []
        self._names = [sense.name for sense in spec.senses] + images + [EYES] * spec.has_eyes
        self._ends = np.cumsum([0, *(sense.size for sense in spec.senses)])
        latencies = [sense.latency_s for sense in spec.senses] + [0.0] * len(images)
        self._latency_s = np.array(latencies + [SIGHT_LATENCY_S] * spec.has_eyes)
        self._links = {
            at: Link(each, at, self.count, spec.decision_s, self._latency_s[at])
            for at, each in flaws.by_place(self._names).items()
        }
        self._lag = flaws.actuators.lag_ms / 1000 / spec.decision_s
        self._sent = np.zeros((self.count, math.floor(self._lag) + 2, spec.action_size), np.float32)
        self._seeds, self._decisions = np.zeros((2, self.count), np.int64)
        self._is_unread = np.zeros(self.count, bool)

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        self.inner.reset(ids, seeds)
        self._seeds[ids], self._decisions[ids], self._sent[ids] = seeds, 0, 0
        self._is_unread[ids] = True

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        """A lag of part of a decision gives the mean of the two commands that share it."""
        self._sent[active, 1:] = self._sent[active, :-1]
        self._sent[active, 0] = command[active]
        realised = self._sent[:, -2] + self._lag % 1 * (self._sent[:, -1] - self._sent[:, -2])
        if not self._body:
            realised *= self._flaws.actuators.strength
        events = self._shove(active)
        outcome = self.inner.step(active, realised)
        self._decisions += active
        self._is_unread |= active
        return dataclasses.replace(outcome, realised=realised, events=(*outcome.events, *events))

    def sense(self) -> Reading:
        reading = self.inner.sense()
        packets = punctual(self._decisions * self.spec.decision_s, self._latency_s)
        vector, pictures, sight = reading.vector.copy(), list(reading.pictures), reading.sight
        seen: Payload = {}
        for at, link in self._links.items():
            values, poses = self._payload(reading, at)
            link.send(values | poses, self._seeds, self._decisions, self._is_unread)
            packets[:, at], come = link.receive(self._decisions, list(values))
            if "vector" in come:
                vector[:, self._ends[at] : self._ends[at + 1]] = come.pop("vector")
            if "picture" in come:
                pictures[at - len(self.spec.senses)] = come.pop("picture")
            seen |= come
        self._is_unread[:] = False
        if sight:
            gaze = tuple(seen.pop(f"present_{name}", getattr(sight, name)) for name in _EYES)
            sight = dataclasses.replace(sight, gaze=gaze, **seen)  # type: ignore[arg-type]
        return Reading(vector, sight, tuple(pictures), packets)

    def picture(self, world: int, size: int) -> np.ndarray:
        return self.inner.picture(world, size)

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        return self.inner.wreckage(world)

    def state(self) -> State | None:  # type: ignore[override]
        inner, links = self.inner.state(), [link.state() for link in self._links.values()]
        return inner and super().state() | {"inner": inner, "links": links}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.inner.restore(state["inner"])
        for link, saved in zip(self._links.values(), state["links"], strict=True):
            link.restore(saved)

    def close(self) -> None:
        self.inner.close()

    def _arrays(self) -> dict[str, np.ndarray]:
        counters = {"seeds": self._seeds, "decisions": self._decisions}
        return counters | {"sent": self._sent, "is_unread": self._is_unread}

    def _payload(self, reading: Reading, at: int) -> tuple[Payload, Payload]:
        """One stream's values, and the poses that travel with them."""
        senses, sight = len(self.spec.senses), reading.sight
        if at < senses:
            poses = {}
            if sight and self._names[at] == "kinematics":
                poses = _parts(sight, _HANDS) | _parts(sight, _EYES, "present_")
            return {"vector": reading.vector[:, self._ends[at] : self._ends[at + 1]]}, poses
        if at - senses < len(reading.pictures):
            return {"picture": reading.pictures[at - senses]}, {}
        return _parts(sight, _IMAGES), _parts(sight, _EYES)

    def _shove(self, active: np.ndarray) -> list[Event]:
        """Time is cut into spells of one shove's length, and each may have one."""
        shoves, decision_s = self._flaws.shoves, self.spec.decision_s
        if not (shoves.force_n and self._body):
            return []
        length = max(1, round(SHOVE_S / decision_s))
        spell, since = np.divmod(self._decisions, length)
        chance, turn = draws(self._seeds, _SHOVES, spell, 2)
        is_shoved = active & (chance < shoves.rate_hz * length * decision_s)
        way = np.stack([np.cos(math.tau * turn), np.sin(math.tau * turn), 0 * turn], 1)
        self._body.shove(shoves.force_n * is_shoved[:, None] * way)
        at_s = (self._decisions * decision_s).tolist()
        return [
            Event(world, "shove", shoves.force_n, "N", at_s[world], length * decision_s)
            for world in np.flatnonzero(is_shoved & (since == 0)).tolist()
        ]


def _parts(sight: object, names: Sequence[str], prefix: str = "") -> Payload:
    return {prefix + name: np.asarray(getattr(sight, name)) for name in names}
