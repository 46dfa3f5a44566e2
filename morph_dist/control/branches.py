"""Two futures of one saved moment, which differ in one request."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.control.agent import Agent
from morph_dist.control.world_model import WorldModel
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds


class Fork(NamedTuple):
    """The first axis is the branch: as the policy asked, and then with the change."""

    features: Tensor
    """`[world, feature]`, which both share."""
    drives: Tensor
    outcomes: Tensor
    """The next normalised observation."""
    is_sound: np.ndarray
    """`[world]`: the simulation broke in neither."""

    @property
    def effect(self) -> np.ndarray:
        return (self.outcomes[1] - self.outcomes[0]).numpy()

    @torch.inference_mode()
    def predicted_effect(self, model: WorldModel) -> np.ndarray:
        usual, changed = (model(self.features, drive) for drive in self.drives)
        return (model.expected(changed) - model.expected(usual)).numpy()


def fork(worlds: Worlds, agent: Agent, change: np.ndarray) -> Fork:
    """Play one decision with `change` `[world, actuator]` added to the request, and one without.

    Worlds and agent are left as they were, and nothing that is seen on a branch is remembered.
    """
    saved, own = worlds.state(), agent.state()
    if saved is None:
        raise MorphError("This task cannot save an open episode, so it cannot be branched.")
    every, asked = np.ones(worlds.count, bool), dict[int, np.ndarray]()
    drives, outcomes, is_sound = [], [], every.copy()
    for _ in range(2):
        decision = agent.decide(None, asked)
        is_sound &= ~worlds.step(every, decision.command).broken
        agent.observe(worlds.sense(), ~every)
        drives.append(decision.drive)
        outcomes.append(agent.networks.normaliser(torch.from_numpy(agent.observation)))
        worlds.restore(saved)
        agent.restore(own)
        asked = dict(enumerate((decision.request + change).clip(-1, 1)))
    return Fork(decision.features, torch.stack(drives), torch.stack(outcomes), is_sound)
