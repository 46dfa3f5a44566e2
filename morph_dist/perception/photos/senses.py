"""Codes of views: the shared encoder, over maps of the pixels that all turn as the view does."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from morph_dist.perception.encoder import Encoder
from morph_dist.perception.photos.framing import SIZE

VERSION = 0
_FINE = (8, 7, 7, 6, 6, 5, 5, 4, 4, 3, 3)
_MEDIUM = (5, 4, 4, 3, 3, 2, 2)
_COARSE = (2, 1, 1)
_POOLED = 8
_POOLING_WIDTH = 0.12
_HUES = 7
_LEVELS = 6
_BATCH = 128
_OPPONENTS = functional.normalize(torch.tensor([[1.0, 1, 1], [1, -1, 0], [1, 1, -2]]))


class Senses:
    """A code is the codes of six senses, end to end.

    Shading, colour, edges and outline say what is where, and change quickly as an object turns in
    depth. The palette and the texture say roughly how much there is of each hue, brightness and
    edge strength, and change slowly.
    """

    def __init__(self) -> None:
        self._encoders = [
            _encoder(SIZE, 1, _FINE),
            _encoder(SIZE, 2, _MEDIUM),
            _encoder(SIZE, 1, _FINE),
            _encoder(SIZE, 1, _MEDIUM),
            _encoder(_POOLED, _HUES**2, _COARSE),
            _encoder(_POOLED, 2 * _LEVELS, _COARSE),
        ]
        self.code_sizes = [encoder.code_size for encoder in self._encoders]
        self.key_sizes = [encoder.key_size for encoder in self._encoders]

    def encode(self, views: np.ndarray) -> np.ndarray:
        """From `[view, row, column, 4]` in levels of 255 to `[view, value]`."""
        codes = np.empty((len(views), sum(self.code_sizes)), np.float32)
        for start in range(0, len(views), _BATCH):
            maps = _maps(as_images(views[start : start + _BATCH]))
            parts = [encoder(image) for encoder, image in zip(self._encoders, maps, strict=True)]
            codes[start : start + _BATCH] = torch.cat(parts, -1).numpy()
        return codes

    def key(self, codes: np.ndarray) -> np.ndarray:
        return torch.cat([encoder.key(part) for encoder, part in self._split(codes)], -1).numpy()

    def turn(self, codes: np.ndarray, angle_rad: float) -> np.ndarray:
        parts = [encoder.turn(part, angle_rad) for encoder, part in self._split(codes)]
        return torch.cat(parts, -1).numpy()

    def align(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The angle that turns `a`'s shading onto `b`'s, and the share of the gap that is left."""
        encoder, start = self._split(a)[0]
        _, end = self._split(b)[0]
        angle, distance = encoder.align(start, end)
        return angle.numpy(), (distance / (start - end).norm(dim=-1).clamp(min=1e-6)).numpy()

    def _split(self, codes: np.ndarray) -> list[tuple[Encoder, Tensor]]:
        parts = torch.from_numpy(codes).split(self.code_sizes, -1)
        return list(zip(self._encoders, parts, strict=True))


@functools.cache
def senses() -> Senses:
    return Senses()


def as_images(views: np.ndarray) -> Tensor:
    """`[view, channel, row, column]`, from 0 to 1."""
    return torch.tensor(views).permute(0, 3, 1, 2).contiguous() / 255


def _encoder(size: int, channels: int, counts: Sequence[int]) -> Encoder:
    return Encoder(size, channels, [channels * count for count in counts]).requires_grad_(False)


def _maps(images: Tensor) -> list[Tensor]:
    """Each sense's map. Exposure is divided out of all but the brightness in the texture."""
    rgb, alpha = images.split([3, 1], 1)
    brightness = rgb.mean(1, keepdim=True)
    exposure = brightness.sum((2, 3), keepdim=True) / alpha.sum((2, 3), keepdim=True) + 0.02
    even = rgb / exposure
    shading, colour = _opponents(even.sqrt()).split([1, 2], 1)
    slopes = torch.cat(torch.gradient(even, dim=(2, 3)), 1)
    edges = slopes.square().sum(1, keepdim=True) ** 0.25

    light, tint = _opponents(rgb).split([1, 2], 1)
    first, second = _bins(0.5 + 0.55 * tint / (light + 0.1 * alpha + 1e-3), _HUES).unbind(1)
    palette = ((first * alpha)[:, :, None] * second[:, None]).flatten(1, 2)
    levels = torch.cat([brightness / (alpha + 1e-3), 0.8 * edges], 1)
    texture = _bins(levels, _LEVELS).flatten(1, 2) * alpha
    return [shading, colour, edges, alpha, _pooled(palette), _pooled(texture)]


def _opponents(rgb: Tensor) -> Tensor:
    """Light, red against green, and yellow against blue."""
    return (_OPPONENTS @ rgb.flatten(2)).view_as(rgb)


def _bins(values: Tensor, count: int) -> Tensor:
    """Share each value of 0 to 1 between its two nearest bins: `[view, channel, bin, ...]`."""
    places = values.clamp(0, 1)[:, :, None] * (count - 1)
    return (1 - (places - torch.arange(count)[:, None, None]).abs()).clamp(min=0)


def _pooled(shares: Tensor) -> Tensor:
    """Local histograms. Their square roots let a small patch of a rare colour count."""
    centres = (torch.arange(_POOLED) + 0.5) / _POOLED
    pixels = (torch.arange(SIZE) + 0.5) / SIZE
    blur = torch.exp(-0.5 * ((centres[:, None] - pixels) / _POOLING_WIDTH) ** 2)
    histograms = blur @ (shares @ blur.T)
    return (histograms / histograms.sum((1, 2, 3), keepdim=True)).sqrt()
