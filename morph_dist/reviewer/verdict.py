"""Whether a candidate is released: a pure function of the evidence."""

import math

from morph_dist.core.reviews import Evidence, Verdict
from morph_dist.core.settings import ReviewerSettings

_ROUNDING = 1e-9


def judge(candidate: Evidence, best: Evidence | None, settings: ReviewerSettings) -> Verdict:
    """The margins count from the best release, not the last, so small losses cannot add up."""
    success, mean_return = candidate.rank
    if not math.isfinite(mean_return):
        return Verdict(False, "the return is not finite")
    if best is None:
        return Verdict(True, "the first release")
    best_success, best_return = best.rank
    successes = f"success {success:.0%} against the best release's {best_success:.0%}"
    returns = f"return {mean_return:.1f} against the best release's {best_return:.1f}"
    if success < best_success - settings.success_margin - _ROUNDING:
        return Verdict(False, successes)
    if success > best_success:
        return Verdict(True, successes)
    return Verdict(mean_return >= best_return - settings.return_margin * abs(best_return), returns)
