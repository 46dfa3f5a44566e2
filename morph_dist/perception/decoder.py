"""From a moved latent field to the next image, with its uncertainty and visibility."""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn

LEAST_SPREAD = 0.004


class Forecast(NamedTuple):
    """A distribution over images, `[image, channel, row, column]`."""

    mean: Tensor
    spread: Tensor
    """The scale of a Laplace distribution."""
    visibility: Tensor
    """One channel: the chance that a pixel shows the predicted surface."""


def convolutions(inputs: int, outputs: int, width: int, layers: int) -> nn.Sequential:
    """They start by giving zeros."""
    hidden: list[nn.Module] = []
    for before, after in itertools.pairwise([inputs] + [width] * (layers - 1)):
        hidden += [nn.Conv2d(before, after, 3, padding=1), nn.ReLU()]
    last = nn.Conv2d(width, outputs, 3, padding=1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(*hidden, last)


class Decoder(nn.Module):
    """It finishes a sketch, which the group action has already put in the right place.

    The sketch's first `channels` are the image's. Any further ones are context. With `fold`,
    squares of that many pixels a side become channels, so each layer sees further for less work.
    """

    def __init__(self, channels: int, context: int, width: int, layers: int, fold: int = 1) -> None:
        super().__init__()
        self._channels = channels
        inputs = (channels + context) * fold**2
        self.net = convolutions(inputs, (2 * channels + 1) * fold**2, width, layers)
        if fold > 1:
            self.net = nn.Sequential(nn.PixelUnshuffle(fold), *self.net, nn.PixelShuffle(fold))

    def forward(self, sketch: Tensor) -> Forecast:
        output = self.net(sketch.contiguous(memory_format=torch.channels_last)).float()
        correction, log_spread, visibility = output.split([self._channels, self._channels, 1], 1)
        return Forecast(
            mean=sketch[:, : self._channels] + correction,
            spread=LEAST_SPREAD + 0.1 * log_spread.clamp(max=3).exp(),
            visibility=visibility.sigmoid(),
        )
