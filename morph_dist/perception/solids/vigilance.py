"""Views that are spent cannot confirm a hypothesis, but they can reset it."""

import numpy as np

from morph_dist.perception.solids.crops import View
from morph_dist.perception.solids.evidence import log_ratios
from morph_dist.perception.solids.proposals import Hypothesis
from morph_dist.perception.solids.substrate import Substrate

REFUTED = -4.0
"""In nats."""
VIEWS_AT_ONCE = 3


def withstanding(
    substrate: Substrate, hypotheses: list[Hypothesis], views: list[View]
) -> list[Hypothesis]:
    """Those that no view contradicts. The newest view, and a spread of others, come first."""
    rounds = -(-len(views) // VIEWS_AT_ONCE)
    for first in range(rounds):
        batch = views[-1 - first :: -rounds]
        pairs = [(each, view) for each in hypotheses for view in batch]
        if pairs:
            earned = _retrodict(substrate, pairs).reshape(len(hypotheses), -1)
            tested = zip(hypotheses, earned, strict=True)
            hypotheses = [each for each, row in tested if _is_excused(substrate, each, batch, row)]
    return hypotheses


def _is_excused(
    substrate: Substrate, hypothesis: Hypothesis, views: list[View], earned: np.ndarray
) -> bool:
    """The track of a moving thing drifts, so a view that fails may be aligned a little anew."""
    for at in np.argsort(earned)[: np.count_nonzero(earned <= REFUTED)]:
        aligned = hypothesis.aligned(views[at].points)
        if not aligned.is_like(hypothesis):
            return False
        if _retrodict(substrate, [(aligned, views[at])])[0] <= REFUTED:
            return False
    return True


def _retrodict(substrate: Substrate, pairs: list[tuple[Hypothesis, View]]) -> np.ndarray:
    forecast = substrate.forecast([each.sketch(view.frame) for each, view in pairs])
    images = np.array([view.image for _, view in pairs])
    return log_ratios(forecast, images, [each.partner for each, _ in pairs])
