"""Whether the calibration holds on fresh episodes: its bounds, and its flags."""

from typing import Any

import numpy as np

from morph_dist.bench.control.trials import Condition, Contender
from morph_dist.control.planning.calibration import HORIZONS
from morph_dist.control.planning.factors import Layout
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.tape import last_rows
from morph_dist.reviewer.calibration import persistent_innovations, windows
from morph_dist.worlds.disturbances import Disturbance

CHANGES = {
    "none": Disturbance(),
    "ball of twice the mass": Disturbance(ball_mass=2),
    "arms at 70% stiffness": Disturbance(arm_strength=0.7),
}


def coverage(policy: Contender, conditions: dict[str, Condition], seeds: np.ndarray) -> list[dict]:
    """The share of windows in calibrated conditions, and of those, the share within the bound."""
    imagination, table = Imagination(policy.networks), []
    for name, condition in conditions.items():
        rows = policy.tape(condition, seeds)
        for horizon, steps in HORIZONS.items():
            found = windows(imagination, rows, steps)
            bound = policy.calibration.bound(horizon, found.futures)
            is_calibrated = np.isfinite(bound)
            is_covered = (found.errors <= bound)[is_calibrated]
            figures = {
                "windows": len(bound),
                "calibrated": _share(is_calibrated),
                "covered": _share(is_covered),
            }
            table.append({"condition": name, "horizon": horizon} | figures)
    return table


def flags(policy: Contender, seeds: np.ndarray) -> list[dict[str, Any]]:
    """Of the episodes that last to their time limit, how many raise each flag."""
    table = []
    for name, disturbance in CHANGES.items():
        rows = policy.tape(Condition("train", disturbance), seeds)
        innovations = persistent_innovations(policy.networks, rows)
        raised = policy.calibration.flags(innovations, Layout(policy.networks.spec))
        raised["any"] = np.any([np.zeros(len(rows), bool), *raised.values()], 0)
        firsts = np.flatnonzero(rows["step"] == 0)
        lasted = ~rows["terminal"][last_rows(rows)[firsts]]
        counts = {
            factor: int(np.logical_or.reduceat(each, firsts)[lasted].sum())
            for factor, each in raised.items()
        }
        table.append({"change": name, "episodes": int(lasted.sum())} | counts)
    return table


def _share(holds: np.ndarray) -> float | None:
    return float(holds.mean()) if len(holds) else None
