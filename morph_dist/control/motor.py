"""The motor policy: a diagonal Gaussian, squashed into the request's bounds."""

import math
from typing import NamedTuple

from torch import Tensor, nn

from morph_dist.control.perceptron import Perceptron

LOG_STD_LOW, LOG_STD_HIGH = -5.0, 1.0
FIRST_LOG_STD = -0.5


class Request(NamedTuple):
    value: Tensor
    log_probability: Tensor
    mean: Tensor
    """Before the squash."""


class MotorPolicy(nn.Module):
    def __init__(self, features: int, embedding_size: int, actuators: int, width: int) -> None:
        super().__init__()
        self.net = Perceptron(features + embedding_size, width, 2 * actuators)
        # The core's state ends the features. It and the goal count for nothing until they help.
        nn.init.zeros_(self.net.first[:, features - embedding_size : -1])
        share = (FIRST_LOG_STD - LOG_STD_LOW) / (LOG_STD_HIGH - LOG_STD_LOW)
        nn.init.constant_(self.net.bias[..., actuators:], math.log(share / (1 - share)))

    def forward(self, features: Tensor, goal: Tensor, noise: Tensor) -> Request:
        """Reparameterised by standard normal `noise`. Zero noise gives the squashed mean."""
        mean, spread = self.net(features, goal).squeeze(0).chunk(2, 1)
        log_std = LOG_STD_LOW + (LOG_STD_HIGH - LOG_STD_LOW) * spread.sigmoid()
        sample = mean + log_std.exp() * noise
        log_density = -0.5 * noise.square() - log_std - 0.5 * math.log(2 * math.pi)
        log_slope = 2 * (math.log(2) - sample - nn.functional.softplus(-2 * sample))
        return Request(sample.tanh(), (log_density - log_slope).sum(1), mean)
