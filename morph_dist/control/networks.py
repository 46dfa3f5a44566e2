"""All the control weights, and the choice that they make."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.control.critics import Critics
from morph_dist.control.dispatcher import Dispatcher
from morph_dist.control.goals import GoalPolicy, GoalTable
from morph_dist.control.motor import MotorPolicy, Request
from morph_dist.control.normaliser import Normaliser
from morph_dist.control.temporal import Core
from morph_dist.control.world_model import WorldModel
from morph_dist.core.records import Weights
from morph_dist.core.settings import NetworkSettings
from morph_dist.core.spec import TaskSpec

CALIBRATION = "calibration"
"""The array that a release has beside the networks' own."""


class Noise(NamedTuple):
    """All the chance in a choice. Zeros give the likeliest goal and the mean request."""

    goal: Tensor
    """Gumbel, `[row, place]`."""
    motor: Tensor
    """Standard normal, `[row, actuator]`."""


class Choice(NamedTuple):
    goal: Tensor
    goal_log_probability: Tensor
    request: Request
    command: Tensor


class Networks(nn.Module):
    version: Tensor
    """Critic updates behind these weights."""

    def __init__(self, spec: TaskSpec, settings: NetworkSettings, seed: int = 0) -> None:
        super().__init__()
        self.spec = spec
        self.settings = settings
        self.dispatcher = Dispatcher(spec.filter_gain, spec.rate_limit)
        self.register_buffer("version", torch.zeros((), dtype=torch.int64))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.normaliser = Normaliser(spec)
            self.core = Core(spec, settings)
            features = self.core.direct_size + spec.action_size + settings.core_size
            width = settings.units(spec.observation_size)
            sizes = (features, settings.core_size, spec.action_size, width)
            self.model = WorldModel(spec, features, width)
            self.goals = GoalTable(settings.goals, settings.core_size, spec.observation_size)
            self.goal_policy = GoalPolicy(features, settings.core_size)
            self.motor_policy = MotorPolicy(*sizes)
            self.critics = Critics(*sizes)

    @property
    def device(self) -> torch.device:
        return self.version.device

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def features(self, window: Tensor, filter_state: Tensor, core: Core | None = None) -> Tensor:
        """The state that every head reads, from a normalised window `[row, time, channel]`."""
        core = core or self.core
        return torch.cat([core.direct(window), filter_state.to(window.dtype), core(window)], 1)

    def choose(
        self,
        features: Tensor,
        filter_state: Tensor,
        carried_goal: Tensor,
        noise: Noise,
        motor_policy: MotorPolicy | None = None,
    ) -> Choice:
        """Pick a goal, request a motion towards it, and pass that through the dispatcher."""
        goal, log_probability = self.choose_goal(features, carried_goal, noise.goal)
        request = (motor_policy or self.motor_policy)(features, self.goals(goal), noise.motor)
        command = self.dispatcher.command(request.value, filter_state)
        return Choice(goal, log_probability, request, command)

    def choose_goal(
        self, features: Tensor, carried: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        """A goal's number, and its log-probability."""
        shortlist, offered = self.goals.shortlist(carried)
        log_probabilities = self.goal_policy(features, self.goals, shortlist, offered)
        place = (log_probabilities + noise).argmax(1, keepdim=True)
        return shortlist.gather(1, place)[:, 0], log_probabilities.gather(1, place)[:, 0]

    def noise(self, rows: int, random: np.random.Generator | None) -> Noise:
        """Drawn from `random`, or zero without one."""
        shapes = (rows, self.settings.goals + 1), (rows, self.spec.action_size)
        if random is None:
            return Noise(*(torch.zeros(shape, device=self.device) for shape in shapes))
        # PyTorch draws several times as fast as NumPy.
        source = torch.Generator().manual_seed(int(random.integers(2**63)))
        goal = -(-torch.rand(shapes[0], generator=source).clamp(min=1e-30).log()).log()
        motor = torch.randn(shapes[1], generator=source)
        return Noise(goal.to(self.device), motor.to(self.device))

    def weights(self) -> Weights:
        return to_arrays(self.state_dict())

    def adopt(self, weights: Weights) -> None:
        own = {name: array for name, array in weights.items() if name != CALIBRATION}
        self.load_state_dict(to_tensors(own))


def to_arrays(tensors: dict[str, Tensor]) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def to_tensors(arrays: Weights) -> dict[str, Tensor]:
    return {name: torch.tensor(array) for name, array in arrays.items()}
