"""`eval`, `replay` and `load`: what a run has learned, played without Ray."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release
from morph_dist.core.run import Manifest, Run
from morph_dist.core.seeds import Purpose, episode_seed, episode_seeds
from morph_dist.core.settings import DEADLINES_MS, PlannerMode, PlannerSettings, check_range
from morph_dist.core.spec import SPLITS, Split, TaskSpec
from morph_dist.core.statistics import wilson_interval

if TYPE_CHECKING:
    from morph_dist.control.networks import Networks
    from morph_dist.control.robot import Robot
    from morph_dist.perception.perceiver import Recall

Switch = Literal["on", "off"]
MOST_EPISODES = 1_000_000


def evaluate(
    run: str | Path,
    *,
    episodes: int = 200,
    seed: int = 0,
    release: int | None = None,
    split: Split = "train",
    memory: Switch = "on",
    planner: PlannerMode | None = None,
) -> dict[str, Any]:
    """Play a release, by default the latest, on episodes that training and reviews never see."""
    check_range("episodes", episodes, 1, MOST_EPISODES)
    check_range("seed", seed, 0, 2**32 - 1)
    folder = Run(run)
    manifest = folder.manifest()
    if memory not in get_args(Switch):
        raise MorphError(f"memory is {memory!r}. Give on or off.")
    settings = _planning(manifest, planner, None)
    loaded = folder.releases.load(release)

    from morph_dist.control.episodes import MOST_WORLDS, play
    from morph_dist.control.planning.planner import planner_of

    with _stage(manifest, loaded.weights, min(episodes, MOST_WORLDS), split) as (worlds, networks):
        recall = _recall(folder, loaded, networks.spec) if memory == "on" else None
        seeds = episode_seeds(Purpose.EVAL, seed, episodes)
        chosen = planner_of(networks, loaded.weights, settings)
        played = play(worlds, networks, seeds, recall=recall, planner=chosen)
    successes = int(played.successes.sum())
    defined = networks.spec.has_success
    return {
        "release": loaded.number,
        "split": split,
        "planner": settings.mode,
        "planned_share": float(played.planned.sum() / played.decisions.sum()),
        "episodes": episodes,
        "mean_return": float(played.returns.mean()),
        "return_deviation": float(played.returns.std()),
        "successes": successes if defined else None,
        "success_rate": successes / episodes if defined else None,
        "interval": wilson_interval(successes, episodes) if defined else None,
    }


def replay(
    run: str | Path,
    video: str | Path,
    *,
    seed: int = 0,
    episode: int = 0,
    release: int | None = None,
    checkpoint: bool = False,
    split: Split = "train",
    size: int = 480,
    planner: PlannerMode | None = None,
) -> dict[str, Any]:
    """Film one of `evaluate`'s episodes, from a release or from the latest checkpoint."""
    check_range("seed", seed, 0, 2**32 - 1)
    check_range("episode", episode, 0, MOST_EPISODES)
    check_range("size", size, 32, 2048)
    folder, path = Run(run), Path(video).expanduser()
    manifest = folder.manifest()
    if checkpoint and release is not None:
        raise MorphError("Give --release or --checkpoint, not both.")
    # A checkpoint has no calibration, so the run's own mode does not apply to it.
    settings = _planning(manifest, planner or ("off" if checkpoint else None), None)
    loaded = folder.releases.load(release)
    if not checkpoint:
        weights = loaded.weights
    elif latest := folder.checkpoints.latest():
        weights = latest.weights
    else:
        raise MorphError(f"{folder.folder} has no checkpoint yet. Replay a release instead.")

    from morph_dist.control.episodes import play
    from morph_dist.control.planning.planner import planner_of
    from morph_dist.control.tape import Tape
    from morph_dist.display.film import VIDEO_SUFFIXES, record
    from morph_dist.display.futures import Charts

    if path.suffix.lower() not in VIDEO_SUFFIXES or path.is_dir():
        raise MorphError(f"{path} is not a video's name. End it in {' or '.join(VIDEO_SUFFIXES)}.")
    with _stage(manifest, weights, 1, split) as (worlds, networks):
        # Video encoders work in blocks of 16 pixels, and an eye's panel is half the size.
        size -= size % 32
        seed, spec = episode_seed(Purpose.EVAL, seed, episode), networks.spec
        chosen, tape = planner_of(networks, weights, settings), Tape(spec)
        recall = _recall(folder, loaded, spec)
        # The charts show what is still to come, so the episode is played once before it is filmed.
        play(worlds, networks, np.array([seed]), None, recall, tape, chosen)
        charts = Charts(networks, tape.rows())
        played = record(worlds, networks, seed, path, size, recall, chosen, charts)
    return {
        "video": str(path),
        "release": None if checkpoint else loaded.number,
        "planner": settings.mode,
        "decisions": int(played.decisions[0]),
        "return": float(played.returns[0]),
        "success": bool(played.successes[0]) if networks.spec.has_success else None,
    }


def load(
    run: str | Path,
    *,
    release: int | None = None,
    split: Split = "train",
    planner: PlannerMode | None = None,
    deadline_ms: float | None = None,
) -> "Robot":
    """A release, by default the latest, in control of one body that Python steps and steers."""
    folder = Run(run)
    manifest = folder.manifest()
    settings = _planning(manifest, planner, deadline_ms)
    loaded = folder.releases.load(release)

    from morph_dist.control.agent import Agent
    from morph_dist.control.planning.calibration import Calibration
    from morph_dist.control.planning.pilot import Pilot
    from morph_dist.control.planning.planner import planner_of
    from morph_dist.control.robot import Robot

    with contextlib.ExitStack() as until_built:
        worlds, networks = until_built.enter_context(_stage(manifest, loaded.weights, 1, split))
        agent = Agent(networks, 1, _recall(folder, loaded, networks.spec))
        if chosen := planner_of(networks, loaded.weights, settings):
            agent.pilot = Pilot(chosen, 1)
        calibration = Calibration.of(loaded.weights)
        return Robot(worlds, agent, calibration, until_built.pop_all().close)


def _planning(
    manifest: Manifest, mode: PlannerMode | None, deadline_ms: float | None
) -> PlannerSettings:
    """The run's own settings, but for the mode if one is given, and the deadline."""
    if mode not in (None, *get_args(PlannerMode)):
        raise MorphError(f"planner is {mode!r}. Give off, short or long.")
    if deadline_ms is not None:
        check_range("deadline_ms", deadline_ms, *DEADLINES_MS)
    own = manifest.settings.planner
    return dataclasses.replace(own, mode=mode or own.mode, deadline_ms=deadline_ms)


def _recall(folder: Run, release: Release, spec: TaskSpec) -> "Recall | None":
    """Memory as it was at the release."""
    from morph_dist.perception.solids.seeker import overlay

    if not spec.has_errands:
        return None
    journal = folder.journal().read()[: release.record["journal_position"]]
    return overlay(spec, folder.manifest().settings.memory, release.encoder, journal)


@contextlib.contextmanager
def _stage(
    manifest: Manifest, weights: Weights, count: int, split: Split
) -> Iterator[tuple[Worlds, "Networks"]]:
    from morph_dist.control.networks import Networks
    from morph_dist.perception.perceiver import with_perception
    from morph_dist.worlds.tasks import make_worlds

    if split not in SPLITS:
        raise MorphError(f"Unknown split {split!r}. Give {' or '.join(SPLITS)}.")
    with contextlib.closing(make_worlds(manifest.task, count, split)) as worlds:
        spec = with_perception(worlds.spec)
        manifest.check_spec(spec)
        networks = Networks(spec, manifest.settings.network)
        networks.adopt(weights)
        yield worlds, networks
