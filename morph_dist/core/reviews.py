"""What a review measures, and what is kept of it."""

import math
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
    failed: tuple[str, ...] = ()
    """Of a candidate encoder's checks."""


@dataclass(frozen=True)
class Change:
    """One figure under the promoted encoder and under a candidate, on the same cases."""

    before: float = math.nan
    after: float = math.nan
    error: float = math.nan
    """The standard error of their difference."""

    @property
    def gain(self) -> float:
        return self.after - self.before


@dataclass(frozen=True)
class Trial:
    """How a candidate encoder did on held-out identities. What was not measured is NaN."""

    failure: str
    old_identities: int
    recent_identities: int
    is_finite: bool = True
    migrated: Change = Change()
    """Retrieval of old identities, against their stored keys."""
    re_encoded: Change = Change()
    """The same once every key has been made anew."""
    resonance: Change = Change()
    mean_residual: float = math.nan
    tail_residual: float = math.nan
    distortion: float = math.nan
    """The mean change in the distance between two keys, as a share of the mean distance."""
    operators: Change = Change()
    decoder: Change = Change()
    residual_head: Change = Change()
    remedy: Change = Change()
    """Of the failure that prompted the candidate, on recent identities."""


@dataclass(frozen=True)
class Review:
    evidence: Evidence
    best: Evidence | None
    """The best release's evidence, against which the verdict was reached."""
    verdict: Verdict
    trial: Trial | None = None
    """Only of a candidate encoder."""


def headline(record: dict[str, Any]) -> str:
    """A stored review in one line."""
    subject = {"control": "Review", "encoder": "Encoder review", "rollback": "Rollback"}
    outcome = "held back" if record["release"] is None else f"release {record['release']}"
    when = f"{subject[record['kind']]} at {record['env_steps']:,} steps"
    return f"{when}: {outcome} ({record['verdict']['reason']})"
