"""Intervals for what evaluation counts."""

import math
import statistics

import numpy as np

_Z = statistics.NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> list[float]:
    """The 95% interval of a success rate."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return [centre - half if successes else 0.0, centre + half if successes < trials else 1.0]


def mean_interval(values: np.ndarray) -> list[float] | None:
    """Student's 95% interval of a mean. One value gives none."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return None
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return [float(values.mean() - half), float(values.mean() + half)]
