"""One system's run on one task with one seed."""

import dataclasses
import json
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from entries import COURSES

MORPH = "morph"


@dataclass
class Heat:
    system: str
    task: str
    seed: int
    limit_s: float
    points: list[tuple[float, int, float]] = field(default_factory=list)
    """Each evaluation's seconds from launch, environment steps and score."""

    def add(self, evaluation: dict) -> None:
        score = evaluation[COURSES[self.task].measure]
        self.points.append((evaluation["seconds"], evaluation["steps"], score))

    @property
    def goal_s(self) -> float | None:
        """The time of the first of two evaluations in a row that meet the goal."""
        goal = COURSES[self.task].goal
        held = (one[0] for one, two in pairwise(self.points) if min(one[2], two[2]) >= goal)
        return next(held, None)

    @property
    def is_over(self) -> bool:
        """An evaluation that meets the goal gets its second, even past the limit."""
        if self.goal_s or not self.points:
            return bool(self.goal_s)
        seconds, _, score = self.points[-1]
        return seconds >= self.limit_s and score < COURSES[self.task].goal

    @property
    def summary(self) -> str:
        seconds, steps, score = self.points[-1]
        ending = f"goal at {self.goal_s:.0f} s" if self.goal_s else "goal not held"
        last = f"{score:.2f} at {seconds:.0f} s and {steps:,} steps"
        return f"{self.task}, {self.system}, seed {self.seed}: {ending}; {last}"

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(dataclasses.asdict(self)))

    @classmethod
    def read(cls, path: Path) -> "Heat":
        return cls(**json.loads(path.read_text()))
