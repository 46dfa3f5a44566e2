"""The learner: it trains every network from replay."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from morph_dist.control.networks import Networks, Noise, to_arrays, to_tensors
from morph_dist.control.threads import threads
from morph_dist.core.background import background
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Level, State, Store
from morph_dist.core.records import Chunk, Digest, Span, Weights, step_dtype
from morph_dist.core.seeds import Stream, generator
from morph_dist.core.settings import EncoderSettings, LearnerSettings
from morph_dist.learner import losses
from morph_dist.learner.batches import Transitions, tensor, trajectories, transitions
from morph_dist.learner.candidate import Candidate
from morph_dist.learner.feed import Feed, Round
from morph_dist.learner.goal_ring import GoalRing
from morph_dist.learner.graphs import Graphed
from morph_dist.learner.updates import Updates
from morph_dist.perception.solids.dossier import Study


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


class Stretch(NamedTuple):
    """Several batches, prepared at once: on one, PyTorch's calls outlast its arithmetic."""

    examples: losses.Examples
    opens_round: bool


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
        self._device = networks.device
        self.networks = networks
        self.store = store
        self._settings = settings
        self._encoder_settings = encoder_settings
        self._candidate: Candidate | None = None
        self._span = span
        self._random = generator(seed, Stream.LEARNER)
        self.goal_ring = GoalRing(step_dtype(networks.spec), networks.settings.window, replay_rows)
        self.targets = losses.Targets(networks)
        self._averaged = nn.ModuleDict({"motor_policy": copy.deepcopy(networks.motor_policy)})
        self.updates = Updates(networks, settings)
        self._prepare = Graphed(self._with_targets, self._device)

    def hardware(self) -> str:
        return f"on {self._device.type} in {'bf16' if self.updates.bf16 else 'float32'}"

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
            self._learn(self._stretches(feed.rounds(rounds, is_remote=not self.store)))
            encoder = self._train_candidate()
        weights = self.networks.weights()
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise MorphError(
                "The learner diverged: its weights are no longer finite. The last checkpoint and "
                "the releases are sound. Resume with a lower --learner.learning-rate."
            )
        averaged = to_arrays(self._averaged.state_dict())
        return Lesson(weights, averaged, feed.level(), self.updates.hand_over(), encoder)

    def state(self) -> State:
        """All but the store."""
        return {
            "weights": self.networks.weights(),
            "targets": to_arrays(self.targets.state_dict()),
            "averaged": to_arrays(self._averaged.state_dict()),
            "updates": self.updates.state(),
            "goal_ring": self.goal_ring.state(),
            "random": self._random.bit_generator.state,
        }

    def restore(self, state: State) -> None:
        self.networks.adopt(state["weights"])
        self.targets.load_state_dict(to_tensors(state["targets"]))
        self._averaged.load_state_dict(to_tensors(state["averaged"]))
        self.updates.restore(state["updates"])
        self.goal_ring.restore(state["goal_ring"])
        self._random.bit_generator.state = state["random"]

    def return_to(self, weights: Weights) -> None:
        """Go on from a release's weights. Replay and the count of updates stay."""
        networks = self.networks
        own = networks.weights()
        # A task that bounds its utility may have a higher bound than the release's task had.
        magnitude = np.maximum(own["normaliser.magnitude"], weights["normaliser.magnitude"])
        networks.adopt(weights | {"version": own["version"], "normaliser.magnitude": magnitude})
        self.goal_ring.go_on_from(int(networks.goals.count))
        for name, target in [*self.targets.named_children(), *self._averaged.items()]:
            target.load_state_dict(networks.get_submodule(name).state_dict())
        self.updates.forget()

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

    def _learn(self, stretches: Iterator[Stretch]) -> None:
        """A second thread prepares the next stretch while this one trains on the last.

        Neither writes what the other reads, except between stretches, so timing changes nothing.
        A GPU needs no second thread: it works through what was launched while this one goes on.
        """
        networks, targets, settings = self.networks, self.targets, self._settings
        self._hold_policy()
        stretch = next(stretches, None)
        while stretch:
            if stretch.opens_round:
                self.updates.goal_policy(stretch.examples)
            coming: Callable[[], Stretch | None] = partial(next, stretches, None)
            if self._device.type == "cpu":
                coming = background(coming).result
            batches = stretch.examples.split(settings.batch_size)
            for number, batch in enumerate(batches, int(networks.version) + 1):
                self.updates.critics(batch)
                if number % settings.policy_every == 0:
                    self.updates.motor_policy(batch)
            networks.version += len(batches)
            stretch = coming()
            followings = len(batches) / settings.policy_every
            _follow(targets.critics, networks.critics, settings.target_rate, followings)
            self._hold_policy()
            _follow(self._averaged, networks.motor_policy, settings.candidate_rate, followings)

    def _hold_policy(self) -> None:
        self.targets.motor_policy.load_state_dict(self.networks.motor_policy.state_dict())
        self.targets.temperature.copy_(self.updates.temperature)

    def _stretches(self, rounds: Iterator[Round]) -> Iterator[Stretch]:
        networks, targets, settings = self.networks, self.targets, self._settings
        pairs = (networks.core, networks.goals), (targets.core, targets.goals)
        followings = settings.model_every / settings.policy_every
        for sequences in rounds:
            self._update_model(sequences.model)
            _follow(targets.core, networks.core, settings.target_rate, followings)
            self.goal_ring.encode(networks.normaliser, *pairs)
            for number, rows in enumerate(sequences.stretches):
                yield Stretch(self._examples(rows), opens_round=number == 0)

    def _examples(self, sequences: np.ndarray) -> losses.Examples:
        networks, updates = self.networks, self.updates
        batch = transitions(
            sequences, networks, self._span, self._settings.return_steps, updates.dtype
        )
        later, now = (networks.noise(len(sequences), self._random) for _ in range(2))
        return self._prepare(batch, later, now)

    def _with_targets(self, batch: Transitions, later: Noise, now: Noise) -> losses.Examples:
        networks, updates = self.networks, self.updates
        with updates.precision():
            target = losses.critic_target(networks, self.targets, batch, later, updates.pessimism)
            return losses.examples(networks, batch, target, now)

    def _update_model(self, sequences: np.ndarray) -> None:
        batch = trajectories(sequences, self._span, self._settings.model_horizon, self._device)
        shape = (*batch.acted.shape, len(self.networks.model.touch))
        uniform = tensor(self._random.random(shape, np.float32), self._device)
        self.updates.model(batch, uniform)


@torch.no_grad()
def _follow(target: nn.Module, online: nn.Module, rate: float, times: float = 1) -> None:
    share = 1 - (1 - rate) ** times
    torch._foreach_lerp_(list(target.parameters()), list(online.parameters()), share)
