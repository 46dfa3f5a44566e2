"""The owner: it turns what actors have seen into entries for the journal."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from morph_dist.control.threads import threads
from morph_dist.core.journal import Entry, Joint, News
from morph_dist.core.settings import MemorySettings
from morph_dist.memory.backfill import backfill
from morph_dist.memory.casework import dossier
from morph_dist.memory.chores import Admit, Chore, Inspect, Refresh, Report
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.inquiry import (
    UNKNOWN,
    WHEN_SHOWN,
    Bond,
    Inquiry,
    Rigour,
    Sighting,
)
from morph_dist.perception.solids.shapes import Shapes, views_of
from morph_dist.perception.solids.substrate import Substrate

MOST_ANCHORS = 24
ANCHOR_SPACING_RAD = math.radians(20)

_End = tuple[int, np.ndarray]
"""Of a joint: an identity, and the pivot in its frame."""


class Owner:
    """Its changes count only once they are in the journal, from which a new owner starts."""

    def __init__(self, substrate: Substrate, settings: MemorySettings) -> None:
        self._substrate = substrate
        self._settings = settings
        self.memory = Memory(substrate.lineage)
        self._shapes = Shapes(self.memory)

    def hear(self, news: News) -> None:
        """A new owner is told the whole journal. One that has written it needs only the encoder."""
        if news.start != self.memory.position:
            raise RuntimeError(f"memory has {self.memory.position} of {news.start} entries")
        self._substrate.adopt(news.encoder)
        self.memory.extend(news.entries)

    @threads(1)
    def admit(self, sightings: Sequence[Sighting]) -> list[Entry]:
        entries = []
        ends: dict[bytes, _End] = {}
        for sighting in sightings:
            if not (checked := self.check(sighting)):
                continue
            if entry := self._entry(checked):
                self.memory.apply(entry)
                entries.append(entry)
            identity = entry.identity if entry else checked.identity
            for bond in sighting.bonds if identity != UNKNOWN else ():
                end = identity, (checked.trace.pose[0] @ bond.pivot)[:3]
                if entry := self._joining(ends.setdefault(bond.token, end), end, bond, checked):
                    self.memory.apply(entry)
                    entries.append(entry)
        return entries

    @threads(1)
    def work(self, news: News, chore: Chore) -> Report:
        self.hear(news)
        memory, substrate = self.memory, self._substrate
        match chore:
            case Admit(sightings):
                return Report(self.admit(sightings))
            case Inspect(first_recent, settings):
                return Report(
                    [], dossier=dossier(memory, substrate.lineage, first_recent, settings)
                )
            case Refresh(share, start):
                changes, resume_at = backfill(memory, substrate, share, start)
                memory.extend(changes)
                return Report(changes, resume_at=resume_at)

    def close(self) -> None:
        """There is nothing to release."""

    def check(self, sighting: Sighting) -> Sighting | None:
        """Another world may have met the same new thing meanwhile, so the encounter is relived."""
        if sighting.identity != UNKNOWN or sighting.position == self.memory.position:
            return sighting
        first, *later = views_of(sighting.trace)
        was_shown = sighting.name is not None
        rigour = WHEN_SHOWN if was_shown else Rigour.in_passing(self._settings.vigilance)
        inquiry = Inquiry(self._substrate, self._shapes, rigour, first)
        for view in later:
            inquiry.commit(view.frame, view.moment - 1)
            inquiry.study(view, inquiry.settle(view))
        if not inquiry.belief.hypotheses:
            return sighting
        relived = inquiry.conclude()
        return relived and replace(relived, name=sighting.name)

    def _entry(self, sighting: Sighting) -> Entry | None:
        """Keys are made here, since the encoder may have changed since the sighting."""
        identity, trace = sighting.identity, sighting.trace
        if identity != UNKNOWN:
            trace = trace[self._new_sides(sighting)]
            if not len(trace) and (sighting.name is None or sighting.name in self.memory.named):
                return None
        elif len(self.memory) < self._settings.identities:
            identity = self.memory.next_identity
        else:
            return None
        if len(trace):
            trace = replace(trace, key=self._substrate.keys(trace.image))
        return Entry(identity, trace, self._substrate.lineage.version, name=sighting.name)

    def _joining(self, first: _End, second: _End, bond: Bond, seen: Sighting) -> Entry | None:
        """None until both ends have come, and for a composite that is known."""
        parts = first[0], second[0]
        if parts[0] == parts[1] or frozenset(parts) in self.memory.composites:
            return None
        joint = Joint(parts, bond.kind, np.array([first[1], second[1]]), bond.log_odds)
        return Entry(parts[1], seen.trace[:0], self._substrate.lineage.version, joint=joint)

    def _new_sides(self, sighting: Sighting) -> list[int]:
        """A known identity takes only anchors from sides that it lacks."""
        viewpoints = list(self._shapes[self.memory.resolve(sighting.identity)].viewpoints)
        wanted = []
        for at, view in enumerate(views_of(sighting.trace)):
            is_new = np.max(viewpoints @ view.viewpoint) < math.cos(ANCHOR_SPACING_RAD)
            if is_new and len(viewpoints) < MOST_ANCHORS:
                viewpoints.append(view.viewpoint)
                wanted.append(at)
        return wanted
