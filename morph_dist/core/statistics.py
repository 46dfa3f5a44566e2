"""Intervals for what evaluation counts."""

import math
import statistics

_Z = statistics.NormalDist().inv_cdf(0.975)


def wilson_interval(successes: int, trials: int) -> list[float]:
    """The 95% interval of a success rate."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return [centre - half if successes else 0.0, centre + half if successes < trials else 1.0]
