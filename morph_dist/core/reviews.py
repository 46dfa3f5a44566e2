"""What a review measures, and what is kept of it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Evidence:
    """How one set of weights did on the review episodes."""

    episodes: int
    mean_return: float
    success_rate: float | None
    """None where the task does not define success."""
    predicted_value: float
    real_value: float

    @property
    def rank(self) -> tuple[float, float]:
        return self.success_rate or 0.0, self.mean_return


@dataclass(frozen=True)
class Verdict:
    passed: bool
    reason: str


@dataclass(frozen=True)
class Review:
    evidence: Evidence
    best: Evidence | None
    """The best release's evidence, against which the verdict was reached."""
    verdict: Verdict


def headline(record: dict[str, Any]) -> str:
    """A stored review in one line."""
    outcome = "held back" if record["release"] is None else f"release {record['release']}"
    return f"Review at {record['env_steps']:,} steps: {outcome} ({record['verdict']['reason']})"
