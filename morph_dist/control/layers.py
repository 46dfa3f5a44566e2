"""The hidden layers that the networks share in design."""

import torch
from torch import Tensor, nn

SQUARE_FLOOR = 1e-5


def activate(hidden: Tensor) -> Tensor:
    """Scale each row to unit mean square, then rectify.

    It has no gain or shift: their gradients sum down columns, which is slow on a CPU.
    """
    return hidden.relu() * torch.rsqrt(hidden.square().mean(-1, keepdim=True) + SQUARE_FLOOR)


def with_bias(*inputs: Tensor) -> Tensor:
    """Join inputs `[row, feature]` after a constant 1, whose weights serve as the biases."""
    return torch.cat([inputs[0].new_ones(len(inputs[0]), 1), *inputs], 1)


class Trunk(nn.Module):
    """Two layers. The last `muted` inputs start with zero weights."""

    def __init__(self, inputs: int, width: int, muted: int = 0) -> None:
        super().__init__()
        self.first = nn.Linear(1 + inputs, width, bias=False)
        self.second = nn.Linear(width, width, bias=False)
        nn.init.zeros_(self.first.weight[:, 1 + inputs - muted :])

    def forward(self, *inputs: Tensor) -> Tensor:
        return activate(self.second(activate(self.first(with_bias(*inputs)))))
