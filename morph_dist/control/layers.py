"""The hidden layers that the networks share in design."""

from torch import nn


def trunk(inputs: int, width: int, muted: int = 0) -> nn.Sequential:
    """Two normalised layers. The last `muted` inputs start with zero weights."""
    first = nn.Linear(inputs, width)
    nn.init.zeros_(first.weight[:, inputs - muted :])
    second = nn.Linear(width, width)
    return nn.Sequential(
        first, nn.LayerNorm(width), nn.ReLU(), second, nn.LayerNorm(width), nn.ReLU()
    )
