"""The roles' names, what each needs, and whether that can be had."""

import dataclasses
import os

import psutil
import torch

from morph_dist.cluster.pool import Needs
from morph_dist.core.errors import MorphError
from morph_dist.core.records import step_dtype
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.learner.hardware import check_device
from morph_dist.replay.ring import shard_rows

ACTOR = "actor"
LEARNER = "learner"
MEMORY = "memory"
REPLAY = "replay"
REVIEWER = "reviewer"
PROCESS_MEGABYTES = 300
"""About what PyTorch and a simulator take before any work."""


def kind(role: str) -> str:
    """Actors and shards have a number after their kind."""
    return role.split()[0]


def needs(role: str, settings: Settings) -> Needs:
    replay, learner = settings.replay, settings.learner
    if kind(role) == REPLAY:
        return Needs(replay.cpus, 0, replay.megabytes / replay.own_shards)
    if role == LEARNER:
        gpus = learner.gpus or float(learner.device == "cuda")
        return Needs(learner.cpus, gpus, PROCESS_MEGABYTES + replay.is_embedded * replay.megabytes)
    if role == MEMORY:
        return Needs(settings.memory.cpus, 0, PROCESS_MEGABYTES)
    section = settings.reviewer if role == REVIEWER else settings.actor
    return Needs(section.cpus, section.gpus, PROCESS_MEGABYTES)


def check_machine(spec: TaskSpec, settings: Settings) -> None:
    """Refuse a run that this one machine cannot hold."""
    check_device(settings.learner.device)
    roles = [LEARNER, REVIEWER, *[ACTOR] * settings.actors, *[REPLAY] * settings.replay.own_shards]
    roles += [MEMORY] * settings.memory.is_used_by(spec)
    each = (dataclasses.astuple(needs(role, settings)) for role in roles)
    total = Needs(*(round(sum(column), 6) for column in zip(*each, strict=True)))
    here = Needs(
        os.cpu_count() or 1, torch.cuda.device_count(), psutil.virtual_memory().total / 1e6
    )
    if total.cpus > here.cpus or total.gpus > here.gpus or total.megabytes > here.megabytes:
        raise MorphError(
            f"With {settings.actors:,} actors the roles need {total}, and this machine has {here}. "
            "Lower actors, replay.megabytes or the roles' cpus and gpus, or use a cluster."
        )


def check_replay(spec: TaskSpec, settings: Settings, is_new: bool) -> None:
    """Refuse replay that the roles could not run with."""
    chunk_rows = settings.actor.worlds * (settings.actor.chunk_steps + settings.span.overlap)
    capacity = shard_rows(settings.replay, step_dtype(spec))
    if capacity < 2 * chunk_rows:
        raise MorphError(
            f"replay.megabytes holds {capacity:,} steps in a shard, and two chunks need "
            f"{2 * chunk_rows:,}. Raise it, or lower actor.worlds or actor.chunk_steps."
        )
    if settings.replay.store == "reverb":
        from morph_dist.replay.reverb_store import ReverbStore

        for address in settings.replay.addresses:
            ReverbStore(address, settings, step_dtype(spec)).check(must_be_empty=is_new)
