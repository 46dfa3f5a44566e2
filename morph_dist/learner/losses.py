"""The losses. Each has one owner, and none lets a gradient reach another's weights."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from morph_dist.control.critics import Critics
from morph_dist.control.goals import GoalTable
from morph_dist.control.networks import Networks, Noise
from morph_dist.control.temporal import Core
from morph_dist.control.world_model import Prediction, Surprise
from morph_dist.learner.batches import Trajectories, Transitions

MEAN_PENALTY = 1e-3
"""On the motor policy's squared mean before the squash, so that it cannot saturate."""


class Targets(nn.Module):
    """Slow copies. The target critics read only the target core's coordinates."""

    def __init__(self, core: Core, goals: GoalTable, critics: Critics) -> None:
        super().__init__()
        self.core = core
        self.goals = goals
        self.critics = critics
        self.requires_grad_(False)


class PolicyFigures(NamedTuple):
    motor_entropy: Tensor
    """For each actuator."""
    goal_entropy: Tensor


def blend(values: Tensor, pessimism: float) -> Tensor:
    """From the twins' mean at 0 to their minimum at 1."""
    return values.mean(0) - pessimism * (values[0] - values[1]).abs() / 2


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
            growth = 0.5 * torch.tensor(time + 1.0).log()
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
    networks: Networks,
    targets: Targets,
    batch: Transitions,
    noise: Noise,
    temperature: Tensor,
    pessimism: float,
) -> Tensor:
    """y = U + discount (Q'(s', g', a') - temperature log pi(a' | s', g')).

    The current policies choose g' and a' from the current core's state.
    """
    window = networks.normaliser(batch.next_window)
    state = batch.next_filter_state
    choice = networks.choose(
        networks.features(window, state), state, batch.next_carried_goal, noise
    )
    values = targets.critics(
        networks.features(window, state, targets.core),
        targets.goals(choice.goal),
        networks.dispatcher.drive(choice.command, state),
    )
    soft_value = blend(values, pessimism) - temperature * choice.request.log_probability
    return batch.utility / networks.normaliser.value_unit + batch.discount * soft_value


def critic_loss(networks: Networks, batch: Transitions, target: Tensor) -> tuple[Tensor, Tensor]:
    """(Q(s, g, a) - y)^2, and the detached features of s."""
    with torch.no_grad():
        features = networks.features(networks.normaliser(batch.window), batch.filter_state)
    drive = networks.dispatcher.drive(batch.command, batch.filter_state)
    values = networks.critics(features, networks.goals(batch.goal), drive)
    return (values - target).square().mean(), features


def policy_loss(
    networks: Networks,
    features: Tensor,
    batch: Transitions,
    noise: Noise,
    temperature: Tensor,
    pessimism: float,
    summed: int,
) -> tuple[Tensor, PolicyFigures]:
    """E_g E_u [temperature (log pi(g | s) + log pi(u | s, g)) - Q(s, g, dispatch(u))].

    The first `summed` rows sum over the shortlist, and so train the goal policy. The others draw
    one goal.
    """
    shortlist, offered = networks.goals.shortlist(batch.carried_goal)
    embeddings = networks.goals(shortlist)
    places = shortlist.shape[1]
    goal_log = networks.goal_policy(features[:summed], embeddings[:summed], offered[:summed])
    with torch.no_grad():
        drawn_log = networks.goal_policy(features[summed:], embeddings[summed:], offered[summed:])
        place = (drawn_log + noise.goal[summed:]).argmax(1, keepdim=True)
    drawn = networks.goals(shortlist[summed:].gather(1, place)[:, 0])

    def spread(rows: Tensor) -> Tensor:
        return torch.cat([rows[:summed].repeat_interleave(places, 0), rows[summed:]])

    goals = torch.cat([embeddings[:summed].flatten(0, 1), drawn])
    features, state = spread(features), spread(batch.filter_state)
    request = networks.motor_policy(features, goals, spread(noise.motor))
    drive = networks.dispatcher.drive(networks.dispatcher.command(request.value, state), state)
    value = blend(networks.critics(features, goals, drive, frozen=True), pessimism)
    cost = temperature * request.log_probability - value
    cost = cost + MEAN_PENALTY * request.mean.square().sum(1)

    by_goal = cost[: summed * places].view(summed, places) + temperature * goal_log
    total = (goal_log.exp() * by_goal).sum() + cost[summed * places :].sum()
    figures = PolicyFigures(
        motor_entropy=-request.log_probability.detach().mean() / networks.spec.action_size,
        goal_entropy=-(goal_log.exp() * goal_log).detach().sum(1).mean(),
    )
    return total / len(shortlist), figures
