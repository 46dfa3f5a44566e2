"""One recipe for every model: the same batches, losses and number of updates."""

import torch
from torch import Tensor, nn

from morph_dist.bench.rotation.episodes import HORIZONS, Episodes
from morph_dist.bench.rotation.model import ENCODERS, Model

BATCH = 32
LEARNING_RATE = 2e-3
WARM_UP = 30
CONSISTENCY_WEIGHT = 0.03


def train(name: str, training: Episodes, updates: int, seed: int) -> Model:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = Model(ENCODERS[name](training))
    chance = torch.Generator().manual_seed(seed)
    optimiser = torch.optim.Adam(model.parameters(), betas=(0.9, 0.99), fused=True)
    for update in range(updates):
        share = min((update + 1) / WARM_UP, 1 - update / updates)
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * share
        batch = training.pick(torch.randint(len(training.views), (BATCH,), generator=chance))
        optimiser.zero_grad()
        _loss(model, batch).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
    return model.requires_grad_(False)


def _loss(model: Model, batch: Episodes) -> Tensor:
    """O1's losses: the image, invariance and equivariance. Each episode gives one horizon."""
    episode = torch.arange(len(batch.views))
    horizon = episode % len(HORIZONS)
    target = batch.views[episode, horizon]
    predicted = model.roll(batch)[episode, horizon]
    encoded = model.encoder(target)
    branches = zip(*map(model.encoder.factorise, (predicted, encoded)), strict=True)
    inconsistency = sum((a - b).square().mean() / b.var(0).mean() for a, b in branches)
    return _image_loss(model.decode(predicted), target) + CONSISTENCY_WEIGHT * inconsistency


def _image_loss(image: Tensor, target: Tensor) -> Tensor:
    """Squared error for each unit of the target's brightness, so that small shapes count fully."""
    # Overshooting black or white costs nothing, because a prediction is clipped.
    overshoots = ((target == 0) & (image < 0)) | ((target == 1) & (image > 1))
    error = (image - target).masked_fill(overshoots, 0)
    return (error.square().sum((1, 2, 3)) / target.sum((1, 2, 3))).mean()
