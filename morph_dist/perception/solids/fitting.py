"""Trains the substrate on encounters, in two stages. It needs nothing but their anchors."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.core.motion import exp
from morph_dist.perception.solids.alignment import align
from morph_dist.perception.solids.crops import COVERED, OWN, OWNER, SENSED, SIZE, SWING, View
from morph_dist.perception.solids.evidence import UNKNOWN_RANGES
from morph_dist.perception.solids.shapes import Shape
from morph_dist.perception.solids.substrate import Substrate

BATCH = 64
JITTER = np.array([0.01, 0.01, 0.04, 0.0012, 0.0012, 0.0008])
"""The error of an aligned pose, as a twist."""
RIGID_SHARE = 0.6
RESIDUAL_PENALTY = 10.0


class Transitions(NamedTuple):
    sketches: Tensor
    outcomes: Tensor
    sources: Tensor
    """The crop of the nearest anchor that each sketch was drawn from."""
    is_rigid: Tensor


def transitions(encounters: Iterable[Sequence[View]], random: np.random.Generator) -> Transitions:
    """Each anchor as the outcome of some of the others, under a slightly wrong pose."""
    rows = []
    for anchors in encounters:
        for outcome in anchors:
            share = random.uniform(0.2, 1)
            others = [each for each in anchors if each is not outcome and random.random() < share]
            if not others:
                continue
            shape, centre = Shape(others), np.eye(4)
            centre[:3, 3] = outcome.frame[:3, 3]
            error = centre @ exp(random.normal(0, JITTER)) @ np.linalg.inv(centre)
            sketch = shape.sketch(error @ outcome.frame)
            if sketch[COVERED].any():
                source = others[np.argmax(shape.viewpoints @ outcome.viewpoint)]
                overlap = align(shape.surface, outcome.points, np.eye(4), 0).explained
                rows.append((sketch, outcome.image, source.image, overlap >= RIGID_SHARE))
    if not rows:
        sketches, images = (
            torch.zeros(0, SWING + 1, SIZE, SIZE),
            torch.zeros(0, OWNER + 1, SIZE, SIZE),
        )
        return Transitions(sketches, images, images, torch.zeros(0, dtype=torch.bool))
    return Transitions(*(torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)))


def fit_group_path(
    substrate: Substrate, data: Transitions, updates: int, rate: float, random: np.random.Generator
) -> Iterator[None]:
    """The decoder learns from the transitions that one rigid motion explains, if there are any."""
    rigid = np.flatnonzero(data.is_rigid)

    def loss() -> Tensor:
        rows = random.choice(rigid, BATCH)
        return surprise(substrate, data.sketches[rows], data.outcomes[rows], False).mean()

    return descend(substrate.decoder, loss, updates, rate) if len(rigid) else iter(())


def fit_residual(
    substrate: Substrate, data: Transitions, updates: int, rate: float, random: np.random.Generator
) -> Iterator[None]:
    """Only the residual learns, from all transitions, and it pays for its size."""

    def loss() -> Tensor:
        rows = random.integers(len(data.sketches), size=BATCH)
        size = substrate.residual(data.sketches[rows]).square().mean()
        misfit = surprise(substrate, data.sketches[rows], data.outcomes[rows], True).mean()
        return misfit + RESIDUAL_PENALTY * size

    return descend(substrate.residual, loss, updates, rate) if len(data.sketches) else iter(())


@torch.inference_mode()
def errors(substrate: Substrate, data: Transitions) -> dict[str, float]:
    """Mean absolute errors on the pixels that sketch and outcome share.

    The residual's share is its part of all that is gained over showing the nearest anchor unmoved.
    """
    shared = (data.sketches[:, COVERED] > 0) & (data.outcomes[:, OWNER] == OWN)
    means = {
        "unmoved": data.sources[:, :SENSED] * (data.sources[:, [OWNER]] == OWN),
        "group_path": substrate(data.sketches, with_residual=False).mean,
        "with_residual": substrate(data.sketches).mean,
    }
    error = {
        name: float((mean - data.outcomes[:, :SENSED]).abs().mean(1)[shared].mean())
        for name, mean in means.items()
    }
    gained = error["unmoved"] - error["with_residual"]
    return error | {"residual_share": (error["group_path"] - error["with_residual"]) / gained}


def surprise(
    substrate: Substrate, sketches: Tensor, outcomes: Tensor, with_residual: bool
) -> Tensor:
    """-log(1 - v + v Laplace(x) / p(x | UNKNOWN)) `[transition]`, with no forgiveness."""
    mean, spread, visibility = substrate(sketches, with_residual)
    ranges = torch.tensor(UNKNOWN_RANGES)[:, None, None]
    misfit = (outcomes[:, :SENSED] - mean).abs() / spread + (2 * spread / ranges).log()
    ratio = (-misfit.sum(1)).exp() * (outcomes[:, OWNER] == OWN)
    return -torch.log1p(visibility[:, 0].clamp(max=0.999) * (ratio - 1)).mean((1, 2))


def descend(
    part: nn.Module, loss: Callable[[], Tensor], updates: int, rate: float
) -> Iterator[None]:
    """It pauses after each update. The rate rises for a tenth of them, and then falls to zero."""
    parameters = list(part.requires_grad_(True).parameters())
    optimiser = torch.optim.Adam(parameters, fused=True)
    for update in range(updates):
        done = (update + 0.5) / updates
        optimiser.param_groups[0]["lr"] = rate * min(done / 0.1, (1 - done) / 0.9)
        optimiser.zero_grad()
        loss().backward(inputs=parameters)
        optimiser.step()
        yield
