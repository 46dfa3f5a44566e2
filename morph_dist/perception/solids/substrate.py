"""The shared weights: they key a view, finish a sketch, and score the forecast in sensor space."""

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
from morph_dist.perception.grouping import NOTHING, UNSEEN
from morph_dist.perception.solids.crops import COVERED, DEPTH, OWN, OWNER, SENSED, SIZE, SWING

WEIGHTS = "substrate.safetensors"
HUES = 12
UNKNOWN_RANGES = torch.tensor([0.3, 0.3, 0.6])[:, None, None]
"""UNKNOWN spreads each sensed channel evenly over these."""
OCCLUSION = 0.1
"""Another thing that is this far before the predicted surface, in depth units, hides it."""
MOST_GAIN = 0.2
"""Pixels and channels are far from independent, so one that fits earns little."""
PATCH = 4
SHARPNESS = 2.0
"""The dilation takes away much of a wrong patch, and this gives the weight back."""
TWIN_CHANCE = 0.1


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
        mean, spread, visibility = self.decoder(sketches)
        if with_residual:
            mean = mean + self.residual(sketches.contiguous(memory_format=torch.channels_last))
        return Forecast(mean, spread, visibility * sketches[:, [COVERED]])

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


def pixel_log_ratios(
    forecast: Forecast, crops: Tensor, own: Tensor, most_gain: float = MOST_GAIN
) -> Tensor:
    """log(1 - v + v Laplace(x) / p(x | UNKNOWN)), `[..., row, column]`, for visibility v.

    The Laplace term is zero where the pixel is not `own`. A pixel that is hidden gives nothing.
    """
    mean, spread, visibility = forecast
    misfit = (crops[..., :SENSED, :, :] - mean).abs() / spread + (2 * spread / UNKNOWN_RANGES).log()
    gain = (-misfit).clamp(max=most_gain).sum(-3)
    owner, chance = crops[..., OWNER, :, :], visibility[..., 0, :, :].clamp(max=0.999)
    is_before = crops[..., DEPTH, :, :] > mean[..., DEPTH, :, :] + OCCLUSION
    is_hidden = (owner == UNSEEN) | (is_before & ~own & (owner != NOTHING))
    return torch.where(is_hidden, 0, torch.log1p(chance * (own * gain.exp() - 1)))


def log_ratios(forecast: Forecast, crops: Tensor, own: Tensor, slack: int = 2) -> np.ndarray:
    """Of whole crops. UNKNOWN may be a twin of the hypothesis that differs in one patch.

    So no view can earn much, while a single patch that is wrong costs a great deal. A
    max-plus dilation first forgives wrong streaks of up to `slack` pixels, which edges leave.
    """
    pixels = SHARPNESS * functional.max_pool2d(pixel_log_ratios(forecast, crops, own), slack + 1, 1)
    patches = functional.avg_pool2d(pixels, PATCH, 1, divisor_override=1).flatten(-2)
    twin = (-patches).logsumexp(-1) + math.log(TWIN_CHANCE / patches.shape[-1])
    stranger = math.log(1 - TWIN_CHANCE) - pixels.sum((-2, -1))
    return -torch.logaddexp(twin, stranger).numpy()
