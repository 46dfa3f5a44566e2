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
from morph_dist.learner.hardware import device_for
from morph_dist.perception.index import has_gpu_build
from morph_dist.replay.ring import shard_rows

ACTOR = "actor"
LEARNER = "learner"
MEMORY = "memory"
REPLAY = "replay"
REVIEWER = "reviewer"
PROCESS_MEGABYTES = 300
"""About what PyTorch and a simulator take before any work."""
GPU_SHARES = {LEARNER: 0.5, REVIEWER: 0.125, MEMORY: 0.125}


def kind(role: str) -> str:
    """Actors and shards have a number after their kind."""
    return role.split()[0]


def needs(role: str, settings: Settings) -> Needs:
    replay, learner = settings.replay, settings.learner
    if kind(role) == REPLAY:
        return Needs(replay.cpus, 0, replay.megabytes / replay.own_shards)
    if role == LEARNER:
        megabytes = PROCESS_MEGABYTES + replay.is_embedded * replay.megabytes
        return Needs(learner.cpus, learner.gpus, megabytes)
    section = getattr(settings, kind(role))
    return Needs(section.cpus, section.gpus, PROCESS_MEGABYTES)


def with_gpus(settings: Settings, gpus: float) -> Settings:
    """Give a share of the `gpus` at hand to each role that can use one and has not been given any.

    The result is for this spell alone, so that the run can go on where there are none.
    """
    sections = {name: getattr(settings, name) for name in (LEARNER, REVIEWER, MEMORY, ACTOR)}
    copies = dict.fromkeys(sections, 1) | {ACTOR: settings.actors}
    free = gpus - sum(section.gpus * copies[name] for name, section in sections.items())
    devices = {LEARNER: settings.learner.device, REVIEWER: settings.reviewer.device}
    devices[MEMORY] = "auto" if has_gpu_build() else "cpu"
    devices[ACTOR] = "auto" if settings.actor.simulator == "warp" else "cpu"
    for name, section in sections.items():
        share = _share_of_each(free, settings.actors) if name == ACTOR else GPU_SHARES[name]
        fits = 0 < share * copies[name] <= free
        if not section.gpus and (devices[name] == "cuda" or (devices[name] == "auto" and fits)):
            sections[name] = dataclasses.replace(section, gpus=share)
            free -= share * copies[name]
    return dataclasses.replace(settings, **sections)


def _share_of_each(free: float, actors: int) -> float:
    """The largest that lets them all in. A share cannot lie across two GPUs."""
    whole, rest = divmod(free, 1)
    shares = (0.5**halvings for halvings in range(10))
    return next((share for share in shares if whole // share + rest // share >= actors), 0.0)


def check_machine(spec: TaskSpec, settings: Settings) -> None:
    """Refuse a run that this one machine cannot hold."""
    device_for(LEARNER, settings.learner.device)
    device_for(REVIEWER, settings.reviewer.device)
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
