"""The time from sensing to dispatch, for one body on one core."""

import time
from collections import defaultdict
from typing import Any

import numpy as np

from morph_dist.bench.control.trials import Contender
from morph_dist.control.agent import Agent
from morph_dist.control.planning.pilot import Pilot
from morph_dist.control.planning.planner import Planner
from morph_dist.control.products import TILE_ROWS
from morph_dist.worlds.lift import LiftWorlds

WARM_UP_DECISIONS = 5
SEARCH_DECISIONS = 100
UNSAMPLED = 2
"""The deterministic candidate and its refinement."""


class _TimedPilot(Pilot):
    def propose(self, *arguments: Any) -> None:
        self.started_s = time.perf_counter()
        super().propose(*arguments)


def latency(policy: Contender, seeds: np.ndarray, decisions: int) -> dict[str, Any]:
    """Milliseconds by stage, at the median and the 99th percentile."""
    long = policy.planning(mode="long")
    stages = _measure(long, seeds, decisions)
    deadline_ms = 1000 * policy.networks.spec.decision_s
    candidates = long.settings.candidates

    def fits(tiles: int) -> bool:
        wider = long.planning(candidates=tiles * TILE_ROWS - UNSAMPLED)
        total_ms = _measure(wider, seeds, min(decisions, SEARCH_DECISIONS))["total"]["p99_ms"]
        return total_ms <= deadline_ms

    # Candidates are rolled in whole tiles. The search starts at the most that the medians allow.
    tile_ms = stages["rollouts"]["median_ms"] / -(-(candidates + UNSAMPLED) // TILE_ROWS)
    other_ms = stages["total"]["median_ms"] - stages["rollouts"]["median_ms"]
    tiles = max(0, int((deadline_ms - other_ms) / tile_ms))
    while tiles and not fits(tiles):
        tiles -= max(1, tiles // 16)
    return {
        "candidates": candidates,
        "decisions": decisions,
        "stages": stages,
        "short_total": _measure(policy.planning(mode="short"), seeds, decisions)["total"],
        "most_candidates": max(0, tiles * TILE_ROWS - UNSAMPLED),
    }


def _measure(contender: Contender, seeds: np.ndarray, decisions: int) -> dict[str, Any]:
    worlds, agent = LiftWorlds(1, "train"), Agent(contender.networks, 1)
    planner = Planner(contender.networks, contender.calibration, contender.settings)
    agent.pilot = pilot = _TimedPilot(planner, 1)
    times_s = defaultdict(list)
    fresh, episode = np.ones(1, bool), 0
    for _ in range(WARM_UP_DECISIONS + decisions):
        if fresh[0]:
            worlds.reset(np.zeros(1, int), seeds[[episode % len(seeds)]])
            episode += 1
        start_s = time.perf_counter()
        agent.observe(worlds.sense(), fresh)
        sensed_s = time.perf_counter()
        decision = agent.decide(None)
        total_s = time.perf_counter() - start_s
        assert pilot.plan, "without a deadline there is always a plan"
        stages = {"sensing": sensed_s - start_s, "policy": pilot.started_s - sensed_s}
        stages |= pilot.plan.stage_s
        stages |= {"dispatch": total_s - sum(stages.values()), "total": total_s}
        for name, duration_s in stages.items():
            times_s[name].append(duration_s)
        outcome = worlds.step(np.ones(1, bool), decision.command)
        fresh = outcome.terminal | outcome.cut_off | outcome.broken
    times_ms = {name: 1000 * np.array(each[WARM_UP_DECISIONS:]) for name, each in times_s.items()}
    return {
        name: {"median_ms": float(np.median(each)), "p99_ms": float(np.quantile(each, 0.99))}
        for name, each in times_ms.items()
    }
