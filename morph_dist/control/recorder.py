"""Records played episodes, and takes a world through one again."""

import dataclasses
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from morph_dist.control.agent import Agent, Decision
from morph_dist.core.packets import Event
from morph_dist.core.protocols import Outcome, Reading, Worlds
from morph_dist.core.recordings import EVENT, Recording, decision_dtype
from morph_dist.core.records import SenseStatus
from morph_dist.core.spec import TaskSpec

_ENDINGS = ("terminal", "cut_off", "success")


class Departure(Exception):
    """The world did not do what the record says."""


class Recorder:
    """Watches and listens to `play`. `keep` gets each episode's number, rows and events."""

    def __init__(
        self, spec: TaskSpec, episodes: int, keep: Callable[[int, np.ndarray, np.ndarray], None]
    ) -> None:
        self._dtype = decision_dtype(spec)
        self._episodes = episodes
        self._keep = keep
        self._numbers = np.array([-1])
        self._is_open = np.zeros(0, bool)
        self._steps: list[np.ndarray] = []
        self._events: list[Event] = []

    def watch(self, number: int, agent: Agent, reading: Reading) -> None:
        observation = agent.observation
        if number == 0:
            self._numbers = self._numbers[-1] + 1 + np.arange(len(observation))
            self._is_open = self._numbers < self._episodes
            self._steps, self._events = [], []
        rows = np.zeros(len(observation), self._dtype)
        rows["step"] = number
        rows["packets"] = agent.receiver.packets
        rows["observation"] = observation
        rows["image_checksum"] = _image_checksums(reading)
        self._steps.append(rows)

    def listen(
        self, number: int, agent: Agent, decision: Decision, outcome: Outcome, acted: np.ndarray
    ) -> None:
        rows = self._steps[-1]
        for name in ("filter_state", "carried_goal", "command", "controller"):
            rows[name] = getattr(decision, name)
        rows["realised"] = decision.command if outcome.realised is None else outcome.realised
        for name, values in _results(outcome).items():
            rows[name] = values
        self._events += outcome.events
        has_ended = self._is_open & (outcome.terminal | outcome.cut_off | outcome.broken)
        self._is_open &= ~has_ended
        for world in np.flatnonzero(has_ended).tolist():
            episode = np.array([step[world] for step in self._steps], self._dtype)
            events = np.array([each[1:] for each in self._events if each.world == world], EVENT)
            self._keep(int(self._numbers[world]), episode, events)


class Reenactment:
    """One world that gets a recording's commands, whatever it is sent.

    It raises `Departure` at the first reading or outcome that is not the record's, bit for bit.
    """

    def __init__(self, worlds: Worlds, recording: Recording) -> None:
        self._worlds = worlds
        self._recording = recording
        self._at = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._worlds, name)

    def run(self) -> None:
        """The whole episode, with no agent."""
        self._worlds.reset(np.zeros(1, int), np.array([self._recording.about.seed]))
        for row in self._recording.rows:
            self.sense()
            self.step(np.ones(1, bool), row["command"][None])

    def sense(self) -> Reading:
        reading, row = self._worlds.sense(), self._recording.rows[self._at]
        sizes = [sense.size for sense in self._worlds.spec.senses]
        has_come = np.repeat(row["packets"]["status"][: len(sizes)] == SenseStatus.PRESENT, sizes)
        recorded = row["observation"][: len(has_come)]
        self._check("observation", reading.vector[0, has_come], recorded[has_come])
        if _image_checksums(reading)[0] != row["image_checksum"]:
            raise Departure(f"At decision {self._at}, the images differ from the record.")
        return reading

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        rows = self._recording.rows
        outcome = self._worlds.step(active, rows["command"][[self._at]])
        for name, values in _results(outcome).items():
            self._check(name, values[0], rows[name][self._at])
        self._at += 1
        return dataclasses.replace(outcome, cut_off=outcome.cut_off | (self._at == len(rows)))

    def _check(self, name: str, found: np.ndarray, recorded: np.ndarray) -> None:
        found = found.astype(recorded.dtype)
        if not np.array_equal(found, recorded):
            gap = np.abs(found.astype(float) - recorded).max(initial=0)
            raise Departure(f"At decision {self._at}, {name} differs from the record by {gap:.3g}.")


def _results(outcome: Outcome) -> dict[str, np.ndarray]:
    """Those of a broken step mean nothing, and are zero."""
    results = {"utility": outcome.utility.sum(1)} | {n: getattr(outcome, n) for n in _ENDINGS}
    sound = {name: np.where(outcome.broken, 0, values) for name, values in results.items()}
    return {"broken": outcome.broken} | sound


def _image_checksums(reading: Reading) -> list[int]:
    images = (reading.sight.rgb, reading.sight.depth_m) if reading.sight else reading.pictures
    worlds = range(len(reading.vector))
    return [zlib.crc32(b"".join(image[world].tobytes() for image in images)) for world in worlds]
