"""The shared patch encoder. Its code turns as the patch does, whatever its weights are."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.perception.harmonics import disk_harmonics

_TRIALS_PER_PERIOD = 16
_NEWTON_STEPS = 2


class Encoder(nn.Module):
    """A linear map from the disk inside a patch onto `counts[m]` radial profiles of harmonic m.

    A code holds the real values of harmonic 0, then a (cos, sin) pair for every other profile.
    Turning the patch by an angle turns each pair by m times that angle. `weights` mixes channels
    and radial frequencies within one harmonic only, which no rotation notices. It starts as the
    lowest frequencies, a channel at a time. Angles are anticlockwise as an image is shown.
    """

    _basis: Tensor
    _pair_orders: Tensor

    def __init__(self, size: int, channels: int, counts: Sequence[int]) -> None:
        super().__init__()
        self.size = size
        self.channels = channels
        self.counts = tuple(counts)
        self.key_size = sum(counts)
        self.identity_size = counts[0]
        self.code_size = 2 * self.key_size - self.identity_size
        basis = torch.tensor(disk_harmonics(size, len(counts), math.ceil(max(counts) / channels)))
        orders = [order for order, count in enumerate(counts) for _ in range(count)]
        self.register_buffer("_basis", basis, persistent=False)
        self.register_buffer("_pair_orders", torch.tensor(orders)[counts[0] :], persistent=False)
        lowest = torch.cat([torch.eye(count, basis.shape[2] * channels) for count in counts])
        self.weights = nn.Parameter(lowest)
        """`[profile, radial frequency * channel]`."""
        self._remembered: tuple[Tensor, Tensor, Tensor] | None = None

    def forward(self, images: Tensor) -> Tensor:
        """From `[..., channel, row, column]` to `[..., value]`."""
        analysis = self._analysis() if self._is_learning() else self._settled()[0]
        return images.flatten(-3) @ analysis.T

    def sketch(self, code: Tensor) -> Tensor:
        """The faintest image that has this code."""
        synthesis = _inverse(self._analysis()) if self._is_learning() else self._settled()[1]
        return (code @ synthesis).unflatten(-1, (self.channels, self.size, self.size))

    def factorise(self, code: Tensor) -> tuple[Tensor, Tensor]:
        """The values that a rotation leaves alone, and the pairs that it turns."""
        return code[..., : self.identity_size], code[..., self.identity_size :]

    def compose(self, identity: Tensor, pose: Tensor) -> Tensor:
        leading = np.broadcast_shapes(identity.shape[:-1], pose.shape[:-1])
        return torch.cat([identity.expand(*leading, -1), pose.expand(*leading, -1)], -1)

    def turn(self, code: Tensor, angle_rad: Tensor | float) -> Tensor:
        """The code of the turned patch. Angles broadcast against the code's leading axes."""
        identity, pose = self.factorise(code)
        return self.compose(identity, turn_pairs(pose, self._pair_orders, angle_rad))

    def key(self, code: Tensor) -> Tensor:
        """Invariant. Two keys are never further apart than `align` finds their codes to be."""
        identity, pose = self.factorise(code)
        return torch.cat([identity, _as_complex(pose).abs()], -1)

    def align(self, a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
        """The angle in [-pi, pi) that brings `turn(a, angle)` nearest to `b`, and the distance.

        Leading axes broadcast. The overlap is a short Fourier series in the angle, so a grid
        finds its highest peak and Newton's method climbs it.
        """
        products = _as_complex(self.factorise(a)[1]) * _as_complex(self.factorise(b)[1]).conj()
        orders = torch.arange(len(self.counts), device=a.device)
        series = products @ (self._pair_orders[:, None] == orders).to(products.dtype)
        trials = _TRIALS_PER_PERIOD * len(self.counts)
        spacing = math.tau / trials
        grid = spacing * torch.arange(trials, device=a.device, dtype=a.dtype)
        angle = grid[(series @ _phasors(orders[:, None] * grid)).real.argmax(-1)]
        for _ in range(_NEWTON_STEPS):
            terms = series * _phasors(orders * angle[..., None])
            slope = -(orders * terms.imag).sum(-1)
            bend = (orders**2 * terms.real).sum(-1).clamp(min=1e-20)
            angle = angle + (slope / bend).clamp(-spacing / 2, spacing / 2)
        angle = (angle + math.pi) % math.tau - math.pi
        return angle, (self.turn(a, angle) - b).norm(dim=-1)

    @torch.no_grad()
    def fit(self, images: Tensor) -> list[Tensor]:
        """Keep each harmonic's principal profiles, and return their mean energies in an image."""
        energies = []
        for basis, weights in zip(self._basis, self.weights.split(self.counts), strict=True):
            values = torch.einsum("ncx,pkx->npkc", images.flatten(-2), basis)
            values = values.flatten(2).flatten(0, 1).double()
            energy, profiles = torch.linalg.eigh(values.T @ values / len(images))
            strongest = profiles.T.flip(0)[: len(weights)]
            # An eigenvector's sign is arbitrary, and differs between linear algebra libraries.
            signs = strongest.gather(1, strongest.abs().argmax(1, keepdim=True)).sign()
            weights.copy_(strongest * signs)
            energies.append(energy.flip(0)[: len(weights)].float())
        return energies

    def _is_learning(self) -> bool:
        return torch.is_grad_enabled() and self.weights.requires_grad

    def _analysis(self) -> Tensor:
        """The whole encoder as one matrix, `[value, pixel]`."""
        mixings = self.weights.unflatten(1, (-1, self.channels)).split(self.counts)
        bases = [self._basis[0, :1], *self._basis[1:]]
        rows = [
            torch.einsum("nkc,pkx->npcx", mixing, basis).flatten(2).flatten(0, 1)
            for mixing, basis in zip(mixings, bases, strict=True)
        ]
        return torch.cat(rows)

    def _settled(self) -> tuple[Tensor, Tensor]:
        """Analysis and synthesis, rebuilt only when the weights have changed."""
        if self._remembered is None or not _same(self._remembered[0], self.weights):
            full_precision = torch.autocast(self.weights.device.type, enabled=False)
            with torch.inference_mode(False), torch.no_grad(), full_precision:
                analysis = self._analysis()
                self._remembered = (self.weights.clone(), analysis, _inverse(analysis))
        return self._remembered[1:]


def turn_pairs(pose: Tensor, orders: Tensor, angle_rad: Tensor | float) -> Tensor:
    """Turn each pair of `[..., 2 * pair]` by its order times the angle."""
    angle = torch.as_tensor(angle_rad, dtype=pose.dtype, device=pose.device)
    turned = _as_complex(pose) * _phasors(orders * angle[..., None])
    return torch.view_as_real(turned).flatten(-2)


def _inverse(analysis: Tensor) -> Tensor:
    """The transposed pseudo-inverse. The ridge is for a profile that the pixels cannot show."""
    gram = (analysis @ analysis.T).float()
    ridge = 1e-6 * torch.eye(len(gram), device=gram.device)
    return torch.linalg.inv(gram + ridge) @ analysis


def _as_complex(pose: Tensor) -> Tensor:
    return torch.complex(pose[..., 0::2], pose[..., 1::2])


def _phasors(angle: Tensor) -> Tensor:
    return torch.complex(angle.cos(), angle.sin())


def _same(a: Tensor, b: Tensor) -> bool:
    return (a.device, a.dtype) == (b.device, b.dtype) and torch.equal(a, b)
