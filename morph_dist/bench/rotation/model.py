"""Encode one view, turn the code step by step, and decode."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from morph_dist.bench.rotation.baselines import Dense, Homomorphic, Learned
from morph_dist.bench.rotation.episodes import HORIZONS, SIZE, Episodes
from morph_dist.perception.decoder import Decoder
from morph_dist.perception.encoder import Encoder

COUNTS = (6, 5, 5, 4, 4, 3, 3, 2, 1, 1, 1)
"""64 values, shared between harmonics by the energy that each holds in the familiar shapes."""


class Model(nn.Module):
    def __init__(self, encoder: Encoder | Learned) -> None:
        super().__init__()
        self.encoder = encoder
        self.decoder = Decoder(channels=1, context=0, width=32, layers=6, fold=2)
        *hidden, _ = (layer for layer in self.decoder.net if isinstance(layer, nn.Conv2d))
        for layer in hidden:
            # PyTorch's default lets the signal fade with depth, which a short run never makes up.
            nn.init.kaiming_normal_(layer.weight)

    def roll(self, episodes: Episodes) -> Tensor:
        """`[episode, horizon, value]`, from the first view and the turns alone."""
        codes = [self.encoder(episodes.views[:, 0])]
        for turn_rad in episodes.turns_rad.T:
            codes.append(self.encoder.turn(codes[-1], turn_rad))
        return torch.stack([codes[horizon] for horizon in HORIZONS], 1)

    def decode(self, code: Tensor) -> Tensor:
        return self.decoder(self.encoder.sketch(code)).mean

    def image(self, code: Tensor) -> Tensor:
        return torch.cat([self.decode(some).clamp(0, 1) for some in code.split(256)])


def _harmonic(training: Episodes) -> Encoder:
    encoder = Encoder(SIZE, 1, COUNTS)
    encoder.fit(training.views[:, 0])
    return encoder


PRODUCT = "morph"
ENCODERS: dict[str, Callable[[Episodes], Encoder | Learned]] = {
    PRODUCT: _harmonic,
    "dense": lambda training: Dense(),
    "hae": lambda training: Homomorphic(),
}
