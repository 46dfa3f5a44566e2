"""The product's memory and slow loop in one process, with the truth kept beside them."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from morph_dist.core.journal import Backfill, News
from morph_dist.core.records import Weights
from morph_dist.core.settings import EncoderSettings, MemorySettings
from morph_dist.learner.candidate import Candidate
from morph_dist.memory.casework import SHORTLIST, dossier
from morph_dist.memory.chores import Refresh
from morph_dist.memory.owner import Owner
from morph_dist.perception.grouping import EVERYTHING
from morph_dist.perception.solids.closeups import eye_of, faced_view
from morph_dist.perception.solids.dossier import Dossier
from morph_dist.perception.solids.inquiry import UNKNOWN, Sighting
from morph_dist.perception.solids.seeker import Seeker
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.fetch_objects import SIBLINGS, Ball, ball_of, showing

QUERIES = 4
"""Views of each object that memory never has."""
_FIRST_LINE = 1000
_COHORTS_OF_A_SEED = 100
_FIRST_OBJECT = SIBLINGS * 10**13


@dataclass(frozen=True)
class Arrival:
    number: int
    ball: Ball
    queries: np.ndarray


def cohort(seed: int, index: int, objects: int) -> list[Arrival]:
    """Families of look-alikes from a product line that has not been seen before."""
    line = _FIRST_LINE + seed * _COHORTS_OF_A_SEED + index
    random, arrivals = np.random.default_rng(line), []
    first = _FIRST_OBJECT + SIBLINGS * line * 10**5
    for number in range(first, first + objects):
        ball = ball_of(number, "train", range(line, line + 1))
        pictures = showing(ball, random, QUERIES)
        views = (faced_view(eye_of(pictures, at, EVERYTHING)) for at in range(QUERIES))
        arrivals.append(Arrival(number, ball, np.array([v.image for v in views if v], np.float16)))
    return arrivals


class Library:
    def __init__(self, settings: EncoderSettings) -> None:
        self.settings = settings
        self.substrate = shipped()
        self._owner = Owner(self.substrate, MemorySettings(identities=10**7))
        self.memory = self._owner.memory
        self._seeker = Seeker(MemorySettings(), self.substrate, self.memory)
        self.founders: dict[int, int] = {}
        """The object that each identity was made for."""
        self.re_encoded = 0
        self._first_recent = 0

    def meet(self, arrival: Arrival) -> Sighting | None:
        """Show the object, and keep what the tickets make of it."""
        inquiry = self._seeker.meet(showing(arrival.ball, np.random.default_rng(arrival.number)))
        self._seeker.hand_over()
        sighting = None if inquiry is None else inquiry.conclude()
        if sighting:
            self.admit(arrival, sighting)
        return sighting

    def admit(self, arrival: Arrival, sighting: Sighting) -> None:
        if sighting.identity == UNKNOWN:
            self.founders[self.memory.next_identity] = arrival.number
        self._owner.admit([replace(sighting, position=self.memory.position)])

    def inspect(self) -> Dossier | None:
        return dossier(self.memory, self.substrate.lineage, self._first_recent, self.settings)

    def train(self, case: Dossier) -> Weights:
        candidate = Candidate(self.substrate.weights(), case.study, self.settings).train()
        assert candidate
        return candidate

    def promote(self, candidate: Weights) -> None:
        self._first_recent = self.memory.next_identity
        start: int | None = 0
        while start is not None:
            news = News(self.memory.position, [], 0, candidate)
            report = self._owner.work(news, Refresh(self.settings.backfill, start))
            start = report.resume_at
            self.re_encoded += sum(len(c.key) for c in report.changes if isinstance(c, Backfill))

    def nearest(self, sighting: Sighting) -> tuple[int, float]:
        """By keys alone: the identity that most views retrieve, and their median distance."""
        found = self.memory.shortlist(self.substrate.keys(sighting.trace.image), SHORTLIST)
        if not (hits := [each[0] for each in found if each]):
            return UNKNOWN, math.inf
        identity = statistics.mode(hit.identity for hit in hits)
        return identity, statistics.median(hit.distance for hit in hits)

    def top_1(self, arrivals: Sequence[Arrival], is_re_encoded: bool = False) -> float:
        """The share of their queries whose nearest anchor in all of memory is one of their own."""
        truth, queries = self._queries(arrivals)
        if is_re_encoded:
            traces = [(each, t) for each, traces in self.memory.traces.items() for t in traces]
            keys = self.substrate.keys(np.concatenate([trace.image for _, trace in traces]))
            owners = [each for each, trace in traces for _ in range(len(trace))]
            found = [owners[at] for at in (queries @ keys.T).argmax(1)]
        else:
            found = [hits[0].identity for hits in self.memory.shortlist(queries, SHORTLIST)]
        return float(np.mean([self.founders[each] for each in found] == truth))

    def one_shot(self, arrivals: Sequence[Arrival]) -> float:
        """Top-1 among these objects alone, when each is known by a single other view."""
        keys = np.array([self.substrate.keys(arrival.queries) for arrival in arrivals])
        found = np.einsum("aqk,bgk->qgab", keys, keys).argmax(3)
        return float((found == np.arange(len(keys)))[~np.eye(QUERIES, dtype=bool)].mean())

    def _queries(self, arrivals: Sequence[Arrival]) -> tuple[np.ndarray, np.ndarray]:
        truth = np.repeat([arrival.number for arrival in arrivals], QUERIES)
        return truth, self.substrate.keys(np.concatenate([each.queries for each in arrivals]))
