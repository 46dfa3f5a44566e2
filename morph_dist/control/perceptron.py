"""The network that critics, motor policy and world model are each made of."""

import math

import torch
from torch import Tensor, nn

from morph_dist.control import fused


class Perceptron(nn.Module):
    """Two hidden layers and a linear one, in `copies` that read the same inputs.

    A hidden layer is normalised and rectified. It has no gain or shift: their gradients sum down
    columns, which is slow on a CPU. The first layer's bias is the last row of its weights.
    """

    def __init__(self, inputs: int, width: int, outputs: int, copies: int = 1) -> None:
        super().__init__()
        self.first = _uniform(copies, inputs + 1, width)
        self.second = _uniform(copies, width, width)
        self.last = _uniform(copies, width, outputs, gain=0.1)
        self.bias = nn.Parameter(torch.zeros(copies, 1, outputs))

    def forward(self, *inputs: Tensor, frozen: bool = False) -> Tensor:
        """From `[row, feature]` to float32 `[copy, row, output]`. `frozen` spares the weights."""
        weights = self.first, self.second, self.last, self.bias
        first, second, last, bias = (weight.detach() if frozen else weight for weight in weights)
        if fused.applies(first):
            return fused.Perceptron.apply(first, second, last, bias, *inputs)
        if inputs[-1].requires_grad and not inputs[0].requires_grad:
            # Apart, so that a policy's gradient never pays for the state's columns.
            cut = -1 - inputs[-1].shape[1]
            hidden = _each(inputs[:-1], first[:, :cut]) + _each(inputs[-1:], first[:, cut:-1])
        else:
            hidden = _each(inputs, first[:, :-1])
        hidden = _activate(_activate(hidden + first[:, -1:]).bmm(second))
        # The outputs need more digits than bf16 has.
        with torch.autocast("cuda" if first.is_cuda else "cpu", enabled=False):
            if last.shape[2] == 1:  # BLAS takes four times as long over a single column.
                return (hidden * last.mT).sum(2, keepdim=True) + bias
            return hidden.float().bmm(last) + bias


def _each(inputs: tuple[Tensor, ...], weight: Tensor) -> Tensor:
    return torch.cat(inputs, 1).expand(weight.shape[0], -1, -1).bmm(weight)


def _activate(hidden: Tensor) -> Tensor:
    return nn.functional.layer_norm(hidden, hidden.shape[-1:], eps=fused.VARIANCE_FLOOR).relu_()


def _uniform(copies: int, inputs: int, outputs: int, gain: float = 1.0) -> nn.Parameter:
    bound = gain / math.sqrt(inputs)
    return nn.Parameter(torch.empty(copies, inputs, outputs).uniform_(-bound, bound))
