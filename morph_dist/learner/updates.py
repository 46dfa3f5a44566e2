"""One gradient step of each network, and the optimisers that take them."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from morph_dist.control.networks import Networks
from morph_dist.core.protocols import State
from morph_dist.core.settings import LearnerSettings
from morph_dist.learner import hardware, losses
from morph_dist.learner.adam import Adam
from morph_dist.learner.batches import Trajectories
from morph_dist.learner.graphs import Graphed
from morph_dist.learner.shampoo import Shampoo

FIRST_TEMPERATURE = 0.02
TEMPERATURE_RATE = 0.01
"""The most that its logarithm moves in one policy update."""
LOG_TEMPERATURES = math.log(1e-5), math.log(1.0)
"""Bounds, so that a target which cannot be met does not wind it up."""
LEAST_RATE = 0.2
USUAL_WIDTH = 256
MODEL_GRADIENT_NORM = 10.0
MOST_ENTROPY = 0.1
"""Of an actuator's requests, up to which slow cooling may raise it."""
UNBOUNDED_PESSIMISM = 0.5
UNBOUNDED_COOLING = 3000
"""Values are then scaled by what has been earned. A bound may lie far above that for long."""
Figures = dict[str, Tensor]
"""For the dashboard, by tag."""
Loss = Callable[..., tuple[Tensor, Figures]]


def settled_rate(settings: LearnerSettings, width: int, updates: int) -> float:
    """At the whole rate a walker keeps falling. A step moves a narrower layer's output less."""
    share = max(settings.settling_updates / (settings.settling_updates + updates), LEAST_RATE)
    return settings.learning_rate * min(1, share * USUAL_WIDTH / width)


class Updates:
    def __init__(self, networks: Networks, settings: LearnerSettings) -> None:
        self._networks = networks
        self._goal_rows = settings.goal_rows
        self._device = networks.device
        self.bf16 = settings.precision == "bf16" or (
            settings.precision == "auto" and hardware.has_bf16(self._device.type)
        )
        self.dtype = torch.bfloat16 if self.bf16 else torch.float32
        rate = settings.learning_rate
        width = networks.settings.units(networks.spec.observation_size)
        critics_rate = partial(settled_rate, settings, width)
        predictors = [*networks.core.parameters(), *networks.model.parameters()]
        self._optimisers: dict[str, Adam | Shampoo] = {
            "model": Adam(predictors, rate, MODEL_GRADIENT_NORM),
            "critics": Shampoo(networks.critics.parameters(), critics_rate, self.dtype),
            "goal": Adam(networks.goal_policy.parameters(), rate),
            "motor": Shampoo(
                networks.motor_policy.parameters(),
                lambda step: critics_rate(step * settings.policy_every),
                self.dtype,
            ),
        }
        losses_of: dict[str, Loss] = {
            "model": self._model_loss,
            "critics": self._critic_loss,
            "goal": self._goal_loss,
            "motor": self._motor_loss,
        }
        self._slopes = {
            name: Graphed(partial(self._slope, name, loss_of), self._device)
            for name, loss_of in losses_of.items()
        }
        self._steer = Graphed(self._move_temperature, self._device)
        is_unbounded = math.isinf(networks.spec.utility_bound)
        self.pessimism = _or(settings.pessimism, UNBOUNDED_PESSIMISM * is_unbounded)
        self._cooling = _or(settings.cooling_updates, UNBOUNDED_COOLING * is_unbounded)
        self._entropy_target = settings.entropy_target - math.log(networks.dispatcher.noise_gain)
        self._log_temperature = torch.full((), math.log(FIRST_TEMPERATURE), device=self._device)
        self._figures: dict[str, list[Tensor]] = defaultdict(list)

    @property
    def temperature(self) -> Tensor:
        return self._log_temperature.exp()

    def precision(self) -> contextlib.AbstractContextManager[object]:
        if self.bf16:
            return torch.autocast(self._device.type, torch.bfloat16)
        return contextlib.nullcontext()

    def model(self, batch: Trajectories, uniform: Tensor) -> None:
        self._descend("model", batch, uniform)

    def critics(self, batch: losses.Examples) -> None:
        self._descend("critics", batch)

    def goal_policy(self, examples: losses.Examples) -> None:
        self._descend("goal", losses.Examples(*(part[: self._goal_rows] for part in examples)))

    def motor_policy(self, batch: losses.Examples) -> None:
        self._steer(self._descend("motor", batch)["policy/motor_entropy"])

    def hand_over(self) -> dict[str, list[float]]:
        """The figures for the dashboard since the last call, by tag."""
        figures, self._figures = self._figures, defaultdict(list)
        return {tag: torch.stack(values).tolist() for tag, values in figures.items()}

    def forget(self) -> None:
        """For weights that these optimisers did not make."""
        for optimiser in self._optimisers.values():
            optimiser.forget()

    def state(self) -> State:
        moments = {name: optimiser.state() for name, optimiser in self._optimisers.items()}
        return {"log_temperature": self._log_temperature.item(), "moments": moments}

    def restore(self, state: State) -> None:
        self._log_temperature.fill_(state["log_temperature"])
        for name, optimiser in self._optimisers.items():
            optimiser.restore(state["moments"][name])

    def _descend(self, name: str, *inputs: object) -> Figures:
        gradients, figures = self._slopes[name](*inputs)
        self._optimisers[name].step(gradients)
        for tag, figure in figures.items():
            self._figures[tag].append(figure)
        return figures

    def _slope(self, name: str, loss_of: Loss, *inputs: object) -> tuple[Sequence[Tensor], Figures]:
        """Only the named optimiser's weights get a gradient."""
        with self.precision():
            loss, figures = loss_of(*inputs)
        gradients = torch.autograd.grad(loss, self._optimisers[name].weights)
        return gradients, {tag: figure.detach() for tag, figure in figures.items()}

    def _model_loss(self, batch: Trajectories, uniform: Tensor) -> tuple[Tensor, Figures]:
        loss, first_step = losses.model_loss(self._networks, batch, uniform)
        parts = {f"model/{name}": part for name, part in first_step._asdict().items()}
        return loss, {"model/open_loop": loss} | parts

    def _critic_loss(self, batch: losses.Examples) -> tuple[Tensor, Figures]:
        loss = losses.critic_loss(self._networks, batch)
        return loss, {"loss/critics": loss}

    def _goal_loss(self, batch: losses.Examples) -> tuple[Tensor, Figures]:
        loss, entropy = losses.goal_loss(self._networks, batch, self.temperature, self.pessimism)
        return loss, {"policy/goal_entropy": entropy}

    def _motor_loss(self, batch: losses.Examples) -> tuple[Tensor, Figures]:
        temperature = self.temperature
        loss, entropy = losses.motor_loss(self._networks, batch, temperature, self.pessimism)
        figures = {"policy/temperature": temperature, "policy/motor_entropy": entropy}
        return loss, {"loss/policies": loss} | figures

    def _move_temperature(self, entropy: Tensor) -> None:
        """The temperature falls while the entropy is above its target, and rises below it.

        Below the cooling curve the target is higher, since a policy that settles early keeps
        its first gait.
        """
        curve = FIRST_TEMPERATURE * torch.exp2(-(self._networks.version + 1) / self._cooling)
        least = self._entropy_target
        target = torch.where(self.temperature < curve, max(least, MOST_ENTROPY), least)
        self._log_temperature.sub_((entropy - target).clamp(-1, 1), alpha=TEMPERATURE_RATE)
        self._log_temperature.clamp_(*LOG_TEMPERATURES)


def _or(given: float | None, default: float) -> float:
    return default if given is None else given
