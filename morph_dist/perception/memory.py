"""Identities as sets of view anchors. Nothing here has a gradient."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import Backfill, Change, Entry, Joint, Trace
from morph_dist.perception.gallery import Gallery
from morph_dist.perception.lineage import Lineage


class Hit(NamedTuple):
    identity: int
    trace: Trace
    anchor: int
    """Its place in the trace."""
    distance: float


class Memory:
    """The journal's changes, applied in order. The owner has one, and each actor a copy.

    Anchors are numbered in the order in which the journal has them.
    """

    def __init__(self, lineage: Lineage, changes: Iterable[Change] = ()) -> None:
        self.position = 0
        """How many changes have been applied."""
        self.next_identity = 0
        self.traces: dict[int, list[Trace]] = {}
        self.anchors: dict[int, list[int]] = {}
        """By identity, in the order of its traces."""
        self.named: dict[int, int] = {}
        self.composites: dict[frozenset[int], Joint] = {}
        """By their parts."""
        self.backfilled: dict[int, int] = {}
        """For an identity that has been re-encoded, the version that last did it."""
        self.gallery = Gallery(lineage)
        self._sources: list[tuple[int, Trace, int]] = []
        self._absorbed_by: dict[int, int] = {}
        self.extend(changes)

    def __len__(self) -> int:
        return len(self.traces)

    def extend(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self.apply(change)

    def apply(self, change: Change) -> None:
        if isinstance(change, Backfill):
            self.gallery.replace(change.anchors, change.key, change.encoder_version)
            identities = map(self.identity_of, change.anchors.tolist())
            self.backfilled |= dict.fromkeys(identities, change.encoder_version)
        else:
            self._enter(change)
        self.position += 1

    def resolve(self, identity: int) -> int:
        """The number that an identity goes by now."""
        while identity in self._absorbed_by:
            identity = self._absorbed_by[identity]
        return identity

    def identity_of(self, anchor: int) -> int:
        return self.resolve(self._sources[anchor][0])

    def shortlist(self, keys: np.ndarray, count: int) -> list[list[Hit]]:
        """For each key, up to `count` anchors, nearest first."""
        distances, numbers = self.gallery.search(keys, count)
        return [
            [
                self._hit(number, distance)
                for distance, number in zip(*row, strict=True)
                if number >= 0
            ]
            for row in zip(distances.tolist(), numbers.tolist(), strict=True)
        ]

    def _enter(self, entry: Entry) -> None:
        identity = self.resolve(entry.identity)
        traces = self.traces.setdefault(identity, [])
        anchors = self.anchors.setdefault(identity, [])
        for other in sorted(set(map(self.resolve, entry.absorbs)) - {identity}):
            traces += self.traces.pop(other)
            anchors += self.anchors.pop(other)
            self._absorbed_by[other] = identity
        if len(entry.trace):
            # A view into the message that brought it would keep all of that alive.
            trace = copy.deepcopy(entry.trace)
            traces.append(trace)
            anchors += self.gallery.add(trace.key, entry.encoder_version)
            self._sources += [(identity, trace, at) for at in range(len(trace))]
        if entry.name is not None:
            self.named[entry.name] = identity
        if entry.joint:
            self.composites[frozenset(entry.joint.parts)] = entry.joint
        self.next_identity = max(self.next_identity, identity + 1)

    def _hit(self, number: int, squared_distance: float) -> Hit:
        identity, trace, anchor = self._sources[number]
        return Hit(self.resolve(identity), trace, anchor, max(0.0, squared_distance) ** 0.5)
