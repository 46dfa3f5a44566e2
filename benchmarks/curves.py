"""Draws the reviews of some runs against training time.

python benchmarks/curves.py PICTURE RUN [RUN ...]
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import morph_dist

picture, *runs = sys.argv[1:]
statuses = [morph_dist.status(run) for run in runs]
tasks = list(dict.fromkeys(status["task"] for status in statuses))
rows, columns = -(-len(tasks) // 3), min(3, len(tasks))
figure = Figure(figsize=(4 * columns, 2.8 * rows), layout="constrained")
panels = {task: figure.add_subplot(rows, columns, at + 1) for at, task in enumerate(tasks)}
for status in statuses:
    reviews = [review for review in status["verdicts"] if review["kind"] == "control"]
    axes = panels[status["task"]]
    has_success = reviews[0]["evidence"]["success_rate"] is not None
    measure = "success_rate" if has_success else "mean_return"
    points = [(review["trained_s"] / 60, review["evidence"][measure]) for review in reviews]
    released = [index for index, review in enumerate(reviews) if review["release"] is not None]
    label = Path(status["run"]).name
    axes.plot(*zip(*points, strict=True), marker="o", markersize=4, markevery=released, label=label)
    axes.set(title=status["task"], ylabel=f"review {measure.replace('_', ' ')}")
    axes.set_xlabel("minutes of training (dots are releases)")
    axes.grid(True, alpha=0.3)
    if len(statuses) > len(tasks):
        axes.legend(loc="lower right")
figure.savefig(picture, dpi=110)
