"""`eval` and `replay`: what a run has learned, played without Ray."""

import contextlib
import math
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release
from morph_dist.core.run import Manifest, Run
from morph_dist.core.seeds import Purpose, episode_seed, episode_seeds
from morph_dist.core.settings import check_range
from morph_dist.core.spec import SPLITS, Split, TaskSpec

if TYPE_CHECKING:
    from morph_dist.control.networks import Networks
    from morph_dist.perception.perceiver import Recall

Switch = Literal["on", "off"]
MOST_EPISODES = 1_000_000
_Z = statistics.NormalDist().inv_cdf(0.975)


def evaluate(
    run: str | Path,
    *,
    episodes: int = 200,
    seed: int = 0,
    release: int | None = None,
    split: Split = "train",
    memory: Switch = "on",
) -> dict[str, Any]:
    """Play a release, by default the latest, on episodes that training and reviews never see."""
    check_range("episodes", episodes, 1, MOST_EPISODES)
    check_range("seed", seed, 0, 2**32 - 1)
    folder = Run(run)
    manifest = folder.manifest()
    if memory not in get_args(Switch):
        raise MorphError(f"memory is {memory!r}. Give on or off.")
    loaded = folder.releases.load(release)

    from morph_dist.control.episodes import MOST_WORLDS, play

    with _stage(manifest, loaded.weights, min(episodes, MOST_WORLDS), split) as (worlds, networks):
        recall = _recall(folder, loaded, networks.spec) if memory == "on" else None
        played = play(worlds, networks, episode_seeds(Purpose.EVAL, seed, episodes), recall=recall)
    successes = int(played.successes.sum())
    defined = networks.spec.has_success
    return {
        "release": loaded.number,
        "split": split,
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
) -> dict[str, Any]:
    """Film one of `evaluate`'s episodes, from a release or from the latest checkpoint."""
    check_range("seed", seed, 0, 2**32 - 1)
    check_range("episode", episode, 0, MOST_EPISODES)
    check_range("size", size, 32, 2048)
    folder, path = Run(run), Path(video).expanduser()
    manifest = folder.manifest()
    if checkpoint and release is not None:
        raise MorphError("Give --release or --checkpoint, not both.")
    loaded = folder.releases.load(release)
    if not checkpoint:
        weights = loaded.weights
    elif latest := folder.checkpoints.latest():
        weights = latest.weights
    else:
        raise MorphError(f"{folder.folder} has no checkpoint yet. Replay a release instead.")

    from morph_dist.display.film import VIDEO_SUFFIXES, record

    if path.suffix.lower() not in VIDEO_SUFFIXES or path.is_dir():
        raise MorphError(f"{path} is not a video's name. End it in {' or '.join(VIDEO_SUFFIXES)}.")
    with _stage(manifest, weights, 1, split) as (worlds, networks):
        # Video encoders work in blocks of 16 pixels, and an eye's panel is half the size.
        size -= size % 32
        recall = _recall(folder, loaded, networks.spec)
        played = record(
            worlds, networks, episode_seed(Purpose.EVAL, seed, episode), path, size, recall
        )
    return {
        "video": str(path),
        "release": None if checkpoint else loaded.number,
        "decisions": int(played.decisions[0]),
        "return": float(played.returns[0]),
        "success": bool(played.successes[0]) if networks.spec.has_success else None,
    }


def wilson_interval(successes: int, trials: int) -> list[float]:
    """The 95% interval of a success rate."""
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * (trials - successes) / trials + _Z**2 / 4) / (trials + _Z**2)
    return [centre - half if successes else 0.0, centre + half if successes < trials else 1.0]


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
