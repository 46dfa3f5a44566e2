"""The temporal basis and the causal core. Both are functions of a short window of inputs."""

import math

import torch
from torch import Tensor, nn

from morph_dist.core.settings import NetworkSettings
from morph_dist.core.spec import TaskSpec


def temporal_basis(window: int, time_scales: tuple[float, ...]) -> Tensor:
    """The linear map `[view, time]` to a filtered derivative and a leaky integral for each scale.

    With k = exp(-1 / tau), D_t = k D_t-1 + (1 - k) (x_t - x_t-1) and I_t = k I_t-1 + (1 - k) x_t.
    Both start at rest on the window's oldest input.
    """
    inputs = torch.eye(window)
    views = []
    for tau in time_scales:
        keep = math.exp(-1 / tau)
        derivative, integral = torch.zeros(window), inputs[0]
        for time in range(1, window):
            derivative = keep * derivative + (1 - keep) * (inputs[time] - inputs[time - 1])
            integral = keep * integral + (1 - keep) * inputs[time]
        views += [derivative, integral]
    return torch.stack(views)


class Core(nn.Module):
    """Reads normalised windows `[row, time, channel]`, the newest input last."""

    basis: Tensor
    relations: Tensor

    def __init__(self, spec: TaskSpec, settings: NetworkSettings) -> None:
        super().__init__()
        basis = temporal_basis(settings.window, settings.time_scales)
        relations = torch.from_numpy(spec.relation_channels)
        self.register_buffer("basis", basis, persistent=False)
        self.register_buffer("relations", relations, persistent=False)
        self.direct_size = spec.observation_size + len(basis) * len(relations)
        hidden = 2 * settings.core_size
        self.views = nn.Linear((1 + len(basis)) * spec.observation_size, hidden)
        self.output = nn.Linear(hidden, settings.core_size)

    def forward(self, window: Tensor) -> Tensor:
        """The core's state, in (-1, 1)."""
        views = torch.cat([window[:, -1:], self._through_basis(window)], 1)
        return self.output(self.views(views.flatten(1)).relu()).tanh()

    def direct(self, window: Tensor) -> Tensor:
        """What has no weights: the newest input, and the basis of its relation channels."""
        relations = self._through_basis(window[..., self.relations])
        return torch.cat([window[:, -1], relations.flatten(1)], 1)

    def _through_basis(self, window: Tensor) -> Tensor:
        # A sum of products fuses when compiled, where a batch of tiny matrix products would not.
        return (self.basis[:, :, None] * window[:, None]).sum(2)
