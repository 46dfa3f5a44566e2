"""The reviewer: it plays candidates on episodes that training never sees."""

from dataclasses import dataclass, field

import numpy as np

from morph_dist.control.networks import Networks
from morph_dist.control.released import Player
from morph_dist.control.tape import Tape
from morph_dist.control.threads import threads
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release
from morph_dist.core.reviews import Evidence, Review
from morph_dist.core.settings import MemorySettings, ReviewerSettings
from morph_dist.display.film import Gif, preview
from morph_dist.perception.solids.dossier import Anchors, Failure
from morph_dist.perception.solids.seeker import overlay
from morph_dist.reviewer.calibration import calibrate
from morph_dist.reviewer.gate import judge_encoder
from morph_dist.reviewer.trial import measure
from morph_dist.reviewer.verdict import judge


@dataclass(frozen=True)
class Finding:
    review: Review
    gif: Gif | None
    calibration: Weights = field(default_factory=dict)
    """The planner's, for control that has passed. It joins the release's weights."""


class Reviewer:
    """Every candidate meets the same `seeds`, so all comparisons are paired."""

    def __init__(
        self,
        worlds: Worlds,
        stage: Worlds,
        networks: Networks,
        seeds: np.ndarray,
        settings: ReviewerSettings,
        memory_settings: MemorySettings,
    ) -> None:
        """`stage` is a single world, for filming."""
        self._worlds = worlds
        self._stage = stage
        self._networks = networks
        self._seeds = seeds
        self._settings = settings
        self._memory_settings = memory_settings

    @threads(1)
    def review(
        self, candidate: Weights, encoder: Weights, best: Evidence | None, film: bool
    ) -> Finding:
        tape = Tape(self._networks.spec)
        evidence = self._play(candidate, encoder, tape)
        verdict = judge(evidence, best, self._settings)
        calibration = calibrate(self._networks, tape.rows()).stored() if verdict.passed else {}
        gif = preview(self._stage, self._player(encoder), self._seeds[0]) if film else None
        return Finding(Review(evidence, best, verdict), gif, calibration)

    @threads(1)
    def review_encoder(
        self,
        candidate: Weights,
        release: Release,
        best: Evidence,
        anchors: Anchors,
        failure: Failure,
    ) -> Finding:
        """The latest `release` has the encoder to beat, and the policy that must still work.

        That policy is held to the `best` release's evidence, so that small losses cannot add up.
        """
        trial = measure(release.encoder, candidate, anchors, failure)
        evidence, verdict = release.evidence, judge_encoder(trial)
        if verdict.passed and self._networks.spec.has_errands:
            evidence = self._play(release.weights, candidate)
            verdict = judge_encoder(trial, judge(evidence, best, self._settings))
        return Finding(Review(evidence, best, verdict, trial), None)

    def close(self) -> None:
        self._worlds.close()
        self._stage.close()

    def _play(self, weights: Weights, encoder: Weights, tape: Tape | None = None) -> Evidence:
        self._networks.adopt(weights)
        episodes = self._player(encoder).play(self._worlds, self._seeds, listen=tape)
        has_success = self._networks.spec.has_success
        return Evidence(
            episodes=len(self._seeds),
            mean_return=float(episodes.returns.mean()),
            success_rate=float(episodes.successes.mean()) if has_success else None,
            predicted_value=float(episodes.predicted_values.mean()),
            real_value=float(episodes.real_values.mean()),
        )

    def _player(self, encoder: Weights) -> Player:
        """Memory starts empty, so that every review meets the same one."""
        seeker = overlay(self._networks.spec, self._memory_settings, encoder)
        return Player(self._networks, seeker, None)
