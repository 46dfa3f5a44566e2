"""AdamW, as one call of PyTorch's fused kernel.

`torch.optim` spends longer on its book-keeping than the kernel does, and imports a compiler.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from morph_dist.control.networks import to_arrays
from morph_dist.core.protocols import State

BETAS = 0.9, 0.999
EPSILON = 1e-8
WEIGHT_DECAY = 0.01


class Adam:
    def __init__(
        self, weights: Iterable[Tensor], rate: float, most_norm: float | None = None
    ) -> None:
        self.weights = list(weights)
        self._rate = rate
        self._most_norm = most_norm
        self._first = [torch.zeros_like(weight) for weight in self.weights]
        self._second = [torch.zeros_like(weight) for weight in self.weights]
        self._steps = self._first[0].new_zeros(())

    def step(self, gradients: Sequence[Tensor]) -> None:
        # The kernel pairs values by their place in memory.
        gradients = [part.contiguous() for part in gradients]
        if self._most_norm:
            norm = torch.nn.utils.get_total_norm(gradients)
            torch._foreach_mul_(gradients, (self._most_norm / norm).clamp(max=1))
        self._steps += 1
        torch._fused_adamw_(
            self.weights,
            gradients,
            self._first,
            self._second,
            [],
            [self._steps] * len(gradients),
            lr=self._rate,
            beta1=BETAS[0],
            beta2=BETAS[1],
            weight_decay=WEIGHT_DECAY,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
        )

    def forget(self) -> None:
        for moment in self._moments().values():
            moment.zero_()

    def state(self) -> State:
        return to_arrays(self._moments())

    def restore(self, state: State) -> None:
        for name, moment in self._moments().items():
            moment.copy_(torch.tensor(state[name]))

    def _moments(self) -> dict[str, Tensor]:
        first = {f"first-{place}": moment for place, moment in enumerate(self._first)}
        second = {f"second-{place}": moment for place, moment in enumerate(self._second)}
        return {"steps": self._steps} | first | second
