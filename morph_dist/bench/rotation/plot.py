"""The last seed's eight-step predictions, beside the truth."""

from pathlib import Path

import torch
from matplotlib.figure import Figure

from morph_dist.bench.rotation.episodes import SIZE, Episodes
from morph_dist.bench.rotation.measures import last_view_errors
from morph_dist.bench.rotation.model import PRODUCT, Model

EXAMPLES = 5


def plot(models: dict[str, Model], tests: dict[str, Episodes], path: Path) -> None:
    """For each test set, a few evenly spaced episodes and the product's worst."""
    figure = Figure(figsize=(3.2 * len(tests), 3.2), layout="constrained")
    for axes, (title, episodes) in zip(figure.subplots(1, len(tests)), tests.items(), strict=True):
        predicted = {
            name: models[name].image(models[name].roll(episodes)[:, -1]) for name in models
        }
        worst = last_view_errors(predicted[PRODUCT], episodes).argmax()
        spaced = torch.linspace(0, len(episodes.views) - 1, EXAMPLES).long()
        shown = [*spaced.tolist(), int(worst)]
        rows = {"first view": episodes.views[:, 0], "truth": episodes.views[:, -1], **predicted}
        sheet = torch.cat([torch.cat(list(images[shown, 0]), 1) for images in rows.values()])
        axes.imshow(sheet.numpy(), cmap="gray", vmin=0, vmax=1)
        axes.set_title(title)
        axes.set_yticks([SIZE * (row + 0.5) for row in range(len(rows))], list(rows))
        axes.set_xticks([SIZE * (EXAMPLES + 0.5)], ["worst"])
    figure.savefig(path, dpi=130)
