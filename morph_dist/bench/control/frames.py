"""The frame objective: coordinates in which a relation is easy to predict, invert and compose."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.planning import reach, sensitivity
from morph_dist.control.planning.factors import HANDS, Layout
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.tape import last_rows, situations

MOMENTS = 256
UPDATES = 300
LEARNING_RATE = 0.02


class Evidence(NamedTuple):
    """Of the steered channels, `[moment, channel, ...]`."""

    jacobian: Tensor
    motion: Tensor
    """The real change over a probe's steps."""
    error: Tensor
    """Of the model's prediction of it."""
    effect: Tensor
    """Of a random change to all requests together."""
    defect: Tensor
    """How far that is from the sum of their separate effects."""


def learn_frame(imagination: Imagination, rows: np.ndarray) -> tuple[np.ndarray, dict[str, dict]]:
    """A linear frame of unit volume for each hand and the body, and the terms before and after."""
    evidence = _gather(imagination, rows)
    layout = Layout(imagination.networks.spec)
    sizes = [3] * len(HANDS)
    sizes.append(int(layout.steered.sum()) - sum(sizes))
    blocks = [
        Evidence(*parts) for parts in zip(*(e.split(sizes, 1) for e in evidence), strict=True)
    ]
    matrices = [torch.eye(size, requires_grad=True) for size in sizes]

    def terms() -> dict[str, Tensor]:
        found = [frame_terms(*pair) for pair in zip(matrices, blocks, strict=True)]
        return {name: torch.stack([each[name] for each in found]).mean() for name in found[0]}

    before = {name: term.item() for name, term in terms().items()}
    optimiser = torch.optim.Adam(matrices, LEARNING_RATE)
    for _ in range(UPDATES):
        optimiser.zero_grad()
        torch.stack(list(terms().values())).sum().backward()
        optimiser.step()
    after = {name: term.item() for name, term in terms().items()}
    frame = torch.block_diag(*(each / each.det().abs() ** (1 / len(each)) for each in matrices))
    return frame.detach().numpy(), {"before": before, "after": after}


def frame_terms(frame: Tensor, evidence: Evidence) -> dict[str, Tensor]:
    """None depends on the frame's scale. Sparsity stands in for a structure that is not known."""

    def power(vectors: Tensor) -> Tensor:
        return (vectors @ frame.T).square().mean()

    jacobian = frame @ evidence.jacobian
    singular = torch.linalg.svdvals(jacobian)
    return {
        "rollout": power(evidence.error) / power(evidence.motion),
        "log_condition": (singular[:, 0] / singular[:, -1]).log().mean(),
        "density": (jacobian.abs().mean(2) / jacobian.square().mean(2).sqrt()).mean(),
        "composition": power(evidence.defect) / power(evidence.effect),
    }


def _gather(imagination: Imagination, rows: np.ndarray) -> Evidence:
    networks, steps, random = imagination.networks, reach.PROBE_STEPS, np.random.default_rng(0)
    layout = Layout(networks.spec)
    channels = layout.channels[layout.steered]
    at = random.choice(np.flatnonzero(np.arange(len(rows)) + steps <= last_rows(rows)), MOMENTS)
    situation = situations(rows, at, networks.settings.window)
    held = situation.filter_state
    found = sensitivity.probe(
        imagination, situation, channels, np.ones(steps), reach.PROBE_REQUEST, held
    )
    jacobian, change = found.jacobian[:, :-1], random.normal(0, reach.PROBE_REQUEST, held.shape)
    sent = rows[at[:, None] + np.arange(steps)]
    command, state = (torch.tensor(sent[name]) for name in ("command", "filter_state"))
    requests = [networks.dispatcher.drive(command, state).numpy()]
    requests.append(np.repeat((held + change)[:, None], steps, 1))
    likeliest = np.zeros((MOMENTS, steps, len(networks.model.touch)))
    futures = imagination.futures(
        situation, np.stack(requests, 1), likeliest, channels=channels, is_open=True
    )
    predicted, changed = futures.channels[:, :, -1].transpose(1, 0, 2)
    real = networks.normaliser(torch.from_numpy(rows["observation"].copy())).numpy()[:, channels]
    effect = changed - found.outcome[:, :-1]
    defect = effect - (jacobian @ change[..., None])[..., 0]
    parts = jacobian, real[at + steps] - real[at], predicted - real[at + steps], effect, defect
    return Evidence(*(torch.tensor(part, dtype=torch.float32) for part in parts))
