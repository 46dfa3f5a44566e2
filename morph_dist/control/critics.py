"""Twin critics Q(s, g, a), as one batched module."""

from torch import Tensor, nn

from morph_dist.control.perceptron import Perceptron

TWINS = 2


class Critics(nn.Module):
    def __init__(self, features: int, embedding_size: int, actuators: int, width: int) -> None:
        super().__init__()
        self.net = Perceptron(features + embedding_size + actuators, width, 1, TWINS)
        # The core's state ends the features. It and the goal count for nothing until they help.
        nn.init.zeros_(self.net.first[:, features - embedding_size : features + embedding_size])

    def forward(
        self, features: Tensor, goal: Tensor, drive: Tensor, frozen: bool = False
    ) -> Tensor:
        """Values `[twin, row]`, in the value unit. `frozen` weights get no gradient."""
        return self.net(features, goal, drive, frozen=frozen).squeeze(2)
