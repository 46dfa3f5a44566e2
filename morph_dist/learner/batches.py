"""From sampled sequences to the tensors that the losses read."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.networks import Networks
from morph_dist.core.records import Controller, Span


class Transitions(NamedTuple):
    """A decision, the real utility of the next few, and the state from which to bootstrap."""

    window: Tensor
    """Normalised, as is the next."""
    next_window: Tensor
    filter_state: Tensor
    carried_goal: Tensor
    goal: Tensor
    command: Tensor
    utility: Tensor
    discount: Tensor
    next_filter_state: Tensor
    next_carried_goal: Tensor


class Trajectories(NamedTuple):
    """A window, and the decisions `[row, time]` that followed it."""

    window: Tensor
    filter_state: Tensor
    command: Tensor
    next_observation: Tensor
    utility: Tensor
    terminal: Tensor
    acted: Tensor


def transitions(
    sequences: np.ndarray, networks: Networks, span: Span, steps: int, precision: torch.dtype
) -> Transitions:
    """The return runs for `steps`, or to the episode's end, or until another controller acts.

    Only a terminal step stops the bootstrap.
    """
    spec, device = networks.spec, networks.device
    now = sequences[:, span.past]
    ahead = sequences[:, span.past : span.past + steps]
    own = ahead["controller"] == Controller.POLICY
    own[:, 0] = True
    counted = np.logical_and.accumulate(ahead["acted"] & own, axis=1)
    duration_s = ahead["duration_s"] * counted
    elapsed_s = duration_s.cumsum(1)
    utility = (spec.discount(elapsed_s - duration_s) * ahead["utility"] * counted).sum(1)
    discount = spec.discount(elapsed_s[:, -1]) * ~(ahead["terminal"] & counted).any(1)
    rows, taken = np.arange(len(sequences)), counted.sum(1)
    arrays = (
        now["filter_state"],
        now["carried_goal"].astype(np.int64),
        now["goal"].astype(np.int64),
        now["command"],
        utility,
        discount,
        sequences["filter_state"][rows, span.past + taken],
        sequences["carried_goal"][rows, span.past + taken].astype(np.int64),
    )
    values = sequences[..., None].view(np.float32)
    firsts = np.stack([np.zeros_like(taken), taken])
    window, next_window = networks.normaliser.windows(values, firsts, span.past + 1, precision)
    return Transitions(window, next_window, *(tensor(array, device) for array in arrays))


def trajectories(
    sequences: np.ndarray, span: Span, steps: int, device: torch.device
) -> Trajectories:
    ahead = sequences[:, span.past : span.past + steps]
    arrays = (
        sequences["observation"][:, : span.past + 1],
        ahead["filter_state"],
        ahead["command"],
        sequences["observation"][:, span.past + 1 : span.past + 1 + steps],
        ahead["utility"],
        ahead["terminal"],
        ahead["acted"],
    )
    return Trajectories(*(tensor(array, device) for array in arrays))


def tensor(array: np.ndarray, device: torch.device) -> Tensor:
    return torch.from_numpy(array.copy()).to(device)
