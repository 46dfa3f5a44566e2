"""Trains a clone of the promoted encoder on the failure that memory has reported."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from morph_dist.core.records import Weights
from morph_dist.core.settings import EncoderSettings
from morph_dist.perception.solids import fitting
from morph_dist.perception.solids.dossier import Study
from morph_dist.perception.solids.migration import Migration
from morph_dist.perception.solids.substrate import substrate_of

SEEDS = 64
"""Identities that a batch starts from. Each brings its rival."""
METRIC_RATE = 4e-3
FORECAST_RATE = 1e-3
VIEWS_PER_UPDATE = 64
"""Reading this many takes about as long as an update."""
MOST_ENCOUNTERS = 64
"""Recent ones that the decoder learns from, beside the old."""
FORECAST_COST = 8
"""An update of the decoder counts as this many."""


class Candidate:
    """It works a few updates at a time, so that control goes on learning meanwhile."""

    def __init__(self, promoted: Weights, study: Study, settings: EncoderSettings) -> None:
        self._substrate = substrate_of(promoted)
        self._study = study
        self._settings = settings
        self._random = np.random.default_rng(len(study.anchors))
        self._work = self._fit_metric() if study.failure == "retrieval" else self._fit_forecasts()

    def train(self, updates: int | None = None) -> Weights | None:
        """Gives the candidate, with its place in the lineage, once its budget is spent."""
        done = sum(1 for _ in itertools.islice(self._work, updates))
        return None if done == updates else self._substrate.weights()

    def _fit_metric(self) -> Iterator[None]:
        anchors, settings = self._study.anchors, self._settings
        invariants = []
        for at in range(0, len(anchors), VIEWS_PER_UPDATE):
            invariants.append(self._substrate.invariants(anchors.image[at : at + VIEWS_PER_UPDATE]))
            yield
        migration = Migration(self._substrate, torch.cat(invariants), len(anchors))
        carried, versions = torch.tensor(anchors.carried), torch.tensor(anchors.version)
        starts = anchors.starts
        chances = self._chances(anchors.is_recent[starts])

        def loss() -> Tensor:
            seeds = self._random.choice(len(starts), SEEDS, p=chances)
            identities = self._random.permutation(np.union1d(seeds, self._study.rival[seeds]))
            if not settings.replay:
                identities = identities[chances[identities] > 0]
            views = torch.from_numpy(anchors.pairs(identities, self._random))
            return migration.loss(views, carried[views[1]], versions[views[1]], settings.migration)

        yield from fitting.descend(migration, loss, settings.updates, METRIC_RATE)
        migration.finish(is_fitted=settings.migration > 0)

    def _chances(self, is_recent: np.ndarray) -> np.ndarray:
        """The old take their share. The rest is halved between the recent and their failures."""
        failing = is_recent * (1 - self._study.hit_share)
        replay = self._settings.replay
        groups = ((1 - replay) / 2, failing), ((1 - replay) / 2, is_recent), (replay, ~is_recent)
        chances = np.sum([share * group / max(group.sum(), 1e-9) for share, group in groups], 0)
        return chances / chances.sum() if chances.any() else np.full(len(chances), 1 / len(chances))

    def _fit_forecasts(self) -> Iterator[None]:
        """The group path learns first, and then the residual alone. No key moves."""
        anchors, substrate = self._study.anchors, self._substrate
        replayed = round(2 * MOST_ENCOUNTERS * self._settings.replay)
        encounters = anchors[anchors.is_recent].encounters(MOST_ENCOUNTERS)
        encounters += anchors[~anchors.is_recent].encounters(replayed)
        data = fitting.transitions(encounters, self._random)
        updates = max(1, self._settings.updates // FORECAST_COST // 2)
        for fit in (fitting.fit_group_path, fitting.fit_residual):
            for _ in fit(substrate, data, updates, FORECAST_RATE, self._random):
                yield from [None] * FORECAST_COST
        substrate.lineage.promote(np.eye(substrate.lineage.size), substrate.lineage.size)
