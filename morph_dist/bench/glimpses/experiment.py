"""The three parts of the glimpse bench, and their gates."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from morph_dist.bench.gates import verdict
from morph_dist.bench.glimpses import completion
from morph_dist.bench.glimpses.landmarks import landmarks
from morph_dist.bench.glimpses.shifts import STEPS, shifts
from morph_dist.bench.rotation.shapes import CANVAS, FAMILIAR, WHITE, draw
from morph_dist.control.threads import threads
from morph_dist.perception.glimpses.canvas import SIDE
from morph_dist.perception.glimpses.recurrent import Flat, TwoLevel

UPDATES = 2000
MODELS = {"flat": Flat, "two-level": TwoLevel}
SHOWN = 8


@threads(1)
def glimpses(out: Path, seed: int, seeds: int, updates: int = UPDATES) -> dict[str, Any]:
    """The numbers of shapes and walks grow with the `updates` of each model."""
    random, table, pictures = np.random.default_rng(seed), [], {}
    seen, unseen = _shapes(random, 4 * updates), _shapes(random, updates // 2)
    with torch.random.fork_rng(devices=[]):
        for each in range(seed, seed + seeds):
            torch.manual_seed(each)
            walk = completion.walks(unseen)
            canvas, is_seen = walk.pasted()
            pictures = {"canvas": torch.where(is_seen, canvas, seen.mean(0).flatten())}
            costs = {"canvas": {"weights": 0, "cpu_s": 0.0}}
            for name, kind in MODELS.items():
                model = kind()
                cpu_s = completion.train(model, seen, updates)
                costs[name] = {
                    "weights": sum(map(Tensor.numel, model.parameters())),
                    "cpu_s": cpu_s,
                }
                with torch.no_grad():
                    pictures[name] = model(walk).sigmoid()
            for name, chances in pictures.items():
                scores = completion.scores(chances, unseen, is_seen)
                table.append({"memory": name, "seed": each} | scores | costs[name])
        sliding = shifts(seen, unseen, updates)
    poses = landmarks(random, updates // 4)
    result = verdict(out, _gates(table, poses, sliding), {**poses, **sliding, "table": table})
    _plot({"hidden": unseen} | pictures, out / "glimpses.png")
    return result


def _gates(table: list[dict], poses: dict[str, dict], sliding: dict[str, dict]) -> dict[str, bool]:
    def column(memory: str, figure: str) -> np.ndarray:
        return np.array([row[figure] for row in table if row["memory"] == memory])

    population, single, turning = *poses.values(), sliding["turning pairs"]
    gates = {
        "two levels beat one": column("two-level", "unseen_nats") < column("flat", "unseen_nats"),
        "the right pose survives and wins": min(population["survives"], population["wins"]) >= 0.95,
        "a population beats a single estimate": population["wins"] > single["wins"],
        f"a shift holds for {STEPS} steps": turning[f"after_{STEPS}"] <= 1.1 * turning["after_1"],
    }
    for name in MODELS:
        is_better = column(name, "unseen_nats") < column("canvas", "unseen_nats")
        gates[f"{name} is calibrated"] = is_better & (column(name, "unseen_calibration") <= 0.05)
        gates[f"{name} remembers"] = column(name, "seen_mse") <= column("canvas", "seen_mse")
    return {gate: bool(np.all(holds)) for gate, holds in gates.items()}


def _shapes(random: np.random.Generator, count: int) -> Tensor:
    drawn = (draw(FAMILIAR[at % len(FAMILIAR)], random) for at in range(count))
    return torch.tensor(np.array([each.reduce(CANVAS // SIDE) for each in drawn])) / WHITE


def _plot(pictures: dict[str, Tensor], path: Path) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    for axes, (name, row) in zip(figure.subplots(len(pictures)), pictures.items(), strict=True):
        axes.imshow(np.hstack([*row[:SHOWN].view(-1, SIDE, SIDE).numpy()]), "gray", vmin=0, vmax=1)
        axes.set(ylabel=name, xticks=[], yticks=[])
    figure.savefig(path)
