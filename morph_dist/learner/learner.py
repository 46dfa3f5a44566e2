"""The learner: it trains every network from replay."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from morph_dist.control.networks import Networks, Noise, to_arrays, to_tensors
from morph_dist.control.threads import threads
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Level, State, Store
from morph_dist.core.records import Chunk, Digest, Span, Weights, step_dtype
from morph_dist.core.seeds import Stream, generator
from morph_dist.core.settings import EncoderSettings, LearnerSettings
from morph_dist.learner import hardware, losses
from morph_dist.learner.batches import Transitions, tensor, trajectories, transitions
from morph_dist.learner.candidate import Candidate
from morph_dist.learner.feed import Feed, Round
from morph_dist.learner.goal_ring import GoalRing
from morph_dist.perception.solids.dossier import Study

FIRST_TEMPERATURE = 0.01
MODEL_GRADIENT_NORM = 10.0


@dataclass(frozen=True)
class Lesson:
    """The result of one call to `train`."""

    weights: Weights
    """To explore with."""
    averaged: Weights
    """Those that a candidate for review has in their place."""
    replay: Level
    """Of all shards together, once the lesson was over."""
    samples: dict[str, list[float]]
    """Values for the dashboard, by tag."""
    encoder: Weights | None = None
    """A candidate whose training has just ended."""

    @property
    def candidate(self) -> Weights:
        return self.weights | self.averaged


class Learner:
    """Works in rounds: one world model update, then `model_every` critic updates."""

    def __init__(
        self,
        networks: Networks,
        store: Store | None,
        replay_rows: int,
        settings: LearnerSettings,
        span: Span,
        seed: int,
        encoder_settings: EncoderSettings,
    ) -> None:
        """`store` is the embedded one, if there is one."""
        self._device = torch.device(settings.device)
        self.networks = networks.to(self._device)
        self.store = store
        self._settings = settings
        self._encoder_settings = encoder_settings
        self._candidate: Candidate | None = None
        self._span = span
        self._random = generator(seed, Stream.LEARNER)
        self._dtype = step_dtype(networks.spec)
        self.goal_ring = GoalRing(self._dtype, networks.settings.window, replay_rows)
        slow = copy.deepcopy((networks.core, networks.goals, networks.critics))
        self.targets = losses.Targets(*slow)
        self._averaged = nn.ModuleDict({"motor_policy": copy.deepcopy(networks.motor_policy)})
        first = torch.tensor(math.log(FIRST_TEMPERATURE), device=self._device)
        self._log_temperature = nn.Parameter(first)
        policies = [*networks.goal_policy.parameters(), *networks.motor_policy.parameters()]
        self._optimisers = {
            "model": self._adam([*networks.core.parameters(), *networks.model.parameters()]),
            "critics": self._adam(networks.critics.parameters()),
            "policies": self._adam([*policies, self._log_temperature]),
        }
        unbounded = math.isinf(networks.spec.utility_bound)
        self._pessimism = float(unbounded) if settings.pessimism is None else settings.pessimism
        self.bf16 = settings.precision == "bf16" or (
            settings.precision == "auto" and hardware.has_bf16(settings.device)
        )
        self.compiled = settings.compile and hardware.compiler() is not None
        self._critic_loss = self._tuned(self._critic_objective)
        self._policy_loss = self._tuned(self._policy_objective)
        self._figures: dict[str, list[Tensor]] = defaultdict(list)

    def warm_up(self) -> None:
        """Compile the updates on blank rows, changing no weight."""
        # It takes a second to import, which the other roles' starts are spared.
        from torch._dynamo.exc import BackendCompilerFailed

        blank = np.zeros((self._settings.batch_size, self._span.overlap + 1), self._dtype)
        batch = self._transitions(blank)
        noise = self.networks.noise(len(blank), None)
        try:
            with threads(self._settings.threads):
                self._policy_gradients(self._critic_gradients(batch, noise), batch, noise)
        except BackendCompilerFailed:
            # There is a compiler, but it cannot build PyTorch's code: Python.h is missing, say.
            self.compiled = False
            self._critic_loss = self._critic_objective
            self._policy_loss = self._policy_objective
        self._figures.clear()

    def fast_paths(self) -> dict[str, bool]:
        return {"compiled": self.compiled, "bf16": self.bf16}

    def train(
        self,
        chunks: Sequence[Chunk | Digest],
        rounds: int,
        shards: Sequence[Store] = (),
        study: tuple[Weights, Study] | None = None,
    ) -> Lesson:
        """Take in the chunks, then train for as many of the rounds as replay can serve.

        A `study` opens a candidate of the encoder that comes with it, and each lesson advances it.
        """
        if study:
            self._candidate = Candidate(*study, self._encoder_settings)
        feed = Feed([self.store] if self.store else shards, self._settings, self._random)
        with threads(self._settings.threads):
            for chunk in chunks:
                self._take_in(chunk)
            for sequences in feed.rounds(rounds, is_remote=not self.store):
                self._round(sequences)
            encoder = self._train_candidate()
        weights = self.networks.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise MorphError(
                "The learner diverged: its weights are no longer finite. The last checkpoint and "
                "the releases are sound. Resume with a lower --learner.learning-rate."
            )
        samples = {tag: torch.stack(values).tolist() for tag, values in self._figures.items()}
        self._figures.clear()
        averaged = to_arrays(self._averaged.state_dict())
        return Lesson(weights, averaged, feed.level(), samples, encoder)

    def state(self) -> State:
        """All but the store."""
        moments = {
            name: [to_arrays(optimiser.state.get(p, {})) for p in _parameters(optimiser)]
            for name, optimiser in self._optimisers.items()
        }
        return {
            "weights": self.networks.weights(),
            "targets": to_arrays(self.targets.state_dict()),
            "averaged": to_arrays(self._averaged.state_dict()),
            "log_temperature": self._log_temperature.item(),
            "moments": moments,
            "goal_ring": self.goal_ring.state(),
            "random": self._random.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self.networks.adopt(state["weights"])
        self.targets.load_state_dict(to_tensors(state["targets"]))
        self._averaged.load_state_dict(to_tensors(state["averaged"]))
        self._log_temperature.detach().fill_(state["log_temperature"])
        for name, optimiser in self._optimisers.items():
            moments = dict(enumerate(map(to_tensors, state["moments"][name])))
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        self.goal_ring.restore(state["goal_ring"])
        self._random.bit_generator.state = state["random"]

    def return_to(self, weights: Weights) -> None:
        """Go on from a release's weights. Replay and the count of updates stay."""
        networks = self.networks
        networks.adopt(weights | {"version": networks.weights()["version"]})
        for name, target in [*self.targets.named_children(), *self._averaged.items()]:
            target.load_state_dict(networks.get_submodule(name).state_dict())
        for optimiser in self._optimisers.values():
            optimiser.state.clear()

    def close(self) -> None:
        """There is nothing to release."""

    def _take_in(self, chunk: Chunk | Digest) -> None:
        if isinstance(chunk, Chunk):
            assert self.store, "only an embedded store is fed by the learner"
            self.store.insert(chunk)
            chunk = chunk.digest(self.networks.settings.window)
        self.networks.normaliser.update(chunk)
        self.goal_ring.offer(chunk)

    def _train_candidate(self) -> Weights | None:
        if self._candidate is None:
            return None
        if encoder := self._candidate.train(self._encoder_settings.updates_per_lesson):
            self._candidate = None
        return encoder

    def _round(self, sequences: Round) -> None:
        networks, targets, settings = self.networks, self.targets, self._settings
        self._update_model(sequences.model)
        pairs = (networks.core, networks.goals), (targets.core, targets.goals)
        self.goal_ring.encode(networks.normaliser, *pairs)
        for rows in sequences.critics:
            batch = self._transitions(rows)
            features = self._critic_gradients(batch, self._noise())
            self._optimisers["critics"].step()
            networks.version += 1
            if networks.version % settings.policy_every == 0:
                self._policy_gradients(features, batch, self._noise())
                self._optimisers["policies"].step()
                _follow(targets.critics, networks.critics, settings.target_rate)
        followings = settings.model_every / settings.policy_every
        _follow(targets.core, networks.core, settings.target_rate, followings)
        _follow(self._averaged, networks.motor_policy, settings.candidate_rate, followings)

    def _update_model(self, sequences: np.ndarray) -> None:
        settings, optimiser = self._settings, self._optimisers["model"]
        batch = trajectories(sequences, self._span, settings.model_horizon, self._device)
        shape = (*batch.acted.shape, len(self.networks.model.touch))
        uniform = tensor(self._random.random(shape, np.float32), self._device)
        loss, first_step = losses.model_loss(self.networks, batch, uniform)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(_parameters(optimiser), MODEL_GRADIENT_NORM)
        optimiser.step()
        self._note("model", open_loop=loss, **first_step._asdict())

    def _critic_gradients(self, batch: Transitions, noise: Noise) -> Tensor:
        self._optimisers["critics"].zero_grad()
        loss, features = self._critic_loss(batch, noise)
        loss.backward()
        self._note("loss", critics=loss)
        return features

    def _policy_gradients(self, features: Tensor, batch: Transitions, noise: Noise) -> None:
        self._optimisers["policies"].zero_grad()
        loss, figures = self._policy_loss(features, batch, noise)
        loss.backward()
        # The temperature falls while the entropy is above its target, and rises below it.
        self._log_temperature.grad = figures.motor_entropy.detach() - self._settings.entropy_target
        self._note("loss", policies=loss)
        self._note("policy", temperature=self._temperature(), **figures._asdict())

    def _critic_objective(self, batch: Transitions, noise: Noise) -> tuple[Tensor, Tensor]:
        with torch.autocast(self._device.type, torch.bfloat16, self.bf16):
            target = losses.critic_target(
                self.networks, self.targets, batch, noise, self._temperature(), self._pessimism
            )
            return losses.critic_loss(self.networks, batch, target)

    def _policy_objective(
        self, features: Tensor, batch: Transitions, noise: Noise
    ) -> tuple[Tensor, losses.PolicyFigures]:
        summed = min(self._settings.goal_rows, self._settings.batch_size)
        with torch.autocast(self._device.type, torch.bfloat16, self.bf16):
            return losses.policy_loss(
                self.networks, features, batch, noise, self._temperature(), self._pessimism, summed
            )

    def _temperature(self) -> Tensor:
        return self._log_temperature.detach().exp()

    def _transitions(self, sequences: np.ndarray) -> Transitions:
        steps = self._settings.return_steps
        return transitions(sequences, self.networks.spec, self._span, steps, self._device)

    def _noise(self) -> Noise:
        return self.networks.noise(self._settings.batch_size, self._random)

    def _note(self, group: str, **figures: Tensor) -> None:
        for name, figure in figures.items():
            self._figures[f"{group}/{name}"].append(figure.detach())

    def _tuned(self, objective: Callable[..., Any]) -> Callable[..., Any]:
        return torch.compile(objective, dynamic=False) if self.compiled else objective

    def _adam(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.AdamW(parameters, self._settings.learning_rate, fused=True)


def _parameters(optimiser: torch.optim.Optimizer) -> list[Tensor]:
    return optimiser.param_groups[0]["params"]


@torch.no_grad()
def _follow(target: nn.Module, online: nn.Module, rate: float, times: float = 1) -> None:
    share = 1 - (1 - rate) ** times
    torch._foreach_lerp_(list(target.parameters()), list(online.parameters()), share)
