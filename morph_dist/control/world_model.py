"""The probabilistic world model, and how surprising an outcome is under it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from morph_dist.control.perceptron import Perceptron
from morph_dist.core.spec import TaskSpec

LOG_STD_LOW, LOG_STD_HIGH = -3.0, 1.0
LEAST_TOUCH = 1e-3


class Prediction(NamedTuple):
    """Gaussians over the next normalised observation and then the utility, `[row, channel + 1]`.

    On a touch channel the Gaussian is of the touch given contact.
    """

    mean: Tensor
    log_std: Tensor
    contact_logit: Tensor
    terminal_logit: Tensor


class Surprise(NamedTuple):
    """Negative log-likelihoods `[row]`, up to constants."""

    senses: Tensor
    contact: Tensor
    utility: Tensor
    terminal: Tensor

    @property
    def total(self) -> Tensor:
        return self.senses + self.contact + self.utility + self.terminal


class WorldModel(nn.Module):
    touch: Tensor
    continuous: Tensor
    channel_weights: Tensor

    def __init__(self, spec: TaskSpec, features: int, width: int) -> None:
        super().__init__()
        touch = torch.from_numpy(np.flatnonzero(spec.touch_mask))
        # Each sense weighs the same, however many channels it has.
        weights = torch.cat([torch.full([sense.size], 1 / sense.size) for sense in spec.senses])
        self.register_buffer("touch", touch, persistent=False)
        self.register_buffer("continuous", torch.from_numpy(~spec.touch_mask), persistent=False)
        self.register_buffer("channel_weights", weights, persistent=False)
        self._sizes = [spec.observation_size + 1, spec.observation_size + 1, len(touch), 1]
        self.net = Perceptron(features + spec.action_size, width, sum(self._sizes))

    def forward(self, features: Tensor, drive: Tensor) -> Prediction:
        """The features open with the normalised observation, from which the change is predicted."""
        output = self.net(features, drive).squeeze(0)
        change, spread, contact_logit, terminal_logit = output.split(self._sizes, 1)
        present = features[:, : len(self.continuous)] * self.continuous
        log_std = LOG_STD_LOW + (LOG_STD_HIGH - LOG_STD_LOW) * spread.sigmoid()
        mean = change + nn.functional.pad(present, (0, 1))
        return Prediction(mean, log_std, contact_logit, terminal_logit[:, 0])

    def surprise(
        self, prediction: Prediction, observation: Tensor, utility: Tensor, terminal: Tensor
    ) -> Surprise:
        """`observation` is normalised, and `utility` is in the normaliser's utility unit."""
        real = torch.cat([observation, utility[:, None]], 1)
        error = (real - prediction.mean) * torch.exp(-prediction.log_std)
        gaussian = 0.5 * error.square() + prediction.log_std
        measured = self.continuous | (observation > 0)
        in_contact = measured[:, self.touch].float()
        contact = binary_cross_entropy_with_logits(
            prediction.contact_logit, in_contact, reduction="none"
        )
        return Surprise(
            senses=(gaussian[:, :-1] * measured) @ self.channel_weights,
            contact=contact @ self.channel_weights[self.touch],
            utility=gaussian[:, -1],
            terminal=binary_cross_entropy_with_logits(
                prediction.terminal_logit, terminal.float(), reduction="none"
            ),
        )

    def expected(self, prediction: Prediction) -> Tensor:
        """The mean of the next normalised observation."""
        mean = prediction.mean[:, :-1]
        touch = mean[:, self.touch] * prediction.contact_logit.sigmoid()
        return mean.index_copy(1, self.touch, touch)

    def imagine(self, prediction: Prediction, uniform: Tensor) -> Tensor:
        """The next normalised observation. Contacts are drawn by `uniform`, never averaged."""
        mean = prediction.mean[:, :-1]
        in_contact = uniform < prediction.contact_logit.sigmoid()
        touch = mean[:, self.touch].clamp(min=LEAST_TOUCH) * in_contact
        return mean.index_copy(1, self.touch, touch)
