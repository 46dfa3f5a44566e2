"""The owner: it turns what actors have seen into entries for the journal."""

import math
from collections.abc import Sequence

import numpy as np

from morph_dist.control.threads import threads
from morph_dist.core.journal import Entry
from morph_dist.core.settings import MemorySettings
from morph_dist.perception.memory import Memory
from morph_dist.perception.perceiver import ENCODER_VERSION
from morph_dist.perception.solids.inquiry import UNKNOWN, Inquiry, Sighting
from morph_dist.perception.solids.shapes import Shapes, views_of
from morph_dist.perception.solids.substrate import Substrate

MOST_ANCHORS = 24
ANCHOR_SPACING_RAD = math.radians(20)


class Owner:
    """Its entries count only once they are in the journal, from which a new owner starts."""

    def __init__(self, substrate: Substrate, settings: MemorySettings) -> None:
        self._substrate = substrate
        self._settings = settings
        self.memory = Memory(substrate.encoder.key_size)
        self._shapes = Shapes(self.memory)

    def restore(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.memory.apply(entry)

    @threads(1)
    def admit(self, sightings: Sequence[Sighting], position: int) -> list[Entry]:
        """The entries that follow the journal's first `position`."""
        if position != self.memory.position:
            raise RuntimeError(f"memory has {self.memory.position} of {position} entries")
        entries = []
        for sighting in sightings:
            checked = self.check(sighting)
            if checked and (entry := self._entry(checked)):
                self.memory.apply(entry)
                entries.append(entry)
        return entries

    def close(self) -> None:
        """There is nothing to release."""

    def check(self, sighting: Sighting) -> Sighting | None:
        """Another world may have met the same new thing meanwhile, so the encounter is relived."""
        if sighting.identity != UNKNOWN or sighting.position == self.memory.position:
            return sighting
        first, *later = views_of(sighting.trace)
        inquiry = Inquiry(self._substrate, self._shapes, self._settings.vigilance, first)
        for view in later:
            inquiry.commit(view.frame, view.moment - 1)
            inquiry.study(view, inquiry.settle(view))
        return inquiry.conclude() if inquiry.belief.hypotheses else sighting

    def _entry(self, sighting: Sighting) -> Entry | None:
        """A known identity takes only anchors from sides that it lacks."""
        if sighting.identity == UNKNOWN:
            if len(self.memory) >= self._settings.identities:
                return None
            return Entry(self.memory.next_identity, sighting.trace, ENCODER_VERSION)
        viewpoints = list(self._shapes[self.memory.resolve(sighting.identity)].viewpoints)
        wanted = []
        for at, view in enumerate(views_of(sighting.trace)):
            is_new = np.max(viewpoints @ view.viewpoint) < math.cos(ANCHOR_SPACING_RAD)
            if is_new and len(viewpoints) < MOST_ANCHORS:
                viewpoints.append(view.viewpoint)
                wanted.append(at)
        return Entry(sighting.identity, sighting.trace[wanted], ENCODER_VERSION) if wanted else None
