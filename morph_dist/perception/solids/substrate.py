"""The shared weights: they give a view its code and key, and finish a sketch into a forecast."""

import math
from importlib import resources

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn
from torch.nn import functional

from morph_dist.core.records import Weights
from morph_dist.perception.decoder import Decoder, Forecast, convolutions
from morph_dist.perception.encoder import Encoder
from morph_dist.perception.lineage import Lineage
from morph_dist.perception.solids import palette
from morph_dist.perception.solids.crops import COVERED, DEPTH, OWN, OWNER, SENSED, SIZE, SWING
from morph_dist.perception.solids.metric import FIRST_SIZE, WIDTH, Metric

WEIGHTS = "substrate.safetensors"
HUES = 12
_VIEWS_AT_ONCE = 64


class Substrate(nn.Module):
    hues: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder(SIZE, HUES + 1, [3 * (HUES + 1)] + [HUES + 1] * 3)
        self.metric = Metric(palette.SIZE + self.encoder.key_size)
        self.lineage = Lineage(FIRST_SIZE, WIDTH)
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

    def invariants(self, images: np.ndarray) -> Tensor:
        """What turning a view leaves alone: its colours, and the sizes of its code's harmonics."""
        starts = range(0, len(images), _VIEWS_AT_ONCE)
        return torch.cat([self._invariants(images[at : at + _VIEWS_AT_ONCE]) for at in starts])

    @torch.inference_mode()
    def keys(self, images: np.ndarray) -> np.ndarray:
        return self.metric(self.invariants(images), self.lineage.size).numpy()

    def weights(self) -> Weights:
        arrays = {name: tensor.numpy().copy() for name, tensor in self.state_dict().items()}
        return arrays | self.lineage.weights()

    def adopt(self, weights: Weights) -> None:
        """In place, so all that share this substrate or its lineage change at once."""
        self.load_state_dict({name: torch.tensor(weights[name]) for name in self.state_dict()})
        self.lineage.adopt(weights)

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

    def _invariants(self, images: np.ndarray) -> Tensor:
        """The square root keeps a small part from being drowned by the body."""
        crops = np.array(images, np.float32)
        sizes = self.encoder.key(self.encode(crops))
        sizes = functional.normalize(sizes.sign() * sizes.abs().sqrt())
        return torch.cat([torch.from_numpy(palette.palettes(crops)), sizes], 1)


def substrate_of(weights: Weights) -> Substrate:
    with torch.random.fork_rng(devices=[]):
        substrate = Substrate()
    substrate.adopt(weights)
    return substrate.requires_grad_(False)


def shipped() -> Substrate:
    """Encoder version 0. `benchmarks/substrate.py` trains it."""
    data = resources.files(__package__).joinpath(WEIGHTS).read_bytes()
    return substrate_of(safetensors.numpy.load(data))
