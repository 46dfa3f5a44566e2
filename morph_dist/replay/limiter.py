"""Keeps sampling in proportion to insertion."""

import math
from dataclasses import dataclass


@dataclass
class Limiter:
    """Counts the updates that the steps so far have paid for.

    It cannot deadlock. Actors are held back only while more than `slack` updates are owed, and
    `slack` is at least one round, so whenever they are held the learner may run.
    """

    updates_per_step: float
    warmup_steps: int
    round_updates: int
    """The learner works in rounds of this many updates."""
    slack: float
    credit: float = 0.0

    def inserted(self, steps: int, total_steps: int) -> None:
        """`steps` arrived and brought the run to `total_steps`. Warm-up steps pay for nothing."""
        paying = min(steps, max(0, total_steps - self.warmup_steps))
        self.credit += paying * self.updates_per_step

    def updated(self, updates: int) -> None:
        self.credit -= updates

    @property
    def rounds_owed(self) -> int:
        return math.floor(self.credit / self.round_updates)

    @property
    def may_insert(self) -> bool:
        return self.credit <= max(self.slack, self.round_updates)
