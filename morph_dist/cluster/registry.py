"""Carries sightings to the memory role, and its entries through the journal to the actors."""

import copy
from collections.abc import Sequence
from functools import partial

from morph_dist.cluster.outages import Disk
from morph_dist.core.journal import Entry, Journal, News
from morph_dist.core.run import Status
from morph_dist.perception.solids.inquiry import Sighting

SIGHTINGS_PER_JOB = 64


class Registry:
    """Nobody hears of an identity until its entry is on disk, beside the run's other files."""

    def __init__(self, journal: Journal, disk: Disk, status: Status) -> None:
        self._journal = journal
        self._disk = disk
        self._status = status
        self.entries: list[Entry] = []
        self.waiting: list[Sighting] = []
        """They stay here until they have been answered, so a lost owner loses none."""
        self._offered = 0
        self._positions: dict[str, int] = {}
        self._identities: set[int] = set()
        self._publish(journal.read())

    def news(self, actor: str) -> News:
        start = self._positions.get(actor, 0)
        return News(start, self.entries[start:], len(self.waiting))

    def hear(self, actor: str, sightings: Sequence[Sighting], position: int) -> None:
        self._positions[actor] = position
        self.waiting += sightings

    def offer(self) -> list[Sighting]:
        offered = self.waiting[:SIGHTINGS_PER_JOB]
        self._offered = len(offered)
        return offered

    def take(self, entries: Sequence[Entry]) -> None:
        """The owner's answer to the last offer."""
        if entries:
            self._disk.write(partial(self._journal.append, entries))
        del self.waiting[: self._offered]
        self._publish(entries)

    def _publish(self, entries: Sequence[Entry]) -> None:
        self.entries += copy.deepcopy(entries)
        self._identities.update(entry.identity for entry in entries)
        self._status.identities = len(self._identities)
        self._status.journal_position = len(self.entries)
