"""Identities as sets of view anchors. Nothing here has a gradient."""

import copy
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import Entry, Trace
from morph_dist.perception.index import Index


class Hit(NamedTuple):
    identity: int
    trace: Trace
    anchor: int
    """Its place in the trace."""
    distance: float


class Memory:
    """The journal's entries, applied in order. The owner has one, and each actor a copy."""

    def __init__(self, key_size: int, entries: Iterable[Entry] = ()) -> None:
        self.position = 0
        """How many entries have been applied."""
        self.next_identity = 0
        self.traces: dict[int, list[Trace]] = {}
        self._index = Index(key_size)
        self._anchors: list[tuple[int, Trace, int]] = []
        self._absorbed_by: dict[int, int] = {}
        for entry in entries:
            self.apply(entry)

    def __len__(self) -> int:
        return len(self.traces)

    def apply(self, entry: Entry) -> None:
        identity = self.resolve(entry.identity)
        traces = self.traces.setdefault(identity, [])
        for other in sorted(set(map(self.resolve, entry.absorbs)) - {identity}):
            traces += self.traces.pop(other)
            self._absorbed_by[other] = identity
        if len(entry.trace):
            # A view into the message that brought it would keep all of that alive.
            trace = copy.deepcopy(entry.trace)
            traces.append(trace)
            self._index.add(trace.key)
            self._anchors += [(identity, trace, at) for at in range(len(trace))]
        self.next_identity = max(self.next_identity, identity + 1)
        self.position += 1

    def resolve(self, identity: int) -> int:
        """The number that an identity goes by now."""
        while identity in self._absorbed_by:
            identity = self._absorbed_by[identity]
        return identity

    def shortlist(self, keys: np.ndarray, count: int) -> list[list[Hit]]:
        """For each key, up to `count` anchors, nearest first."""
        distances, numbers = self._index.search(keys, count)
        return [
            [
                self._hit(number, distance)
                for distance, number in zip(*row, strict=True)
                if number >= 0
            ]
            for row in zip(distances.tolist(), numbers.tolist(), strict=True)
        ]

    def _hit(self, number: int, squared_distance: float) -> Hit:
        identity, trace, anchor = self._anchors[number]
        return Hit(self.resolve(identity), trace, anchor, max(0.0, squared_distance) ** 0.5)
