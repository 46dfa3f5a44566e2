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
    spare_per_step: float = 0.0
    """Further updates that a step allows, but does not oblige."""
    spare: float = 0.0

    def inserted(self, steps: int, total_steps: int) -> None:
        """`steps` arrived and brought the run to `total_steps`. Warm-up steps pay for nothing."""
        paying = min(steps, max(0, total_steps - self.warmup_steps))
        self.credit += paying * self.updates_per_step
        # What goes unused is not hoarded, or a stalled actor would be followed by a binge.
        self.spare = min(self.spare, self.round_updates) + paying * self.spare_per_step

    def updated(self, updates: int) -> None:
        self.credit -= updates

    def take_spare(self, most_rounds: int) -> int:
        """Turn spare updates into owed ones. Gives how many rounds they make."""
        rounds = min(most_rounds, math.floor(self.spare / self.round_updates))
        self.spare -= rounds * self.round_updates
        self.credit += rounds * self.round_updates
        return rounds

    @property
    def rounds_owed(self) -> int:
        return math.floor(self.credit / self.round_updates)

    def may_insert(self, steps: int, slack_steps: int) -> bool:
        """Whether `steps` more may be made, where actors may be `slack_steps` ahead."""
        fits = self.credit + steps * self.updates_per_step <= self.ceiling
        return fits and self.credit <= max(slack_steps * self.updates_per_step, self.round_updates)
