"""Imagine continuations of the policies, and pick the one that is surest to be worth most."""

import time
from typing import NamedTuple

import numpy as np

from morph_dist.control.networks import Networks
from morph_dist.control.planning import sensitivity
from morph_dist.control.planning.calibration import HORIZONS, Calibration, fingerprint
from morph_dist.control.planning.factors import Layout
from morph_dist.control.planning.imagination import Futures, Imagination, Situation
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.settings import PlannerSettings

NOISE_CYCLE = 64
"""Noise is drawn once and indexed by an episode's step, so a plan depends on nothing else."""
NOISE_STEPS = 8
NOISE_KEPT = 0.8
"""From one imagined step to the next. Fresh noise at each would drown the first command's part."""
PROBE_STEPS = 3
PROBE_DEVIATIONS = 0.3
DESIRED_GAIN = 1.6
"""Of worth, in utility units."""
RIDGE = 0.16


class Plan(NamedTuple):
    """Each `[world, ...]`. Candidate 0 is the deterministic continuation."""

    futures: Futures
    scores: np.ndarray
    """`[world, candidate]`. Minus infinity outside the calibrated conditions."""
    chosen: np.ndarray
    stage_s: dict[str, float]

    @property
    def is_qualified(self) -> np.ndarray:
        """Where a calibrated candidate beats what the feedback policy would do anyway."""
        return self.chosen > 0

    def of_chosen(self, by_candidate: np.ndarray) -> np.ndarray:
        return by_candidate[np.arange(len(self.chosen)), self.chosen]


class Planner:
    """Holds its own copy of the networks, so its calibration cannot go out of date."""

    def __init__(
        self, networks: Networks, calibration: Calibration, settings: PlannerSettings
    ) -> None:
        if calibration.subject != fingerprint(networks):
            raise MorphError(
                "The planner's calibration was measured on other weights or another utility, so "
                "it is void. Use a release with the calibration that it came with."
            )
        self.imagination = Imagination(networks)
        self.calibration = calibration
        self.settings = settings
        layout = Layout(networks.spec)
        self._steered = layout.steered
        self._channels = layout.channels[layout.steered]
        horizon, count = HORIZONS[settings.mode], settings.candidates
        random = np.random.default_rng(0)
        half = random.standard_normal((NOISE_CYCLE, (count + 1) // 2, networks.spec.action_size))
        self._motor_noise = settings.spread * np.hstack([half, -half])[:, :count]
        self._goal_noise = random.gumbel(size=(NOISE_CYCLE, count, networks.settings.goals + 1))
        contacts = len(networks.model.touch)
        self._contact_noise = random.logistic(size=(NOISE_CYCLE, horizon, contacts))
        self._profile = NOISE_KEPT ** np.arange(NOISE_STEPS)
        self._weights = np.append(np.full(len(self._channels), settings.intention), 1)

    def plan(self, situation: Situation, step: np.ndarray, targets: np.ndarray) -> Plan:
        """`step` counts each episode's decisions. `targets` are the factors' desired relations."""
        times_s = [time.perf_counter()]
        phase = step % NOISE_CYCLE
        centres = [np.zeros_like(situation.filter_state)]
        if self.settings.refine:
            centres.append(self._refinement(situation, targets))
        sampled = centres[-1][:, None] + self._motor_noise[phase]
        offsets = np.hstack([np.stack(centres, 1), sampled])
        times_s.append(time.perf_counter())
        futures = self.imagination.futures(
            situation,
            motor_noise=offsets[:, :, None] * self._profile[:, None],
            contact_noise=self._contact_noise[phase],
            goal_noise=np.pad(self._goal_noise[phase], ((0, 0), (len(centres), 0), (0, 0))),
            channels=self._channels,
        )
        times_s.append(time.perf_counter())
        scores = self._score(futures)
        chosen = scores.argmax(1)
        times_s.append(time.perf_counter())
        stages = zip(("refinement", "rollouts", "selection"), np.diff(times_s), strict=True)
        return Plan(futures, scores, chosen, dict(stages))

    def _refinement(self, situation: Situation, targets: np.ndarray) -> np.ndarray:
        """The noise that, to first order, nears the targets and gains worth."""
        profile, channels = self._profile[:PROBE_STEPS], self._channels
        found = sensitivity.probe(self.imagination, situation, channels, profile, PROBE_DEVIATIONS)
        gain = np.full((len(targets), 1), DESIRED_GAIN * self.calibration.value.passed)
        discrepancy = np.hstack([targets[:, self._steered] - found.outcome[:, :-1], gain])
        return sensitivity.correction(found.jacobian, discrepancy, self._weights, RIDGE)

    def _score(self, futures: Futures) -> np.ndarray:
        bounds = self.calibration.bound(self.settings.mode, futures)
        if self.settings.cautious:
            bounds[:, 0] = 0
        scores = futures.utility_sum - bounds
        if self.calibration.value.passed:
            scores += futures.terminal_value
        return np.where(np.isnan(scores), -np.inf, scores)


def planner_of(networks: Networks, release: Weights, settings: PlannerSettings) -> Planner | None:
    """For `networks` that hold the release's weights. None if the planner is off."""
    is_off = settings.mode == "off"
    return None if is_off else Planner(networks, Calibration.of(release), settings)
