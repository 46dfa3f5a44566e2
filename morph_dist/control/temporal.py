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
    views: Tensor
    """The newest input, and then the basis."""
    relations: Tensor
    relation_places: Tensor
    relation_basis: Tensor

    def __init__(self, spec: TaskSpec, settings: NetworkSettings) -> None:
        super().__init__()
        basis = temporal_basis(settings.window, settings.time_scales)
        relations = torch.from_numpy(spec.relation_channels)
        self.register_buffer("basis", basis, persistent=False)
        views = torch.cat([torch.eye(settings.window)[-1:], basis])
        self.register_buffer("views", views, persistent=False)
        self.register_buffer("relations", relations, persistent=False)
        # As one matrix, since a batch of tiny products is slow.
        places = relations[:, None] + spec.observation_size * torch.arange(settings.window)
        each = torch.kron(torch.eye(len(relations)), basis.T.contiguous())
        self.register_buffer("relation_places", places.flatten(), persistent=False)
        self.register_buffer("relation_basis", each, persistent=False)
        self.direct_size = spec.observation_size + len(basis) * len(relations)
        bound = 1 / math.sqrt(len(views) * spec.observation_size)
        shape = (2 * settings.core_size, len(views), spec.observation_size)
        self.view_weights = nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
        self.output = nn.Linear(2 * settings.core_size, settings.core_size)

    def forward(self, window: Tensor) -> Tensor:
        """The core's state, in (-1, 1), from the newest input and the basis of every channel."""
        return self.output((window.flatten(1) @ self.window_weights().T).relu()).tanh()

    def window_weights(self) -> Tensor:
        """The basis is linear, so it is applied to the weights once instead of to every row."""
        return (self.views.T @ self.view_weights).flatten(1)

    def direct(self, window: Tensor) -> Tensor:
        """What has no weights: the newest input, and the basis of its relation channels."""
        relations = window.flatten(1).index_select(1, self.relation_places) @ self.relation_basis
        return torch.cat([window[:, -1], relations], 1)
