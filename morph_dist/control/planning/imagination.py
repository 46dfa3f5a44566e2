"""Futures of a fixed copy of the networks."""

import copy
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from morph_dist.control.networks import Networks
from morph_dist.control.perceptron import Perceptron
from morph_dist.control.planning.rollout import Frozen, Head, Start, Trace, roll
from morph_dist.control.products import pack
from morph_dist.core.records import NO_GOAL

NO_CHANNELS = np.zeros(0, np.int64)


class Situation(NamedTuple):
    """All that the next decision depends on, `[world, ...]`."""

    window: np.ndarray
    """The last few observations, as they were sensed."""
    filter_state: np.ndarray
    carried_goal: np.ndarray

    def of(self, worlds: np.ndarray) -> "Situation":
        return Situation(*(part[worlds] for part in self))


class Futures(NamedTuple):
    """Each `[world, candidate, ...]`. Utility is in the task's own unit."""

    request: np.ndarray
    """The first."""
    goal: np.ndarray
    """The first."""
    utility: np.ndarray
    """`[..., time]`, times the chance that the episode lasts until then."""
    speed: np.ndarray
    """`[..., time]`."""
    touches: np.ndarray
    """How many touch sensors are in contact, `[..., time]`."""
    channels: np.ndarray
    """Normalised, `[..., time, channel]`."""
    utility_sum: np.ndarray
    """Discounted."""
    terminal_value: np.ndarray
    """What the critics expect after the horizon, discounted to the present."""


class Imagination:
    """Nothing that happens to the networks afterwards reaches it."""

    def __init__(self, networks: Networks) -> None:
        self.networks = copy.deepcopy(networks).cpu().requires_grad_(False)
        self._frozen = _freeze(self.networks)

    def discounts(self, steps: int) -> np.ndarray:
        spec = self.networks.spec
        return spec.discount(spec.decision_s * np.arange(steps))

    def futures(
        self,
        situation: Situation,
        motor_noise: np.ndarray,
        contact_noise: np.ndarray,
        goal_noise: np.ndarray | float = 0.0,
        channels: np.ndarray = NO_CHANNELS,
        is_open: bool = False,
    ) -> Futures:
        """Continue the policies for as many steps as `contact_noise` `[world, time, contact]` has.

        A world's candidates share that logistic noise, so that luck does not rank them. They differ
        in `motor_noise` `[world, candidate, time, actuator]`, which is zero after its end, and in
        Gumbel `goal_noise` `[world, candidate, place]`. With `is_open` the motor noise stands in
        for the policy's requests, and its last is held.
        """
        networks = self.networks
        worlds, candidates, _, actuators = motor_noise.shape
        horizon = contact_noise.shape[1]
        shortlist, offered = networks.goals.shortlist(torch.from_numpy(situation.carried_goal))
        is_repeated = (~offered & (shortlist != NO_GOAL)).numpy()
        goal_noise = np.where((offered.numpy() | is_repeated)[:, None], goal_noise, -np.inf)

        def by_row(array: np.ndarray) -> np.ndarray:
            rows = np.empty((worlds, candidates, *array.shape[2:]), np.float32)
            rows[:] = array
            return rows.reshape(worlds * candidates, *array.shape[2:])

        def blank(*shape: int, dtype: type = np.float32) -> np.ndarray:
            return np.empty((worlds * candidates, *shape), dtype)

        start = Start(
            window=by_row(networks.normaliser(torch.from_numpy(situation.window)).numpy()[:, None]),
            filter_state=by_row(situation.filter_state[:, None]),
            goals=by_row(networks.goals(shortlist).numpy()[:, None]),
            carried_place=is_repeated.argmax(1).repeat(candidates),
            goal_noise=by_row(goal_noise),
            motor_noise=by_row(motor_noise),
            contact_noise=by_row(contact_noise[:, None]),
        )
        sizes = [networks.goal_policy.head.in_features, networks.settings.core_size, actuators]
        trace = Trace(
            utility=blank(horizon),
            ending_logit=blank(horizon),
            speed=blank(horizon),
            touches=blank(horizon),
            channels=blank(horizon, len(channels)),
            first_request=blank(actuators),
            first_place=blank(dtype=np.int64),
            last_choice=blank(sum(sizes)),
        )
        roll(self._frozen, start, channels, is_open, trace)

        values = networks.critics(*torch.from_numpy(trace.last_choice).split(sizes, 1)).mean(0)
        value = (values * networks.normaliser.value_unit).numpy().reshape(worlds, candidates)
        trace = Trace(*(part.reshape(worlds, candidates, *part.shape[1:]) for part in trace))
        lasts = np.ones((worlds, candidates, horizon + 1), np.float32)
        lasts[..., 1:] = expit(-trace.ending_logit).cumprod(2)
        utility = trace.utility * lasts[..., :-1] * float(networks.normaliser.utility_unit)
        discounts = self.discounts(horizon + 1)
        return Futures(
            request=trace.first_request,
            goal=np.take_along_axis(shortlist.numpy(), trace.first_place, 1),
            utility=utility,
            speed=trace.speed,
            touches=trace.touches,
            channels=trace.channels,
            utility_sum=utility @ discounts[:-1],
            terminal_value=discounts[-1] * lasts[..., -1] * value,
        )


def _freeze(networks: Networks) -> Frozen:
    core, model, goal_head = networks.core, networks.model, networks.goal_policy.head
    size = networks.spec.observation_size + 1
    outputs = torch.arange(model.net.last.shape[2])
    without_spread = torch.cat([outputs[:size], outputs[2 * size :]])
    return Frozen(
        basis=core.basis.numpy(),
        relations=core.relations.numpy(),
        touch=model.touch.numpy(),
        core_first=pack(core.window_weights().numpy()),
        core_last=pack(core.output.weight.numpy()),
        core_bias=core.output.bias.numpy(),
        goal_head=pack(torch.cat([goal_head.bias[:, None], goal_head.weight], 1).numpy()),
        motor=_head(networks.motor_policy.net, slice(None)),
        model=_head(model.net, without_spread),
        gain=np.float32(networks.dispatcher.gain),
        rate_limit=np.float32(networks.dispatcher.rate_limit),
    )


def _head(net: Perceptron, outputs: Tensor | slice) -> Head:
    """The loop keeps the constant 1 before the inputs."""
    weights = (net.first[0].roll(1, 0), net.second[0], net.last[0, :, outputs])
    first, second, third = (pack(weight.T.numpy()) for weight in weights)
    return Head(first, second, third, net.bias[0, 0, outputs].numpy())
