"""Running scales of observations and utility."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.control.kernels import bits, kernel, stored_as
from morph_dist.core.records import Digest
from morph_dist.core.spec import TaskSpec

CLIP = 5.0
VARIANCE_FLOOR = 1e-6
FULL_VALUE = 10.0
"""The scaled worth of earning the utility's magnitude at every decision for ever."""
MAGNITUDE_FLOOR = 1e-6


class Normaliser(nn.Module):
    """Touch is left as it is, so that zero still means no contact."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    magnitude: Tensor
    touch: Tensor

    def __init__(self, spec: TaskSpec) -> None:
        super().__init__()
        self._bounded = math.isfinite(spec.utility_bound)
        self.horizon = 1 / -math.expm1(-spec.decision_s / spec.discount_tau_s)
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(spec.observation_size))
        self.register_buffer("variance", torch.ones(spec.observation_size))
        magnitude = spec.utility_bound if self._bounded else 0.0
        self.register_buffer("magnitude", torch.tensor(magnitude))
        self.register_buffer("touch", torch.from_numpy(spec.touch_mask), persistent=False)

    def forward(self, observation: Tensor) -> Tensor:
        return ((observation - self.mean) * self._scale).clamp(-CLIP, CLIP)

    def windows(
        self, sequences: np.ndarray, firsts: np.ndarray, length: int, precision: torch.dtype
    ) -> Tensor:
        """From `[row, time, value]`, `length` normalised observations at each of `[cut, row]`.

        The observation opens the values. Whole records are taken because they are contiguous.
        """
        if not self.mean.is_cpu:
            whole, at = (torch.from_numpy(a).to(self.mean.device) for a in (sequences, firsts))
            rows = torch.arange(len(whole), device=at.device)[:, None]
            times = at[..., None] + torch.arange(length, device=at.device)
            return self(whole[rows, times][..., : len(self.mean)]).to(precision)
        out = torch.empty(*firsts.shape, length, len(self.mean), dtype=precision)
        _cut(sequences, firsts, self.mean.numpy(), self._scale.numpy(), bits(out))
        return out

    @property
    def _scale(self) -> Tensor:
        return torch.rsqrt(self.variance + VARIANCE_FLOOR)

    @property
    def deviation(self) -> Tensor:
        return torch.sqrt(self.variance + VARIANCE_FLOOR)

    @property
    def utility_unit(self) -> Tensor:
        """The task's bound on one decision's utility, or else the largest mean size seen."""
        return torch.where(self.magnitude > MAGNITUDE_FLOOR, self.magnitude, 1.0)

    @property
    def value_unit(self) -> Tensor:
        """The discounted utility for which a critic says 1."""
        return self.utility_unit * self.horizon / FULL_VALUE

    def update(self, digest: Digest) -> None:
        """Take in a chunk's steps."""
        if not digest.step_count:
            return
        self.count += digest.step_count
        share = digest.step_count / self.count
        mean = self.mean.new_tensor(digest.mean)
        variance = self.variance.lerp(self.variance.new_tensor(digest.variance), share)
        variance += share * (1 - share) * (mean - self.mean).square()
        self.variance.copy_(torch.where(self.touch, 1.0, variance))
        self.mean.copy_(torch.where(self.touch, 0.0, self.mean.lerp(mean, share)))
        if not self._bounded:
            self.magnitude.clamp_(min=digest.utility_size)


@kernel
def _cut(
    sequences: np.ndarray, firsts: np.ndarray, mean: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    """One pass in place of five, which on a wide observation took a third of an update."""
    cuts, rows, length, channels = out.shape
    clip = np.float32(CLIP)
    for row, cut, time in np.ndindex(rows, cuts, length):
        observation, place = sequences[row, firsts[cut, row] + time], out[cut, row, time]
        for channel in range(channels):
            value = min(max((observation[channel] - mean[channel]) * scale[channel], -clip), clip)
            place[channel] = stored_as(value, place[channel])
