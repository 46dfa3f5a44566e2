"""Twin critics Q(s, g, a), as one batched module."""

import math

import torch
from torch import Tensor, nn

from morph_dist.control.layers import activate, with_bias

TWINS = 2


class Critics(nn.Module):
    def __init__(self, features: int, embedding_size: int, actuators: int, width: int) -> None:
        super().__init__()
        inputs = features + embedding_size + actuators
        # The action has its own matrix, so a policy's gradient never pays for the state's columns.
        self.state_weight = _uniform(inputs, TWINS, 1 + features + embedding_size, width)
        self.action_weight = _uniform(inputs, TWINS, actuators, width)
        self.hidden_weight = _uniform(width, TWINS, width, width)
        self.value_weight = _uniform(100 * width, TWINS, 1, width)
        self.value_bias = nn.Parameter(torch.zeros(TWINS, 1))
        # The core's state ends the features. It and the goal count for nothing until they help.
        nn.init.zeros_(self.state_weight[:, -2 * embedding_size :])

    def forward(
        self, features: Tensor, goal: Tensor, drive: Tensor, frozen: bool = False
    ) -> Tensor:
        """Values `[twin, row]`, in the value unit. `frozen` weights get no gradient."""
        weights = {name: w.detach() if frozen else w for name, w in self.named_parameters()}
        state = with_bias(features, goal).expand(TWINS, -1, -1)
        hidden = state.bmm(weights["state_weight"])
        hidden = hidden + drive.expand(TWINS, -1, -1).bmm(weights["action_weight"])
        hidden = activate(activate(hidden).bmm(weights["hidden_weight"]))
        return (hidden * weights["value_weight"]).sum(2) + weights["value_bias"]


def _uniform(fan_in: int, *shape: int) -> nn.Parameter:
    bound = 1 / math.sqrt(fan_in)
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))
