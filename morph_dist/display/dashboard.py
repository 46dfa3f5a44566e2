"""TensorBoard: the curves, their layout, and videos."""

import io
import math
import statistics
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.custom_scalar import layout_pb2, metadata
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from morph_dist.core.reviews import Change, Review, Trial, Verdict
from morph_dist.display.film import Gif

LAYOUT = {
    "Task": {
        "Success": ["(train|review)/success"],
        "Return": ["(train|review)/return"],
        "Utility of a decision, by channel": ["utility/.*"],
    },
    "Reviews": {
        "Candidate against the best release": ["review/(best_)?return"],
        "Passed": ["review/passed"],
    },
    "Predicted against real": {
        "Value of an episode's start": ["review/.*_value"],
        "Utility of a decision": ["tickets/.*_utility"],
        "Surprise": ["tickets/surprise"],
    },
    "Identity": {
        "How encounters end": ["identity/(merged|confirmed|paused)"],
        "Nats that a thing's own anchors earn on a ticket": ["identity/ticket_nats"],
    },
    "Encoder": {
        "The failure, before and after": ["encoder/remedy_.*"],
        "Old identities": ["encoder/(migrated|re_encoded|resonance)_.*"],
        "Migration": ["encoder/(.*_residual|distortion)"],
        "Old dynamics": ["encoder/(operators|decoder|residual_head)_.*"],
        "Promoted": ["encoder/passed"],
    },
    "Dispatcher": {
        "Guard interventions in a chunk": ["guards/.*"],
    },
    "Losses": {
        "Critics": ["loss/critics"],
        "Policies": ["loss/policies"],
        "World model": ["model/.*"],
        "Entropy": ["policy/.*_entropy"],
    },
    "System": {
        "Decisions a second": ["throughput/.*decisions.*"],
        "Updates a second": ["throughput/updates_per_s"],
        "Share of time spent waiting": ["waiting/.*"],
        "Weight age in updates": ["weight_age/.*"],
    },
}


class Dashboard:
    """Every curve is drawn against environment steps.

    Nothing is written until `flush`. PyTorch's SummaryWriter would write in a thread, which a full
    disk ends for good, and would load TensorFlow wherever that is installed.
    """

    def __init__(self, folder: Path, env_steps: int) -> None:
        self._path = folder / f"events.out.tfevents.{time.time():.6f}"
        self._written_bytes = 0
        self._pending = io.BytesIO()
        self._record(0, file_version="brain.Event:2")
        # Points beyond the checkpoint that the run resumes from belong to training that was lost.
        self._record(env_steps + 1, session_log=SessionLog(status=SessionLog.START))
        self._record(0, summary=_layout())
        self._samples: dict[str, list[float]] = defaultdict(list)
        self.latest: dict[str, float] = {}

    def add(self, samples: Mapping[str, Sequence[float]]) -> None:
        for tag, values in samples.items():
            self._samples[tag].extend(values)

    def draw(self, env_steps: int) -> None:
        """Plot the mean of what has been added since the last time."""
        for tag, values in self._samples.items():
            if values:
                self._plot(tag, statistics.fmean(values), env_steps)
        self._samples.clear()

    def add_review(self, review: Review, gif: Gif | None, env_steps: int) -> None:
        evidence, verdict = review.evidence, review.verdict
        figures = {
            "return": evidence.mean_return,
            "best_return": review.best.mean_return if review.best else None,
            "success": evidence.success_rate,
            "predicted_value": evidence.predicted_value,
            "real_value": evidence.real_value,
            "passed": verdict.passed,
        }
        for name, figure in figures.items():
            if figure is not None:
                self._plot(f"review/{name}", figure, env_steps)
        self._announce("review/verdict", verdict, env_steps)
        if gif:
            image = Summary.Image(height=gif.height, width=gif.width, encoded_image_string=gif.data)
            video = Summary(value=[Summary.Value(tag="review/episode", image=image)])
            self._record(env_steps, summary=video)

    def add_trial(self, trial: Trial, verdict: Verdict, env_steps: int) -> None:
        figures: dict[str, float] = {"passed": verdict.passed}
        for name, figure in vars(trial).items():
            if isinstance(figure, Change):
                figures |= {f"{name}_before": figure.before, f"{name}_after": figure.after}
            elif not isinstance(figure, str):
                figures[name] = figure
        for name, figure in figures.items():
            if math.isfinite(figure):
                self._plot(f"encoder/{name}", figure, env_steps)
        self._announce("encoder/verdict", verdict, env_steps)

    def flush(self) -> None:
        """After a failure it may be called again."""
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.truncate(self._written_bytes)
            file.write(self._pending.getvalue())
        self._written_bytes += self._pending.tell()
        self._pending = io.BytesIO()

    def _announce(self, tag: str, verdict: Verdict, env_steps: int) -> None:
        outcome = "Released" if verdict.passed else "Held back"
        self._record(env_steps, summary=text_pb(tag, f"{outcome}: {verdict.reason}"))

    def _plot(self, tag: str, value: float, env_steps: int) -> None:
        self._record(env_steps, summary=Summary(value=[Summary.Value(tag=tag, simple_value=value)]))
        self.latest[tag] = float(value)

    def _record(self, env_steps: int, **content: object) -> None:
        event = Event(wall_time=time.time(), step=env_steps, **content)
        RecordWriter(self._pending).write(event.SerializeToString())


def _layout() -> Summary:
    layout = layout_pb2.Layout()
    for section, charts in LAYOUT.items():
        category = layout.category.add(title=section)
        for title, tags in charts.items():
            category.chart.add(title=title).multiline.tag.extend(tags)
    value = Summary.Value(
        tag=metadata.CONFIG_SUMMARY_TAG,
        metadata=metadata.create_summary_metadata(),
        tensor=make_tensor_proto(layout.SerializeToString()),
    )
    return Summary(value=[value])
