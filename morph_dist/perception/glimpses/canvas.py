"""Glimpses, cut from a picture and laid back where they came from."""

from typing import NamedTuple

import torch
from torch import Tensor

SIDE = 32
PATCH = 6


class Glimpses(NamedTuple):
    patches: Tensor
    """`[time, row, PATCH * PATCH]`, with black 0 and white 1."""
    places: Tensor
    """Of their first pixels, `[time, row, 2]`."""

    def laid(self) -> tuple[Tensor, Tensor]:
        """Each glimpse alone on a blank picture, and where it covers it, `[time, row, pixel]`."""
        blank, at = self.patches.new_zeros(*self.places.shape[:2], SIDE**2), pixels(self.places)
        return blank.scatter(2, at, self.patches), blank.scatter(2, at, 1.0)

    def pasted(self) -> tuple[Tensor, Tensor]:
        """The mean of all that each pixel has shown, and which pixels have shown anything."""
        values, counts = (part.sum(0) for part in self.laid())
        return (values / counts.clamp(min=1)).clamp(0, 1), counts > 0


def pixels(places: Tensor) -> Tensor:
    """The numbers of the pixels that patches at `[..., 2]` cover, `[..., PATCH * PATCH]`."""
    rows, columns = ((places[..., None] + torch.arange(PATCH)) % SIDE).unbind(-2)
    return (SIDE * rows[..., :, None] + columns[..., None, :]).flatten(-2)
