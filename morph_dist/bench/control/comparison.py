"""Five controllers on the same episodes of five conditions."""

import dataclasses
import sys
from typing import Any

import numpy as np

from morph_dist.bench.control.trials import Condition, Contender, Trial
from morph_dist.control.networks import Networks
from morph_dist.core.statistics import wilson_interval
from morph_dist.worlds.disturbances import Disturbance

SEVERITIES = {
    "push": ("push_n", 10.0, 90.0),
    "moved ball": ("shift_m", 0.01, 0.09),
    "heavier ball": ("ball_mass", 1.0, 4.0),
}
AIMED_SUCCESS = 0.7
BISECTIONS = 5
PLANNERS = ("short", "long")
RESAMPLES = 4000


def disturbed_conditions(policy: Contender, seeds: np.ndarray) -> dict[str, Condition]:
    """Each as severe as brings the policy alone to AIMED_SUCCESS on these seeds."""
    conditions = {}
    for name, (field, low, high) in SEVERITIES.items():
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            trial = Trial(policy, Condition("train", Disturbance(**{field: middle})), seeds)
            low, high = (middle, high) if trial.successes.mean() > AIMED_SUCCESS else (low, middle)
        conditions[name] = Condition("train", Disturbance(**{field: round((low + high) / 2, 4)}))
    return conditions


def compare(
    policy: Contender, disturbed: dict[str, Condition], seeds: np.ndarray, count: int
) -> dict[str, Any]:
    """The `disturbed` conditions use all the seeds and make the headline. Others use `count`."""
    networks = policy.networks
    contenders = {
        "untrained": dataclasses.replace(
            policy, networks=Networks(networks.spec, networks.settings)
        ),
        "policy": policy,
        **{mode: policy.planning(mode=mode) for mode in PLANNERS},
        "fixed": policy,
    }
    # The fixed sequence is what the policy does in that very scene when nothing disturbs it.
    scripts = {
        "train": Trial(policy, Condition(), seeds).commands,
        "held-out": Trial(policy, Condition("held-out"), seeds[:count]).commands,
    }
    conditions = {"undisturbed": Condition(), "held-out": Condition("held-out")} | disturbed
    trials: dict[tuple[str, str], Trial] = {}
    rows = []
    for name, condition in conditions.items():
        used = seeds if name in disturbed else seeds[:count]
        for controller, contender in contenders.items():
            script = scripts[condition.split][: len(used)] if controller == "fixed" else None
            trial = trials[name, controller] = Trial(contender, condition, used, script)
            figures = trial.figures(trials["undisturbed", controller])
            print(f"{name}, {controller}: {figures['successes']} of {len(used)}.", file=sys.stderr)
            if controller in PLANNERS:
                figures |= paired(trial.successes[None], trials[name, "policy"].successes[None])
            rows.append({"condition": name, "controller": controller} | figures)
    pooled = {
        controller: np.stack([trials[name, controller].successes for name in disturbed])
        for controller in contenders
    }
    headline = {name: pool(each, pooled["policy"]) for name, each in pooled.items()}
    return {"headline": headline, "rows": rows}


def pool(successes: np.ndarray, reference: np.ndarray) -> dict[str, Any]:
    total = int(successes.sum())
    figures = {"episodes": successes.size, "successes": total}
    interval = wilson_interval(total, successes.size)
    return figures | {"interval": interval} | paired(successes, reference)


def paired(successes: np.ndarray, reference: np.ndarray) -> dict[str, Any]:
    """Both are `[condition, scene]`. The 95% intervals come from resampling whole scenes."""
    scenes = successes.shape[1]
    drawn = np.random.default_rng(0).integers(scenes, size=(RESAMPLES, scenes))
    failures, before = ((~each).sum(0) for each in (successes, reference))
    resampled, resampled_before = failures[drawn].sum(1), before[drawn].sum(1)

    def interval(values: np.ndarray) -> list[float]:
        return np.quantile(values, [0.025, 0.975]).tolist()

    return {
        "gain": float(before.sum() - failures.sum()) / successes.size,
        "gain_interval": interval((resampled_before - resampled) / successes.size),
        "failure_ratio": float(failures.sum() / max(1, before.sum())),
        "failure_ratio_interval": interval(resampled / resampled_before.clip(min=1)),
    }
