"""The shared weights: they give a view its code and key, and finish a sketch into a forecast."""

import functools
import math
from importlib import resources

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from morph_dist.perception.decoder import Decoder, Forecast, convolutions
from morph_dist.perception.encoder import Encoder
from morph_dist.perception.solids.crops import COVERED, DEPTH, OWN, OWNER, SENSED, SIZE, SWING

WEIGHTS = "substrate.safetensors"
HUES = 12


class Substrate(nn.Module):
    hues: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(SIZE, HUES + 1, [3 * (HUES + 1)] + [HUES + 1] * 3)
        self.decoder = Decoder(SENSED, SWING + 1 - SENSED, width=12, layers=3)
        self.residual = convolutions(SWING + 1, SENSED, width=6, layers=2)
        angles = torch.arange(HUES) * math.tau / HUES
        rgb = 1 + 0.8 * (angles[:, None] - torch.arange(3) * math.tau / 3).cos()
        hues = torch.cat([rgb[:, :2], torch.ones(1, 2)]) / 3
        self.register_buffer("hues", hues[..., None, None], persistent=False)

    @torch.inference_mode()
    def encode(self, images: np.ndarray) -> Tensor:
        """Each own pixel is shared out among the nearest hues and grey. Codes have unit length."""
        crops = torch.from_numpy(images).float()
        shares = (-(crops[:, None, :2] - self.hues).square().sum(2) / 0.01).softmax(1)
        return functional.normalize(self.encoder(shares * (crops[:, [OWNER]] == OWN)))

    def keys(self, codes: Tensor) -> np.ndarray:
        """The square root keeps a small part from being drowned by the body."""
        keys = self.encoder.key(codes)
        return functional.normalize(keys.sign() * keys.abs().sqrt()).numpy()

    def forward(self, sketches: Tensor, with_residual: bool = True) -> Forecast:
        """The networks see depth from its mean, so where the frame's origin lies cannot matter."""
        covered = sketches[:, [COVERED]]
        level = torch.zeros_like(sketches[:, :, :1, :1])
        level[:, DEPTH, 0, 0] = sketches[:, DEPTH].sum((1, 2)) / covered.sum((1, 2, 3)).clamp(min=1)
        centred = (sketches - level * covered).contiguous(memory_format=torch.channels_last)
        mean, spread, visibility = self.decoder(centred)
        if with_residual:
            mean = mean + self.residual(centred)
        return Forecast(mean + level[:, :SENSED], spread, visibility * covered)

    @torch.inference_mode()
    def forecast(self, sketches: list[np.ndarray]) -> Forecast:
        return self(torch.from_numpy(np.stack(sketches)))


@functools.cache
def shipped() -> Substrate:
    """Encoder version 0. `benchmarks/substrate.py` trains it."""
    with torch.random.fork_rng(devices=[]):
        substrate = Substrate()
    data = resources.files(__package__).joinpath(WEIGHTS).read_bytes()
    substrate.load_state_dict(safetensors.torch.load(data))
    return substrate.requires_grad_(False)
