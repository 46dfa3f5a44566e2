"""Every view in memory, measured by one metric, with the views of other encounters nearest it."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import Entry, Trace
from morph_dist.perception.lineage import Lineage
from morph_dist.perception.memory import Memory
from morph_dist.perception.photos.encounters import spaced
from morph_dist.perception.photos.metric import fit_metric, nudged
from morph_dist.perception.photos.senses import VERSION, senses

_NUDGES = 128
_LEAST_STEP_NUDGES = 0.25
_MOST_STEP = 2.5
"""In usual steps. A cut to another object must not make an encounter resemble everything."""
_COPY_NUDGES = 1.2
_SEARCH_SIZE = 64
_SHORTLIST = 128
_NEIGHBOURS = 16
_ALIGNED = 3
_TURN_LEAVES = 0.6
"""A turn is proposed only if it leaves at most this share of the gap."""
_LEAST_TURN_RAD = 0.1
_TURN_STEPS = 2.0
"""Views are aligned only if their keys are within so many steps."""


class Hypothesis(NamedTuple):
    """The object is the one of this encounter, turned in the image plane by this angle."""

    encounter: int
    angle_rad: float = 0.0


class Neighbours(NamedTuple):
    """The encounters nearest one view, nearest first."""

    encounters: np.ndarray
    gaps: np.ndarray
    turned: list[Hypothesis]


class Survey:
    """Views are numbered through all the traces, and each trace is one encounter."""

    def __init__(self, traces: Sequence[Trace]) -> None:
        lengths = [len(trace) for trace in traces]
        self._bounds = np.cumsum([0, *lengths])
        self.encounter_of = np.repeat(np.arange(len(traces)), lengths)
        every = Trace.join(traces)
        self._codes = senses().encode(every.image)
        starts = np.flatnonzero(np.diff(self.encounter_of) == 0)
        sampled = np.resize(spaced(len(every), _NUDGES), _NUDGES)
        shaken = senses().encode(nudged(every.image[sampled]))

        nudges = shaken - self._codes[sampled]
        self.metric = fit_metric(self._codes, starts, nudges, senses().code_sizes)
        self.points = self._codes @ self.metric.whitening
        self.steps = self._local(self.metric.steps, starts, self.metric.nudge)
        """How far the object moves in one step, around each view."""

        nudges = senses().key(shaken) - every.key[sampled]
        key_metric = fit_metric(every.key, starts, nudges, senses().key_sizes)
        self._key_steps = self._local(key_metric.steps, starts, key_metric.nudge)
        self.keys = _principal(every.key @ key_metric.whitening)
        memory = Memory(Lineage(_SEARCH_SIZE))
        for encounter, trace in enumerate(traces):
            searchable = dataclasses.replace(trace, key=self.keys[self.views(encounter)])
            memory.apply(Entry(encounter, searchable, VERSION))
        self.neighbours = [
            neighbours
            for encounter in range(len(traces))
            for neighbours in self._neighbours(encounter, memory)
        ]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def views(self, encounter: int) -> np.ndarray:
        return np.arange(self._bounds[encounter], self._bounds[encounter + 1])

    def forecast(self, hypothesis: Hypothesis) -> np.ndarray:
        """The points near one of which the next view will lie, if the hypothesis is true."""
        views = self.views(hypothesis.encounter)
        if not hypothesis.angle_rad:
            return self.points[views]
        return senses().turn(self._codes[views], hypothesis.angle_rad) @ self.metric.whitening

    def originals(self, view: int) -> list[int]:
        """The encounter, if any, with a view of which this one is a copy or a second shot."""
        near = self.neighbours[view]
        return near.encounters[near.gaps < _COPY_NUDGES * self.metric.nudge][:1].tolist()

    def _local(self, steps: np.ndarray, starts: np.ndarray, nudge: float) -> np.ndarray:
        """A step for each view. A single photograph borrows the median of all encounters."""
        steps = np.hypot(steps, _LEAST_STEP_NUDGES * nudge)
        usual = np.median(steps) if len(steps) else nudge
        steps = np.minimum(steps, _MOST_STEP * max(usual, nudge))
        local = np.full(len(self.encounter_of), usual)
        cuts = np.flatnonzero(np.diff(starts) > 1) + 1
        for first, own in zip(np.split(starts, cuts), np.split(steps, cuts), strict=True):
            if len(own):
                around = np.convolve(np.pad(own, 1, "edge"), [0.5, 0.5], "valid")
                local[first[0] : first[-1] + 2] = np.sqrt(around * np.median(own))
        return local

    def _neighbours(self, encounter: int, memory: Memory) -> list[Neighbours]:
        views = self.views(encounter)
        shortlists = memory.shortlist(self.keys[views], _SHORTLIST + len(views))
        found = {}
        alike = []
        for view, shortlist in zip(views, shortlists, strict=True):
            hits = [hit for hit in shortlist if hit.identity != encounter]
            owners = np.array([hit.identity for hit in hits], int)
            anchors = self._bounds[owners] + np.array([hit.anchor for hit in hits], int)
            gaps = np.linalg.norm(self.points[anchors] - self.points[view], axis=1)
            order = np.argsort(gaps)
            nearest = order[_firsts(owners[order])[:_NEIGHBOURS]]
            found[view] = Neighbours(owners[nearest], gaps[nearest], [])
            reach = _TURN_STEPS * self._key_steps[view]
            best = _firsts(owners)[:_ALIGNED]
            alike += [(anchors[at], view) for at in best if hits[at].distance < reach]
        if alike:
            angles, left = senses().align(*self._codes[np.transpose(alike)])
            for at in np.flatnonzero((left < _TURN_LEAVES) & (abs(angles) > _LEAST_TURN_RAD)):
                anchor, view = alike[at]
                found[view].turned.append(Hypothesis(self.encounter_of[anchor], angles[at].item()))
        return list(found.values())


def _firsts(labels: np.ndarray) -> np.ndarray:
    """The place at which each label first occurs, in order."""
    return np.sort(np.unique(labels, return_index=True)[1])


def _principal(keys: np.ndarray) -> np.ndarray:
    """The keys along the directions in which they differ most, which keeps the search cheap."""
    keys = keys - keys.mean(0)
    _, directions = np.linalg.eigh((keys.T @ keys).astype(np.float64))
    return keys @ directions[:, -_SEARCH_SIZE:].astype(np.float32)
