"""Builds each role from a task and the settings, in whichever process will run it."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any

from morph_dist.actors.actor import Actor
from morph_dist.control.episodes import MOST_WORLDS
from morph_dist.control.networks import Networks
from morph_dist.core.flaws import Given
from morph_dist.core.protocols import Store
from morph_dist.core.records import Weights, step_dtype
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.learner.hardware import device_for
from morph_dist.learner.learner import Learner
from morph_dist.memory.owner import Owner
from morph_dist.perception.memory import Memory
from morph_dist.perception.perceiver import with_perception
from morph_dist.perception.solids.recogniser import Recogniser
from morph_dist.perception.solids.seeker import Seeker
from morph_dist.perception.solids.substrate import shipped, substrate_of
from morph_dist.replay.ring import Ring, replay_rows
from morph_dist.reviewer.reviewer import Reviewer
from morph_dist.worlds.tasks import make_worlds


def spec_of(task: str, flaws: Given = ()) -> TaskSpec:
    """The task as the networks see it."""
    with contextlib.closing(make_worlds(task, 1, flaws=flaws)) as worlds:
        return with_perception(worlds.spec, flaws)


def first_encoder(spec: TaskSpec) -> Weights:
    return shipped().weights() if spec.has_eyes else {}


def build_actor(
    task: str, spec: TaskSpec, settings: Settings, index: int, encoder: Weights
) -> Actor:
    worlds = make_worlds(
        task,
        settings.actor.worlds,
        simulator=settings.actor.simulator,
        step_s=settings.recovery.step_s,
        flaws=settings.flaws,
    )
    networks = Networks(spec, settings.network)
    attention: Recogniser | Seeker | None = None
    if settings.memory.is_used_by(spec):
        substrate = substrate_of(encoder)
        parts = settings.memory, substrate, Memory(substrate.lineage)
        attention = Seeker(*parts) if spec.has_errands else Recogniser(spec, *parts)
    rules = settings.actor, settings.span, settings.seed, settings.planner
    return Actor(index, worlds, networks, attention, *rules)


def build_owner(settings: Settings) -> Owner:
    return Owner(shipped(), settings.memory)


def build_learner(spec: TaskSpec, settings: Settings) -> Learner:
    device = device_for("learner", settings.learner.device)
    networks = Networks(spec, settings.network, settings.seed).to(device)
    store = shard_factory(spec, settings, 0)() if settings.replay.is_embedded else None
    rows = replay_rows(settings.replay, step_dtype(spec))
    return Learner(
        networks, store, rows, settings.learner, settings.span, settings.seed, settings.encoder
    )


def build_reviewer(task: str, spec: TaskSpec, settings: Settings) -> Reviewer:
    count = settings.reviewer.episode_count(spec.max_decisions)
    device = device_for("reviewer", settings.reviewer.device)
    make = partial(make_worlds, task, step_s=settings.recovery.step_s, flaws=settings.flaws)
    return Reviewer(
        worlds=make(min(count, MOST_WORLDS)),
        stage=make(1),
        networks=Networks(spec, settings.network).to(device),
        seeds=episode_seeds(Purpose.REVIEW, settings.seed, count),
        settings=settings.reviewer,
        memory_settings=settings.memory,
    )


def shard_factory(spec: TaskSpec, settings: Settings, shard: int) -> Callable[[], Any]:
    """It names nothing in this module, so that a shard's process never loads PyTorch."""
    if settings.replay.store == "ring":
        return partial(Ring, settings.replay, step_dtype(spec), settings.span, settings.seed, shard)
    from morph_dist.replay.reverb_server import ReverbServer

    return partial(ReverbServer, settings, step_dtype(spec))


def reverb_at(address: str, spec: TaskSpec, settings: Settings) -> Store:
    from morph_dist.replay.reverb_store import ReverbStore

    return ReverbStore(address, settings, step_dtype(spec))
