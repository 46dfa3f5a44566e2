"""A recorded episode, as one `.npz` that NumPy alone can open."""

import dataclasses
import json
import operator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.spec import Split, TaskSpec

FORMAT = 1
MOST_BYTES = 4_000_000_000


def decision_dtype(spec: TaskSpec) -> np.dtype:
    """One decision: what the policy read, what the body got, and what came of it."""
    return np.dtype(
        [
            ("step", "i4"),
            ("observation", "f4", (spec.observation_size,)),
            ("image_checksum", "u4"),
            ("filter_state", "f4", (spec.action_size,)),
            ("carried_goal", "i4"),
            ("command", "f4", (spec.action_size,)),
            ("controller", "u1"),
            ("utility", "f8"),
            ("terminal", "?"),
            ("cut_off", "?"),
            ("success", "?"),
            ("broken", "?"),
        ]
    )


@dataclass(frozen=True)
class About:
    task: str
    body: str
    release: int
    weights_sha256: str
    planner: str
    split: Split
    seed: int
    """The one that the world was reset with."""


@dataclass(frozen=True)
class Recording:
    about: About
    rows: np.ndarray

    def write(self, path: Path) -> None:
        about = json.dumps({"format": FORMAT} | dataclasses.asdict(self.about))
        with files.whole(path) as draft:
            np.savez(draft, about=about, decisions=self.rows)

    @staticmethod
    def read(path: Path, spec: TaskSpec) -> "Recording":
        """It must be of the body that `spec` describes."""
        remedy = "Give one of the files that `morph eval --record` wrote."
        with files.reading(path, remedy), files.archive(path, MOST_BYTES) as arrays:
            stored = dict(json.loads(str(arrays["about"])))
            if (number := stored.pop("format")) != FORMAT:
                raise MorphError(
                    f"{path} has format {number}, and this MORPH reads format {FORMAT}. "
                    "Install the version that made it, or a later one."
                )
            about, rows = About(**stored), arrays["decisions"]
            if rows.ndim != 1 or not len(rows) or not 0 <= operator.index(about.seed) < 2**63:
                raise ValueError("it holds no episode")
        if about.body != spec.body or rows.dtype != decision_dtype(spec):
            raise MorphError(
                f"{path} is an episode of {about.task}, whose body is not this run's. "
                "Name the run that it was recorded from."
            )
        return Recording(about, rows)
