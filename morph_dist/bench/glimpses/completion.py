"""Remembering the pixels that were seen, and guessing the others."""

import math
import time

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits

from morph_dist.perception.glimpses.canvas import PATCH, SIDE, Glimpses, pixels

GLIMPSES = 10
STRIDE = 5
NOISE = 0.1
BATCH = 32
RATE = 3e-3
BINS = 10


def walks(shapes: Tensor) -> Glimpses:
    """The sensor starts near the middle and wanders, by up to STRIDE pixels on each axis."""
    moves = torch.randint(-STRIDE, STRIDE + 1, (GLIMPSES, len(shapes), 2))
    places = (SIDE - PATCH) // 2 + moves.cumsum(0)
    patches = shapes.flatten(1).expand(GLIMPSES, -1, -1).gather(2, pixels(places))
    return Glimpses(patches + NOISE * torch.randn_like(patches), places)


def train(model: nn.Module, shapes: Tensor, updates: int) -> float:
    """Gives the CPU seconds that it took."""
    began_s, optimiser = time.process_time(), torch.optim.Adam(model.parameters(), RATE, fused=True)
    for update in range(updates):
        batch = shapes[torch.randint(len(shapes), (BATCH,))]
        optimiser.param_groups[0]["lr"] = RATE * math.cos(math.pi / 2 * update / updates) ** 2
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(model(walks(batch)), batch.flatten(1)).backward()
        optimiser.step()
    return time.process_time() - began_s


def scores(chances: Tensor, shapes: Tensor, is_seen: Tensor) -> dict[str, float]:
    guessed, hidden = chances[~is_seen].clamp(1e-4, 1 - 1e-4), shapes.flatten(1)[~is_seen]
    gaps = torch.bincount((BINS * guessed).long(), (guessed - hidden).double())
    return {
        "seen_mse": float((chances - shapes.flatten(1))[is_seen].square().mean()),
        "unseen_nats": float(binary_cross_entropy(guessed, hidden)),
        "unseen_calibration": float(gaps.abs().sum() / len(guessed)),
    }
