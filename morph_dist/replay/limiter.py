"""Keeps sampling in proportion to insertion."""

import math
from dataclasses import dataclass


@dataclass
class Limiter:
    """Counts the updates that the steps so far have paid for.

    It cannot deadlock. Actors are held back only while at least a round is owed, and then the
    learner may run. For that, a `ceiling` must be at least a round and a chunk.
    """

    updates_per_step: float
    warmup_steps: int
    round_updates: int
    """The learner works in rounds of this many updates."""
    credit: float = 0.0
    ceiling: float = math.inf
    """The credit beyond which a store with a limiter of its own would block a write."""

    def inserted(self, steps: int, total_steps: int) -> None:
        """`steps` arrived and brought the run to `total_steps`. Warm-up steps pay for nothing."""
        paying = min(steps, max(0, total_steps - self.warmup_steps))
        self.credit += paying * self.updates_per_step

    def updated(self, updates: int) -> None:
        self.credit -= updates

    @property
    def rounds_owed(self) -> int:
        return math.floor(self.credit / self.round_updates)

    def may_insert(self, steps: int, slack_steps: int) -> bool:
        """Whether `steps` more may be made, where actors may be `slack_steps` ahead."""
        fits = self.credit + steps * self.updates_per_step <= self.ceiling
        return fits and self.credit <= max(slack_steps * self.updates_per_step, self.round_updates)
