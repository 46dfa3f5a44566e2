"""Shifts that wrap round on two axes, as turns of a code's pairs."""

import math

import torch
from torch import Tensor

from morph_dist.perception.glimpses.canvas import SIDE

HARMONICS = 160


class Torus:
    """The code is a picture's lowest Fourier harmonics. What a move does to each is learned."""

    def __init__(self) -> None:
        frequency = torch.fft.fftfreq(SIDE)[:, None].hypot(torch.fft.rfftfreq(SIDE))
        self._kept = frequency.flatten().argsort(stable=True)[:HARMONICS]
        self.rates = torch.zeros(2, HARMONICS)
        """Radians for each unit of a move along each axis."""

    def encode(self, pictures: Tensor) -> Tensor:
        return torch.fft.rfft2(pictures, norm="ortho").flatten(-2)[..., self._kept]

    def decode(self, codes: Tensor) -> Tensor:
        spectrum = codes.new_zeros(*codes.shape[:-1], SIDE * (SIDE // 2 + 1))
        spectrum[..., self._kept] = codes
        return torch.fft.irfft2(spectrum.unflatten(-1, (SIDE, -1)), norm="ortho").clamp(0, 1)

    def fit(self, before: Tensor, moves: Tensor, after: Tensor) -> None:
        """For each pair, the likeliest rates at which once round is a whole number of turns.

        Noise in a rate that was free would add up, step after step.
        """
        kinds, kind = moves.unique(dim=0, return_inverse=True)
        turns = before.new_zeros(len(kinds), HARMONICS).index_add(0, kind, after * before.conj())
        whole = math.tau / SIDE * torch.arange(-SIDE // 2, SIDE // 2)
        rates = torch.cartesian_prod(whole, whole)
        self.rates = rates[(torch.exp(-1j * (rates @ kinds.T)) @ turns).real.argmax(0)].T

    def move(self, codes: Tensor, moves: Tensor) -> Tensor:
        return codes * torch.exp(1j * (moves @ self.rates))
