"""A measure of distance, learned from how the views within encounters differ."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from morph_dist.perception.photos.encounters import spaced
from morph_dist.perception.photos.senses import as_images

_RIDGE = 0.001
"""Variance added in every direction, as a share of a step's whole variance."""
_DOUBT = 0.3
"""More of it, divided by the number of samples."""
_OUTLIER = 2.0
_LEAST_SPREAD = 0.01
_MOST_SAMPLES = 4096
_NUDGE = {"place": 0.02, "shape": 0.03, "exposure": 0.1, "balance": 0.01}


@dataclass(frozen=True)
class Metric:
    """It stretches the directions in which one object's views do not differ."""

    whitening: np.ndarray
    steps: np.ndarray
    """The length that each step would have had if the metric had not been fitted to it."""
    nudge: float
    """The median length of a nudge."""


def fit_metric(
    values: np.ndarray, starts: np.ndarray, nudges: np.ndarray, sizes: Sequence[int]
) -> Metric:
    """A step leads from `values[start]` to the next value. `sizes` are those of the senses."""
    steps = values[starts + 1] - values[starts]
    sampled = spaced(len(steps), _MOST_SAMPLES)
    samples = np.concatenate([steps[sampled], nudges])
    # Every sense gets an equal say, and one that never changes, as colour in grey images, none.
    spreads = np.add.reduceat(np.mean(samples**2, 0), np.cumsum(sizes) - sizes) ** 0.5
    scales = np.repeat(1 / (spreads + _LEAST_SPREAD), sizes)
    # A cut to another object must not teach the metric that the two do not differ.
    lengths = np.linalg.norm(samples * scales, axis=1)
    usual = max(np.median(part) for part in np.split(lengths, [len(sampled)]) if len(part))
    weights = 1 / np.maximum(1, lengths / (_OUTLIER * usual + 1e-6)) ** 2
    scaled = torch.from_numpy(samples * scales * weights[:, None])
    scatter = scaled.T @ scaled
    scatter.diagonal().add_(scatter.trace() * (_RIDGE + _DOUBT / len(samples)))
    lower = torch.linalg.cholesky(scatter)
    inverse = torch.linalg.solve_triangular(lower, torch.eye(len(lower)), upper=False)
    whitening = scales[:, None] * inverse.T.numpy()

    # Leaving a sample out turns its squared length h into h / (1 - h): Sherman-Morrison.
    squares = np.sum((steps @ whitening) ** 2, 1)
    squares[sampled] /= 1 - squares[sampled] * weights[: len(sampled)] ** 2
    nudge = np.median(np.sum((nudges @ whitening) ** 2, 1))
    return Metric(whitening, np.sqrt(squares), float(np.sqrt(nudge / (1 - nudge))))


def nudged(views: np.ndarray) -> np.ndarray:
    """The views as a second shot might have caught them, a little shifted, skewed and relit."""
    generator = torch.Generator().manual_seed(0)

    def noise(kind: str, *shape: int) -> torch.Tensor:
        return _NUDGE[kind] * torch.randn(len(views), *shape, generator=generator)

    images = as_images(views)
    warp = torch.cat([torch.eye(2) + noise("shape", 2, 2), noise("place", 2, 1)], 2)
    grid = functional.affine_grid(warp, list(images.shape), align_corners=False)
    images = functional.grid_sample(images, grid, "bicubic", align_corners=False).clamp(0, 1)
    images[:, :3] *= 1 + noise("exposure", 1, 1, 1) + noise("balance", 3, 1, 1)
    return 255 * images.permute(0, 2, 3, 1).numpy()
