"""Twin critics Q(s, g, a), as one batched module."""

import math

import torch
from torch import Tensor, nn

TWINS = 2


class Critics(nn.Module):
    def __init__(self, features: int, embedding_size: int, actuators: int, width: int) -> None:
        super().__init__()
        inputs = features + embedding_size + actuators
        # The action has its own matrix, so a policy's gradient never pays for the state's columns.
        self.state_weight = _uniform(inputs, features + embedding_size, TWINS * width)
        self.action_weight = _uniform(inputs, actuators, TWINS * width)
        self.hidden_weight = _uniform(width, TWINS, width, width)
        self.value_weight = _uniform(100 * width, TWINS, 1, width)
        self.value_bias = nn.Parameter(torch.zeros(TWINS, 1))
        self.biases = nn.Parameter(torch.zeros(2, TWINS, 1, width))
        self.gains = nn.Parameter(torch.ones(2, TWINS, 1, width))
        self.shifts = nn.Parameter(torch.zeros(2, TWINS, 1, width))
        # The core's state ends the features. It and the goal count for nothing until they help.
        nn.init.zeros_(self.state_weight[-2 * embedding_size :])

    def forward(self, features: Tensor, goal: Tensor, drive: Tensor) -> Tensor:
        """Values `[twin, row]`, in the normaliser's value unit."""
        state = torch.cat([features, goal], 1)
        hidden = torch.addmm(drive @ self.action_weight, state, self.state_weight)
        hidden = self._activate(hidden.unflatten(1, (TWINS, -1)).transpose(0, 1), 0)
        hidden = self._activate(hidden @ self.hidden_weight, 1)
        return (hidden * self.value_weight).sum(2) + self.value_bias

    def _activate(self, hidden: Tensor, layer: int) -> Tensor:
        normal = nn.functional.layer_norm(hidden + self.biases[layer], hidden.shape[-1:])
        return torch.addcmul(self.shifts[layer], normal, self.gains[layer]).relu()


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    bound = 1 / math.sqrt(fan_in)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
