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
        """Weighted least squares on each pair's turn. No move may turn one by half a circle.

        Once round the torus must be a whole number of turns. Without that, noise in a rate adds up.
        """
        products = after * before.conj()
        weights = products.abs()
        normal = torch.einsum("rh,ra,rb->hab", weights, moves, moves)
        pulls = torch.einsum("rh,ra->ha", weights * products.angle(), moves)
        least = math.tau / SIDE
        self.rates = least * (torch.linalg.solve(normal, pulls).T / least).round()

    def move(self, codes: Tensor, moves: Tensor) -> Tensor:
        return codes * torch.exp(1j * (moves @ self.rates))
