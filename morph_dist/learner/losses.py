"""The losses. Each has one owner, and none lets a gradient reach another's weights."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from morph_dist.control.networks import Networks, Noise
from morph_dist.control.world_model import Prediction, Surprise
from morph_dist.learner.batches import Trajectories, Transitions

MEAN_PENALTY = 1e-3
"""On the motor policy's squared mean before the squash, so that it cannot saturate."""


class Targets(nn.Module):
    """The copies that critics' targets come from.

    Core, goals and critics follow slowly, and these critics read only this core's coordinates. The
    motor policy and its temperature are the trained ones, held still for a stretch of updates.
    """

    temperature: Tensor

    def __init__(self, networks: Networks) -> None:
        super().__init__()
        self.core = copy.deepcopy(networks.core)
        self.goals = copy.deepcopy(networks.goals)
        self.critics = copy.deepcopy(networks.critics)
        self.motor_policy = copy.deepcopy(networks.motor_policy)
        self.register_buffer("temperature", torch.zeros((), device=networks.device), False)
        self.requires_grad_(False)


class Examples(NamedTuple):
    """What critics and policies train on, `[row, ...]`. None of it carries a gradient."""

    features: Tensor
    filter_state: Tensor
    carried_goal: Tensor
    past_goal: Tensor
    """The embedding of the goal that was followed."""
    past_drive: Tensor
    target: Tensor
    goal: Tensor
    """The embedding of one that the goal policy draws now."""
    noise: Tensor
    """The motor policy's."""

    def split(self, rows: int) -> list["Examples"]:
        return [Examples(*parts) for parts in zip(*(p.split(rows) for p in self), strict=True)]


def blend(values: Tensor, pessimism: float) -> Tensor:
    """From the twins' mean at 0 to their minimum at 1."""
    mean = values.mean(0)
    return mean.lerp(values.amin(0), pessimism) if pessimism else mean


def model_loss(networks: Networks, batch: Trajectories, uniform: Tensor) -> tuple[Tensor, Surprise]:
    """The mean surprise along an open-loop rollout, and the parts of its first step's.

    After the first step the model reads its own predictions, with contacts drawn by `uniform`
    `[row, time, contact]`. There the spread is held fixed and grown as for a random walk, so that
    it stays the spread of one step.
    """
    normaliser, model = networks.normaliser, networks.model
    window = normaliser(batch.window)
    drive = networks.dispatcher.drive(batch.command, batch.filter_state)
    steps = batch.acted.shape[1]
    predictions = []
    for time in range(steps):
        features = networks.features(window, batch.filter_state[:, time])
        prediction = model(features, drive[:, time])
        imagined = model.imagine(prediction, uniform[:, time])
        window = torch.cat([window[:, 1:], imagined[:, None]], 1)
        if time:
            growth = 0.5 * math.log(time + 1)
            prediction = prediction._replace(log_std=prediction.log_std.detach() + growth)
        predictions.append(prediction)
    surprise = model.surprise(
        Prediction(
            *(torch.stack(part, 1).flatten(0, 1) for part in zip(*predictions, strict=True))
        ),
        normaliser(batch.next_observation).flatten(0, 1),
        batch.utility.flatten() / normaliser.utility_unit,
        batch.terminal.flatten(),
    )
    loss = (surprise.total * batch.acted.flatten()).sum() / batch.acted.sum()
    return loss, Surprise(*(part[::steps].detach().mean() for part in surprise))


@torch.no_grad()
def critic_target(
    networks: Networks, targets: Targets, batch: Transitions, noise: Noise, pessimism: float
) -> Tensor:
    """y = U + discount (Q'(s', g', a') - temperature log pi(a' | s', g')).

    The current policies choose g' and a' from the current core's state.
    """
    window, state = batch.next_window, batch.next_filter_state
    features = networks.features(window, state)
    choice = networks.choose(features, state, batch.next_carried_goal, noise, targets.motor_policy)
    values = targets.critics(
        networks.features(window, state, targets.core),
        targets.goals(choice.goal),
        networks.dispatcher.drive(choice.command, state),
    )
    soft_value = blend(values, pessimism) - targets.temperature * choice.request.log_probability
    return batch.utility / networks.normaliser.value_unit + batch.discount * soft_value


@torch.no_grad()
def examples(networks: Networks, batch: Transitions, target: Tensor, noise: Noise) -> Examples:
    features = networks.features(batch.window, batch.filter_state)
    goal, _ = networks.choose_goal(features, batch.carried_goal, noise.goal)
    return Examples(
        features=features,
        filter_state=batch.filter_state,
        carried_goal=batch.carried_goal,
        past_goal=networks.goals(batch.goal),
        past_drive=networks.dispatcher.drive(batch.command, batch.filter_state),
        target=target,
        goal=networks.goals(goal),
        noise=noise.motor,
    )


def critic_loss(networks: Networks, batch: Examples) -> Tensor:
    """(Q(s, g, a) - y)^2."""
    values = networks.critics(batch.features, batch.past_goal, batch.past_drive)
    return nn.functional.mse_loss(values, batch.target.expand_as(values))


def motor_loss(
    networks: Networks, batch: Examples, temperature: Tensor, pessimism: float
) -> tuple[Tensor, Tensor]:
    """E_u [temperature log pi(u | s, g) - Q(s, g, dispatch(u))], and the entropy of an actuator."""
    cost, log_probability = _motor_cost(networks, batch, temperature, pessimism)
    return cost.mean(), log_probability.detach().mean() / -networks.spec.action_size


def goal_loss(
    networks: Networks, batch: Examples, temperature: Tensor, pessimism: float
) -> tuple[Tensor, Tensor]:
    """The sum over the shortlist of pi(g | s) (temperature log pi(g | s) + the motor's cost).

    And the goal policy's entropy.
    """
    shortlist, offered = networks.goals.shortlist(batch.carried_goal)
    with torch.no_grad():
        pairs = Examples(*(part.repeat_interleave(shortlist.shape[1], 0) for part in batch))
        pairs = pairs._replace(goal=networks.goals(shortlist.flatten()))
        cost, _ = _motor_cost(networks, pairs, temperature, pessimism)
    log_probabilities = networks.goal_policy(batch.features, networks.goals, shortlist, offered)
    chances = log_probabilities.exp()
    entropy = -(chances * log_probabilities).sum(1).mean()
    return (chances * cost.view_as(chances)).sum(1).mean() - temperature * entropy, entropy


def _motor_cost(
    networks: Networks, batch: Examples, temperature: Tensor, pessimism: float
) -> tuple[Tensor, Tensor]:
    state = batch.filter_state
    request = networks.motor_policy(batch.features, batch.goal, batch.noise)
    drive = networks.dispatcher.drive(networks.dispatcher.command(request.value, state), state)
    value = blend(networks.critics(batch.features, batch.goal, drive, frozen=True), pessimism)
    cost = temperature * request.log_probability - value
    return cost + MEAN_PENALTY * request.mean.square().sum(1), request.log_probability
