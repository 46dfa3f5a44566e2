"""The things that a deployed agent has been shown, beside those that its release knows."""

from dataclasses import replace
from typing import TYPE_CHECKING

from morph_dist.core.journal import Entry, Journal
from morph_dist.core.protocols import CloseUps

if TYPE_CHECKING:
    from morph_dist.perception.solids.seeker import Seeker

FIRST_IDENTITY = 10**9
"""Far beyond any that a run will issue."""


class Acquaintance:
    def __init__(self, seeker: "Seeker") -> None:
        self.seeker = seeker
        self.memory = seeker.memory
        self._pages = 0

    def catch_up(self, things: Journal) -> None:
        """They are few, so their keys are made afresh, and suit whichever encoder is in use."""
        substrate = self.seeker.substrate
        for entry in things.read(self._pages):
            assert isinstance(entry, Entry)
            trace = replace(entry.trace, key=substrate.keys(entry.trace.image))
            self.memory.apply(Entry(entry.identity, trace, substrate.lineage.version))
        self._pages = things.pages

    def meet(self, pictures: CloseUps) -> int | Entry | None:
        """A known identity, the entry for a new one, or None if the tickets settle nothing."""
        inquiry = self.seeker.meet(pictures)
        sighting = inquiry.conclude() if inquiry else None
        if sighting is None or sighting.identity in self.memory.traces:
            return sighting.identity if sighting else None
        identity = max(FIRST_IDENTITY, self.memory.next_identity)
        return Entry(identity, sighting.trace, self.seeker.substrate.lineage.version)
