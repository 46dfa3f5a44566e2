"""Two recurrent memories of glimpses. Each gives the log odds that each pixel is white."""

import torch
from torch import Tensor, nn

from morph_dist.perception.glimpses.canvas import SIDE, Glimpses

TILE = 8
TILES = (SIDE // TILE) ** 2


class Flat(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.read = nn.Linear(SIDE**2, width)
        self.memory = nn.GRU(width, width)
        self.draw = nn.Linear(width, SIDE**2)

    def forward(self, glimpses: Glimpses) -> Tensor:
        return self.draw(self.memory(self.read(_signed(glimpses)))[1][0])


class TwoLevel(nn.Module):
    """Children share their weights, and each keeps one tile. The parent reads them all by place.

    What the parent sends back is context for drawing. It never enters a child's memory, so no
    glimpse is counted twice.
    """

    def __init__(self, child: int = 32, parent: int = 144) -> None:
        super().__init__()
        self.tiles = nn.GRU(TILE**2, child)
        self.parent = nn.GRU(TILES * child, parent)
        self.context = nn.Linear(parent, TILES * child)
        self.draw = nn.Sequential(
            nn.Linear(2 * child, 2 * child), nn.ReLU(), nn.Linear(2 * child, TILE**2)
        )

    def forward(self, glimpses: Glimpses) -> Tensor:
        signed, across = _signed(glimpses), SIDE // TILE
        time, rows = signed.shape[:2]
        tiles = signed.view(time, rows, across, TILE, across, TILE).transpose(3, 4)
        children = self.tiles(tiles.reshape(time, rows * TILES, -1))[0]
        parent = self.parent(children.reshape(time, rows, -1))[1][0]
        drawn = self.draw(torch.cat([children[-1], self.context(parent).view(rows * TILES, -1)], 1))
        return drawn.view(rows, across, across, TILE, TILE).transpose(2, 3).reshape(rows, -1)


def _signed(glimpses: Glimpses) -> Tensor:
    """Black is -1, white 1 and unseen 0."""
    values, covered = glimpses.laid()
    return 2 * values - covered
