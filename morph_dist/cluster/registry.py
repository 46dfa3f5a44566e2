"""Carries sightings to the memory role, and its entries through the journal to the actors."""

import copy
from collections.abc import Sequence
from functools import partial

from morph_dist.cluster.outages import Disk
from morph_dist.core.journal import Change, Entry, Journal, News
from morph_dist.core.records import Weights
from morph_dist.core.releases import version_of
from morph_dist.core.run import Status
from morph_dist.memory.chores import Admit, Chore
from morph_dist.perception.solids.inquiry import Sighting

SIGHTINGS_PER_JOB = 64


class Registry:
    """Nobody hears of an identity or an encoder until it is on disk, with the run's other files."""

    def __init__(self, journal: Journal, encoder: Weights, disk: Disk, status: Status) -> None:
        self._journal = journal
        self._disk = disk
        self._status = status
        self.entries: list[Change] = []
        self.waiting: list[Sighting] = []
        """They stay here until they have been answered, so a lost owner loses none."""
        self._positions: dict[str, int] = {}
        self._identities: set[int] = set()
        status.composites = 0
        self._publish(journal.read())
        self.promote(encoder)

    def promote(self, encoder: Weights) -> None:
        self.encoder = encoder
        self._status.encoder_version = version_of(encoder)

    def news(self, actor: str) -> News:
        return self.news_from(self._positions.get(actor, 0))

    def news_from(self, start: int) -> News:
        return News(start, self.entries[start:], len(self.waiting), self.encoder)

    def hear(self, actor: str, sightings: Sequence[Sighting], position: int) -> None:
        self._positions[actor] = position
        self.waiting += sightings

    def offer(self) -> Admit:
        """The ends of a joint lie together, and are not parted."""
        count = SIGHTINGS_PER_JOB
        while count < len(self.waiting) and self.waiting[count].bonds:
            count += 1
        return Admit(self.waiting[:count])

    def take(self, chore: Chore, changes: Sequence[Change]) -> None:
        """The owner's answer."""
        if changes:
            self._disk.write(partial(self._journal.append, changes))
        if isinstance(chore, Admit):
            del self.waiting[: len(chore.sightings)]
        self._publish(changes)

    def _publish(self, changes: Sequence[Change]) -> None:
        self.entries += copy.deepcopy(changes)
        self._identities.update(each.identity for each in changes if isinstance(each, Entry))
        self._status.identities = len(self._identities)
        self._status.composites += sum(
            isinstance(each, Entry) and each.joint is not None for each in changes
        )
        self._status.journal_position = len(self.entries)
