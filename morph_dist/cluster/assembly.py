"""Builds each role from a task and the settings, in whichever process will run it."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from morph_dist.actors.actor import Actor
from morph_dist.control.episodes import MOST_WORLDS
from morph_dist.control.networks import Networks
from morph_dist.core.errors import MorphError
from morph_dist.core.records import step_dtype
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.learner.hardware import check_device
from morph_dist.learner.learner import Learner
from morph_dist.replay.ring import Ring, ring_rows
from morph_dist.reviewer.reviewer import Reviewer
from morph_dist.worlds.tasks import make_worlds

LEARNER = "learner"
REVIEWER = "reviewer"

Factories = dict[str, Callable[[], Any]]


def actor_names(settings: Settings) -> list[str]:
    return [f"actor {index}" for index in range(settings.actors)]


def factories(task: str, spec: TaskSpec, settings: Settings) -> Factories:
    """What builds each role, by its name."""
    roles: Factories = {
        LEARNER: partial(build_learner, spec, settings),
        REVIEWER: partial(build_reviewer, task, spec, settings),
    }
    for index, name in enumerate(actor_names(settings)):
        roles[name] = partial(build_actor, task, spec, settings, index)
    return roles


def check_buildable(spec: TaskSpec, settings: Settings) -> None:
    """Refuse, before anything is written, settings that the roles could not run with."""
    check_device(settings.learner.device)
    machine_megabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e6
    if settings.replay.megabytes > machine_megabytes:
        raise MorphError(
            f"replay.megabytes is {settings.replay.megabytes:,.0f}, and this machine has "
            f"{machine_megabytes:,.0f} of memory. Lower it."
        )
    chunk_rows = settings.actor.worlds * (settings.actor.chunk_steps + settings.span.overlap)
    capacity = ring_rows(settings.replay, step_dtype(spec))
    if capacity < 2 * chunk_rows:
        raise MorphError(
            f"replay.megabytes holds {capacity:,} steps, and two chunks need {2 * chunk_rows:,}. "
            "Raise it, or lower actor.worlds or actor.chunk_steps."
        )


def build_actor(task: str, spec: TaskSpec, settings: Settings, index: int) -> Actor:
    worlds = make_worlds(task, settings.actor.worlds)
    networks = Networks(spec, settings.network)
    return Actor(index, worlds, networks, settings.actor, settings.span, settings.seed)


def build_learner(spec: TaskSpec, settings: Settings) -> Learner:
    networks = Networks(spec, settings.network, settings.seed)
    store = Ring(settings.replay, step_dtype(spec), settings.span, settings.seed)
    return Learner(networks, store, settings.learner, settings.span, settings.seed)


def build_reviewer(task: str, spec: TaskSpec, settings: Settings) -> Reviewer:
    count = settings.reviewer.episode_count(spec.max_decisions)
    return Reviewer(
        worlds=make_worlds(task, min(count, MOST_WORLDS)),
        stage=make_worlds(task, 1),
        networks=Networks(spec, settings.network),
        seeds=episode_seeds(Purpose.REVIEW, settings.seed, count),
        settings=settings.reviewer,
    )
