"""A recorded episode, as one `.npz` that NumPy alone can open. It never changes once written."""

import dataclasses
import hashlib
import json
import operator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.packets import PACKET, streams_of
from morph_dist.core.run import rebuilt
from morph_dist.core.spec import Split, TaskSpec

FORMAT = 1
MOST_BYTES = 4_000_000_000
EVENT = np.dtype(
    [("kind", "U16"), ("magnitude", "f8"), ("unit", "U16"), ("at_s", "f8"), ("duration_s", "f8")]
)
"""An `Event`, without its world."""


def decision_dtype(spec: TaskSpec) -> np.dtype:
    """One decision: what the policy read, what the body got, and what came of it."""
    return np.dtype(
        [
            ("step", "i4"),
            ("packets", PACKET, (len(streams_of(spec)),)),
            ("observation", "f4", (spec.observation_size,)),
            ("image_checksum", "u4"),
            ("filter_state", "f4", (spec.action_size,)),
            ("carried_goal", "i4"),
            ("command", "f4", (spec.action_size,)),
            ("realised", "f4", (spec.action_size,)),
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
    decision_s: float
    streams: tuple[str, ...]
    latency_s: tuple[float, ...]
    """Of each stream, when nothing is wrong with it."""
    flaws: tuple[str, ...]
    version: int = 1
    corrects: str | None = None
    """The checksum of the version before."""
    correction: str | None = None


@dataclass(frozen=True)
class Recording:
    about: About
    rows: np.ndarray
    events: np.ndarray
    """What was done to the world from outside."""

    @property
    def sha256(self) -> str:
        about = json.dumps(dataclasses.asdict(self.about)).encode()
        return hashlib.sha256(about + self.rows.tobytes() + self.events.tobytes()).hexdigest()

    def write(self, path: Path) -> None:
        if path.exists():
            raise MorphError(f"{path} exists, and a recording is never written over.")
        about = {"format": FORMAT, "sha256": self.sha256} | dataclasses.asdict(self.about)
        with files.whole(path) as draft:
            np.savez(draft, about=json.dumps(about), decisions=self.rows, events=self.events)

    def corrected(self, rows: np.ndarray, correction: str) -> "Recording":
        """The next version, which names this one."""
        version = self.about.version + 1
        about = dataclasses.replace(
            self.about, version=version, corrects=self.sha256, correction=correction
        )
        return Recording(about, rows, self.events)

    def check_body(self, spec: TaskSpec, path: Path) -> None:
        if self.about.body != spec.body or self.rows.dtype != decision_dtype(spec):
            raise MorphError(
                f"{path} is an episode of {self.about.task}, whose body is not this run's. "
                "Name the run that it was recorded from."
            )

    @staticmethod
    def read(path: Path) -> "Recording":
        remedy = "Give one of the files that `morph eval --record` wrote."
        with files.reading(path, remedy), files.archive(path, MOST_BYTES) as arrays:
            stored = dict(json.loads(str(arrays["about"])))
            files.check_format(path, stored.pop("format"), FORMAT)
            sha256 = stored.pop("sha256")
            recording = Recording(rebuilt(About, stored), arrays["decisions"], arrays["events"])
            rows, about = recording.rows, recording.about
            if rows.ndim != 1 or not len(rows) or not 0 <= operator.index(about.seed) < 2**63:
                raise ValueError("it holds no episode")
            if rows["packets"].shape[1:] != (len(about.streams),) or not about.decision_s > 0:
                raise ValueError("its packets are not those of its senses")
            if recording.sha256 != sha256:
                raise ValueError("its checksum is wrong")
        return recording
