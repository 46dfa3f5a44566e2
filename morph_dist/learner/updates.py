"""One gradient step of each network, and the optimisers that take them."""

import contextlib
import math
from collections import defaultdict

import torch
from torch import Tensor

from morph_dist.control.networks import Networks
from morph_dist.core.protocols import State
from morph_dist.core.settings import LearnerSettings
from morph_dist.learner import hardware, losses
from morph_dist.learner.adam import Adam
from morph_dist.learner.batches import Trajectories
from morph_dist.learner.shampoo import Shampoo

FIRST_TEMPERATURE = 0.02
TEMPERATURE_RATE = 0.01
"""The most that its logarithm moves in one policy update."""
LOG_TEMPERATURES = math.log(1e-5), math.log(1.0)
"""Bounds, so that a target which cannot be met does not wind it up."""
MODEL_GRADIENT_NORM = 10.0
MOST_ENTROPY = 0.1
"""Of an actuator's requests, up to which slow cooling may raise it."""
UNBOUNDED_PESSIMISM = 0.5
UNBOUNDED_COOLING = 3000
"""Values are then scaled by what has been earned. A bound may lie far above that for long."""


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
        predictors = [*networks.core.parameters(), *networks.model.parameters()]
        self._optimisers: dict[str, Adam | Shampoo] = {
            "model": Adam(predictors, rate, MODEL_GRADIENT_NORM),
            "critics": Shampoo(networks.critics.parameters(), rate, self.dtype),
            "goal": Adam(networks.goal_policy.parameters(), rate),
            "motor": Shampoo(networks.motor_policy.parameters(), rate, self.dtype),
        }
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
        with self.precision():
            loss, first_step = losses.model_loss(self._networks, batch, uniform)
        self._optimisers["model"].descend(loss)
        self._note("model", open_loop=loss, **first_step._asdict())

    def critics(self, batch: losses.Examples) -> None:
        with self.precision():
            loss = losses.critic_loss(self._networks, batch)
        self._optimisers["critics"].descend(loss)
        self._note("loss", critics=loss)

    def goal_policy(self, examples: losses.Examples) -> None:
        batch = losses.Examples(*(part[: self._goal_rows] for part in examples))
        with self.precision():
            loss, entropy = losses.goal_loss(
                self._networks, batch, self.temperature, self.pessimism
            )
        self._optimisers["goal"].descend(loss)
        self._note("policy", goal_entropy=entropy)

    def motor_policy(self, batch: losses.Examples) -> None:
        temperature = self.temperature
        with self.precision():
            loss, entropy = losses.motor_loss(self._networks, batch, temperature, self.pessimism)
        self._optimisers["motor"].descend(loss)
        self._steer(entropy)
        self._note("loss", policies=loss)
        self._note("policy", temperature=temperature, motor_entropy=entropy)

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

    def _steer(self, entropy: Tensor) -> None:
        """The temperature falls while the entropy is above its target, and rises below it.

        Below the cooling curve the target is higher, since a policy that settles early keeps
        its first gait.
        """
        curve = FIRST_TEMPERATURE * self._cooling / (self._cooling + self._networks.version + 1)
        least = self._entropy_target
        target = torch.where(self.temperature < curve, max(least, MOST_ENTROPY), least)
        self._log_temperature.sub_((entropy - target).clamp(-1, 1), alpha=TEMPERATURE_RATE)
        self._log_temperature.clamp_(*LOG_TEMPERATURES)

    def _note(self, group: str, **figures: Tensor) -> None:
        for name, figure in figures.items():
            self._figures[f"{group}/{name}"].append(figure.detach())


def _or(given: float | None, default: float) -> float:
    return default if given is None else given
