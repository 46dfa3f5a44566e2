"""The learned part of the encoder: from a view's invariants to its key."""

import torch
from torch import Tensor, nn

WIDTH = 144
"""Of every key. What a version does not use is reserved, and zero."""
FIRST_SIZE = 64
BLOCK = 8
"""The new capacity that a candidate takes."""
_HIDDEN = 128


class Metric(nn.Module):
    def __init__(self, invariants: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(invariants, _HIDDEN)
        self.output = nn.Linear(invariants + _HIDDEN, WIDTH, bias=False)

    def forward(self, invariants: Tensor, size: int) -> Tensor:
        """Keys `[view, WIDTH]`, of unit length within their first `size` values."""
        features = torch.cat([invariants, self.hidden(invariants).relu()], -1)
        keys = nn.functional.normalize(features @ self.output.weight[:size].T, dim=-1)
        return nn.functional.pad(keys, (0, WIDTH - size))
