"""Shampoo, the optimiser of critics and motor policy.

A layer's inputs are strongly correlated, and so are its outputs' gradients. Adam, which scales
each weight alone, then moves along a few directions. This whitens both sides:

    step = (sum G G')^-1/2  momentum  (sum G' G)^-1/2, scaled to a set size.
"""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor

from morph_dist.control.networks import to_arrays
from morph_dist.core.protocols import State
from morph_dist.learner.graphs import Graphed

MOMENTUM = 0.9
STEP_SIZE = 0.5
"""The root mean square of a step, in learning rates. Adam's is about half of this."""
WEIGHT_DECAY = 0.1
"""A layer is normalised, so weights that grew would make each step count for less."""
DAMPING = 0.01
"""In mean eigenvalues. Weaker directions are not amplified further."""
SAMPLE_EVERY = 8
REFRESH_EVERY = 512
"""Steps. The first refreshes come at the powers of two."""
KEPT = 0.25
"""The share of the sums that outlasts a refresh."""
LONGEST_SIDE = 1024
"""A longer side is not whitened, since the cost grows with its cube."""
_TINY = 1e-30


class Shampoo:
    def __init__(
        self, weights: Iterable[Tensor], rate_at: Callable[[int], float], precision: torch.dtype
    ) -> None:
        """Each of the `weights` is `[copy, input, output]`. `rate_at` takes the step's number."""
        self.weights = list(weights)
        self._rate_at = rate_at
        self._momenta = [torch.zeros_like(weight, dtype=precision) for weight in self.weights]
        self._sides = [
            [_Side(momentum, axis) for axis in (1, 2) if 1 < momentum.shape[axis] <= LONGEST_SIDE]
            for momentum in self._momenta
        ]
        self._steps = 0
        self._move = Graphed(self._move_weights, self.weights[0].device)

    def step(self, gradients: Sequence[Tensor]) -> None:
        self._steps += 1
        is_sampled = self._steps % SAMPLE_EVERY == 0
        is_due = self._steps % REFRESH_EVERY == 0 or (
            self._steps < REFRESH_EVERY and self._steps.bit_count() == 1
        )
        for gradient, sides in zip(gradients, self._sides, strict=True):
            for side in sides:
                if is_due or is_sampled:
                    side.note(gradient)
                if is_due:
                    side.refresh()
        rate = self._rate_at(self._steps)
        self._move(gradients[0].new_full((), STEP_SIZE * rate), *gradients)
        if is_sampled:
            for weight in self.weights:
                weight.detach().mul_((1 - rate * WEIGHT_DECAY) ** SAMPLE_EVERY)

    def forget(self) -> None:
        self._steps = 0
        for tensor in self._tensors().values():
            tensor.zero_()

    def state(self) -> State:
        arrays = to_arrays({name: tensor.float() for name, tensor in self._tensors().items()})
        return {"steps": self._steps} | arrays

    def restore(self, state: State) -> None:
        self._steps = state["steps"]
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))

    def _move_weights(self, size: Tensor, *gradients: Tensor) -> None:
        for weight, gradient, momentum, sides in zip(
            self.weights, gradients, self._momenta, self._sides, strict=True
        ):
            step = momentum.lerp_(gradient.to(momentum.dtype), 1 - MOMENTUM)
            for side in sides:
                step = side.whiten(step)
            step = step.float()
            norm = torch.linalg.vector_norm(step, dim=(1, 2), keepdim=True)
            weight.detach().addcmul_(step, size / norm.add_(_TINY), value=-(step[0].numel() ** 0.5))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {f"momentum-{place}": momentum for place, momentum in enumerate(self._momenta)}
        for place, side in enumerate(side for sides in self._sides for side in sides):
            tensors |= {f"sums-{place}": side.sums, f"root-{place}": side.root}
        return tensors


class _Side:
    """The inputs' (axis 1) or the outputs' (axis 2) of one weight."""

    def __init__(self, like: Tensor, axis: int) -> None:
        self._is_left = axis == 1
        self.root = like.new_zeros(len(like), like.shape[axis], like.shape[axis])
        self.sums = torch.zeros_like(self.root, dtype=torch.float32)

    def note(self, gradient: Tensor) -> None:
        gradient = gradient.to(self.root.dtype)
        self.sums += gradient.bmm(gradient.mT) if self._is_left else gradient.mT.bmm(gradient)

    def refresh(self) -> None:
        mean = self.sums.diagonal(dim1=1, dim2=2).mean(1)
        # A gradient that is not finite reaches the weights by the momentum, and is reported there.
        relative = (self.sums / (mean[:, None, None] + _TINY)).nan_to_num(0, 0, 0)
        values, vectors = torch.linalg.eigh(relative.double())
        scales = (values.clamp(min=0) + DAMPING).rsqrt()
        self.root.copy_((vectors * scales[:, None]).float().bmm(vectors.mT.float()))
        self.sums *= KEPT

    def whiten(self, step: Tensor) -> Tensor:
        return self.root.bmm(step) if self._is_left else step.bmm(self.root)
