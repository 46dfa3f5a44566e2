"""An agent's side of identity memory: a copy that follows the journal, and what it reports."""

from collections import defaultdict
from functools import partial

from morph_dist.core.journal import News
from morph_dist.core.settings import MemorySettings
from morph_dist.perception.memory import Memory
from morph_dist.perception.overload import Overload
from morph_dist.perception.solids.inquiry import UNKNOWN, Inquiry, Rigour, Sighting
from morph_dist.perception.solids.shapes import Shapes
from morph_dist.perception.solids.substrate import Substrate


class Attention:
    """It never writes to its memory itself."""

    def __init__(
        self, settings: MemorySettings, substrate: Substrate, memory: Memory, rigour: Rigour
    ) -> None:
        self.substrate = substrate
        self.memory = memory
        self._inquire = partial(Inquiry, substrate, Shapes(memory), rigour)
        self._overload = Overload(settings.backlog)
        self._backlog = 0
        self._sightings: list[Sighting] = []
        self._samples: dict[str, list[float]] = defaultdict(list)

    def hear(self, news: News) -> None:
        """A ticket that is open keeps the forecast of the encoder that froze it.

        A new actor is first told the entries that its forerunner lacked. Those it ignores.
        """
        self.substrate.adopt(news.encoder)
        self._backlog = news.backlog
        if news.start <= self.memory.position:
            self.memory.extend(news.entries[self.memory.position - news.start :])

    def hand_over(self) -> tuple[list[Sighting], dict[str, list[float]]]:
        """What is for the owner, and what is for the dashboard."""
        gathered = self._sightings, self._samples
        self._sightings, self._samples = [], defaultdict(list)
        return gathered

    def _report(self, sighting: Sighting | None) -> None:
        """Overload changes what is kept, and never what is matched."""
        self._overload.update(self._backlog + len(self._sightings))
        is_paused = self._overload.is_paused
        is_new = sighting is not None and sighting.identity == UNKNOWN
        self._samples["identity/merged"].append(sighting is not None and not is_new)
        self._samples["identity/confirmed"].append(is_new and not is_paused)
        self._samples["identity/paused"].append(is_paused)
        if sighting and not is_paused:
            self._sightings.append(sighting)
