"""The reviewer: it plays candidates on episodes that training never sees."""

from dataclasses import dataclass

import numpy as np

from morph_dist.control.episodes import play
from morph_dist.control.networks import Networks
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Weights
from morph_dist.core.reviews import Evidence, Review
from morph_dist.core.settings import ReviewerSettings
from morph_dist.display.film import Gif, preview
from morph_dist.reviewer.verdict import judge


@dataclass(frozen=True)
class Finding:
    review: Review
    gif: Gif | None


class Reviewer:
    """Every candidate meets the same `seeds`, so all comparisons are paired."""

    def __init__(
        self,
        worlds: Worlds,
        stage: Worlds,
        networks: Networks,
        seeds: np.ndarray,
        settings: ReviewerSettings,
    ) -> None:
        """`stage` is a single world, for filming."""
        self._worlds = worlds
        self._stage = stage
        self._networks = networks
        self._seeds = seeds
        self._settings = settings

    def review(self, candidate: Weights, best: Evidence | None, film: bool) -> Finding:
        self._networks.adopt(candidate)
        episodes = play(self._worlds, self._networks, self._seeds)
        has_success = self._networks.spec.has_success
        evidence = Evidence(
            episodes=len(self._seeds),
            mean_return=float(episodes.returns.mean()),
            success_rate=float(episodes.successes.mean()) if has_success else None,
            predicted_value=float(episodes.predicted_values.mean()),
            real_value=float(episodes.real_values.mean()),
        )
        gif = preview(self._stage, self._networks, self._seeds[0]) if film else None
        return Finding(Review(evidence, best, judge(evidence, best, self._settings)), gif)

    def close(self) -> None:
        self._worlds.close()
        self._stage.close()
