"""TensorBoard: the curves, their layout, and videos."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.summary_pb2 import Summary
from torch.utils.tensorboard import SummaryWriter

from morph_dist.core.reviews import Review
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
    """Every curve is drawn against environment steps."""

    def __init__(self, folder: Path, env_steps: int) -> None:
        # Points beyond the checkpoint that the run resumes from belong to training that was lost.
        self._writer = SummaryWriter(folder, purge_step=env_steps + 1)
        layout = {
            section: {title: ["Multiline", tags] for title, tags in charts.items()}
            for section, charts in LAYOUT.items()
        }
        self._writer.add_custom_scalars(layout)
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
        self._writer.flush()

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
        outcome = "Released" if verdict.passed else "Held back"
        self._writer.add_text("review/verdict", f"{outcome}: {verdict.reason}", env_steps)
        if gif:
            # SummaryWriter.add_video would need moviepy to make what is already a GIF.
            image = Summary.Image(height=gif.height, width=gif.width, encoded_image_string=gif.data)
            summary = Summary(value=[Summary.Value(tag="review/episode", image=image)])
            self._writer._get_file_writer().add_summary(summary, env_steps)

    def close(self) -> None:
        self._writer.close()

    def _plot(self, tag: str, value: float, env_steps: int) -> None:
        self._writer.add_scalar(tag, value, env_steps)
        self.latest[tag] = float(value)
