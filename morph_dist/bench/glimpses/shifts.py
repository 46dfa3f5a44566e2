"""Shapes that slide over a torus, predicted far beyond the two steps of training."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from morph_dist.bench.glimpses.completion import NOISE
from morph_dist.bench.rotation.measures import foreground_mse
from morph_dist.perception.glimpses.canvas import SIDE
from morph_dist.perception.glimpses.torus import HARMONICS, Torus

STEPS = 128
BATCH = 128


def shifts(seen: Tensor, unseen: Tensor, updates: int) -> dict[str, dict[str, float]]:
    """Errors on the foreground, after one move and after STEPS. A move is up to a pixel an axis."""
    torus, anywhere = Torus(), torch.randint(SIDE, (1, len(seen), 2))
    moves = torch.randint(-1, 2, (2, len(seen), 2))
    views = torch.stack([_shifted(seen, place) for place in torch.cat([anywhere, moves]).cumsum(0)])
    codes = torus.encode(views + NOISE * torch.randn_like(views))
    before, steps, after = codes[:-1].flatten(0, 1), moves.flatten(0, 1), codes[1:].flatten(0, 1)
    torus.fit(before, steps.float(), after)
    models: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "turning pairs": torus.move,
        "a free-form network": _FreeForm().fit(before, steps.float(), after, updates),
        "no change": lambda code, move: code,
    }
    # A drift takes every shape over the edges.
    drift = 2 * torch.randint(2, (len(unseen), 2)) - 1
    path = (torch.randint(-1, 2, (STEPS, len(unseen), 2)) + drift).clamp(-1, 1)
    figures: dict[str, dict[str, float]] = {name: {} for name in models}
    for name, model in models.items():
        code = torus.encode(unseen)
        for step, move in enumerate(path, 1):
            code = model(code, move.float()).detach()
            if step in (1, STEPS):
                real, drawn = _shifted(unseen, path[:step].sum(0)), torus.decode(code).nan_to_num()
                error = foreground_mse(drawn[:, None], real[:, None], (real + unseen > 0)[:, None])
                figures[name][f"after_{step}"] = float(error.mean())
    return figures


class _FreeForm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.code, self.gate = nn.Linear(2 * HARMONICS, 256), nn.Linear(2, 256)
        self.change = nn.Linear(256, 2 * HARMONICS)

    def forward(self, codes: Tensor, moves: Tensor) -> Tensor:
        hidden = (self.code(torch.view_as_real(codes).flatten(1)) + self.gate(moves)).relu()
        return codes + torch.view_as_complex(self.change(hidden).unflatten(1, (-1, 2)))

    def fit(self, before: Tensor, moves: Tensor, after: Tensor, updates: int) -> "_FreeForm":
        optimiser = torch.optim.Adam(self.parameters(), 1e-3, fused=True)
        for _ in range(updates):
            rows = torch.randint(len(before), (BATCH,))
            optimiser.zero_grad()
            (self(before[rows], moves[rows]) - after[rows]).abs().square().mean().backward()
            optimiser.step()
        return self


def _shifted(pictures: Tensor, by: Tensor) -> Tensor:
    rows, columns = ((torch.arange(SIDE) - by[..., None]) % SIDE).unbind(1)
    return pictures[torch.arange(len(by))[:, None, None], rows[:, :, None], columns[:, None]]
