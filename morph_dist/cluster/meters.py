"""Throughput, and how long each kind of role waits."""

import time
from collections import defaultdict

from morph_dist.cluster.needs import ACTOR, LEARNER, REVIEWER, kind
from morph_dist.core.run import Status


class Meters:
    """Each reading covers the time since the one before."""

    def __init__(self, status: Status) -> None:
        self._status = status
        self._since = time.monotonic()
        self._counts = status.env_steps, status.updates
        self._working_since: dict[str, float] = {}
        self._worked_s: dict[str, float] = defaultdict(float)

    @property
    def age_s(self) -> float:
        return time.monotonic() - self._since

    def began(self, role: str) -> None:
        self._working_since[role] = time.monotonic()

    def ended(self, role: str) -> None:
        self._worked_s[kind(role)] += time.monotonic() - self._working_since.pop(role)

    def read(self) -> dict[str, list[float]]:
        status = self._status
        for role in list(self._working_since):
            self.ended(role)
            self.began(role)
        elapsed_s = self.age_s
        steps = status.env_steps - self._counts[0]
        updates = max(0, status.updates - self._counts[1])
        counts = {ACTOR: max(1, status.actors), LEARNER: 1, REVIEWER: 1}
        figures = {
            f"waiting/{role}": max(0.0, 1 - self._worked_s[role] / (count * elapsed_s))
            for role, count in counts.items()
        }
        figures["throughput/decisions_per_s"] = steps / elapsed_s
        figures["throughput/updates_per_s"] = updates / elapsed_s
        if self._worked_s[ACTOR]:
            figures["throughput/decisions_per_actor_s"] = steps / self._worked_s[ACTOR]
        self._since += elapsed_s
        self._counts = status.env_steps, status.updates
        self._worked_s.clear()
        return {tag: [figure] for tag, figure in figures.items()}
