"""The features of a task's own images: the shared encoder's codes of a grid of patches."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from morph_dist.core.interface import Field
from morph_dist.perception.solids.substrate import shipped

GRID = 4
CODE = 9
"""The values that the encoder gives to one channel of a patch."""


def feature_count(field: Field) -> int:
    return field.size // math.prod(field.sides) * GRID**2 * CODE


class PictureEncoder(nn.Module):
    """From `[world, *field.shape]` to `[world, feature]`, a colour or a stacked frame at a time.

    A promotion leaves the encoder's harmonics alone, so these features never change their basis.
    """

    _rows: Tensor
    _columns: Tensor
    _analysis: Tensor

    def __init__(self, field: Field) -> None:
        super().__init__()
        encoder = shipped().encoder
        size = encoder.size
        impulses = functional.pad(torch.eye(size**2)[:, None], (0, 0, 0, encoder.channels - 1))
        responses = encoder(impulses.unflatten(-1, (size, size)))
        analysis = responses[:, responses.any(0)].T.reshape(CODE, 1, size, size)
        low, high = (float(end[0]) for end in field.bounds)
        scale = 1 / (high - low) if 0 < high - low < math.inf else 1.0
        self._sides = field.sides
        self._is_channel_last = field.is_channel_last
        self._stride = size // 2
        rows, columns = (_resampling(side, GRID * self._stride) for side in field.sides)
        self.register_buffer("_rows", scale * rows, persistent=False)
        self.register_buffer("_columns", columns.T.contiguous(), persistent=False)
        self.register_buffer("_analysis", analysis, persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        planes = pictures.movedim(-1, -3) if self._is_channel_last else pictures
        small = self._rows @ planes.reshape(-1, 1, *self._sides).float() @ self._columns
        # Patches overlap by half, so that their disks leave out no corner.
        codes = functional.conv2d(small, self._analysis, None, self._stride, self._stride // 2)
        return codes.reshape(pictures.shape[0], -1)


def _resampling(old: int, new: int) -> Tensor:
    """`[new, old]`: each new pixel is the mean of the stretch that it covers."""
    edges, starts = torch.arange(new + 1.0)[:, None] * old / new, torch.arange(old)
    return (edges - starts).clamp(0, 1).diff(dim=0) * new / old
