"""Throughput, and how long each kind of role waits."""

import time
from collections import Counter, defaultdict

from morph_dist.core.run import Status


class Meters:
    """Each reading covers the time since the one before."""

    def __init__(self, roles: list[str], status: Status) -> None:
        self._kinds = Counter(_kind(role) for role in roles)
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
        self._worked_s[_kind(role)] += time.monotonic() - self._working_since.pop(role)

    def read(self, status: Status) -> dict[str, list[float]]:
        for role in list(self._working_since):
            self.ended(role)
            self.began(role)
        elapsed_s = self.age_s
        steps, updates = status.env_steps - self._counts[0], status.updates - self._counts[1]
        figures = {
            f"waiting/{kind}": max(0.0, 1 - self._worked_s[kind] / (count * elapsed_s))
            for kind, count in self._kinds.items()
        }
        figures["throughput/decisions_per_s"] = steps / elapsed_s
        figures["throughput/updates_per_s"] = updates / elapsed_s
        if self._worked_s["actor"]:
            figures["throughput/decisions_per_actor_s"] = steps / self._worked_s["actor"]
        self._since += elapsed_s
        self._counts = status.env_steps, status.updates
        self._worked_s.clear()
        return {tag: [figure] for tag, figure in figures.items()}


def _kind(role: str) -> str:
    return role.split()[0]
