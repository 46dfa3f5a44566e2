"""`eval`."""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Given, texts_of
from morph_dist.core.packets import streams_of
from morph_dist.core.recordings import About, Recording
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.settings import PlannerMode, check_range
from morph_dist.core.spec import Split, TaskSpec
from morph_dist.core.statistics import wilson_interval
from morph_dist.verbs.stage import MOST_EPISODES, Task, planning, worlds_of

if TYPE_CHECKING:
    from morph_dist.control.episodes import Episodes

Switch = Literal["on", "off"]


def evaluate(
    run: str | Path,
    *,
    episodes: int = 200,
    seed: int = 0,
    release: int | None = None,
    split: Split = "train",
    memory: Switch = "on",
    planner: PlannerMode | None = None,
    record: str | Path | None = None,
    task: Task | None = None,
    flaws: Given | None = None,
) -> dict[str, Any]:
    """Play a release, by default the latest, on episodes that training and reviews never see.

    `record` is a new or empty folder, which gets a file for each episode. `flaws` take the place
    of the run's own.
    """
    seeds = eval_seeds(seed, episodes)
    folder = Run(run)
    manifest = folder.manifest()
    if memory not in get_args(Switch):
        raise MorphError(f"memory is {memory!r}. Give on or off.")
    shelf = None if record is None else _vacant(Path(record).expanduser())
    settings, spec = planning(manifest, planner, None, flaws), manifest.task_spec
    loaded = folder.releases.load(release)
    wrong, streams = manifest.settings.flaws if flaws is None else texts_of(flaws), streams_of(spec)

    from morph_dist.control.episodes import MOST_WORLDS
    from morph_dist.control.recorder import Recorder
    from morph_dist.control.released import Player

    def keep(episode: int, rows: np.ndarray, events: np.ndarray) -> None:
        assert shelf
        about = About(
            task=manifest.task,
            body=spec.body,
            release=loaded.number,
            weights_sha256=loaded.weights_sha256,
            planner=settings.mode,
            split=split,
            seed=int(seeds[episode]),
            decision_s=spec.decision_s,
            streams=tuple(streams),
            latency_s=tuple(spec.senses[at].latency_s for at in streams.values()),
            flaws=wrong,
        )
        Recording(about, rows, events).write(shelf / f"{episode:06d}.npz")

    recorder, player = Recorder(spec, episodes, keep), Player.of(folder, loaded, settings)
    watch, listen = (recorder.watch, recorder.listen) if shelf else (None, None)
    if memory == "off":
        player = dataclasses.replace(player, seeker=None)
    with worlds_of(folder, min(episodes, MOST_WORLDS), split, task, wrong) as worlds:
        played = player.play(worlds, seeds, watch, listen)
    return {
        "release": loaded.number,
        "split": split,
        "flaws": list(wrong),
        "planner": settings.mode,
        "planned_share": float(played.planned.sum() / played.decisions.sum()),
        "episodes": episodes,
        **figures(played, spec),
        "record": shelf and str(shelf),
    }


def eval_seeds(seed: int, episodes: int) -> np.ndarray:
    check_range("episodes", episodes, 1, MOST_EPISODES)
    check_range("seed", seed, 0, 2**32 - 1)
    return episode_seeds(Purpose.EVAL, seed, episodes)


def figures(played: "Episodes", spec: TaskSpec) -> dict[str, Any]:
    successes, episodes = int(played.successes.sum()), len(played.returns)
    return {
        "mean_return": float(played.returns.mean()),
        "return_deviation": float(played.returns.std()),
        "successes": successes if spec.has_success else None,
        "success_rate": successes / episodes if spec.has_success else None,
        "interval": wilson_interval(successes, episodes) if spec.has_success else None,
    }


def _vacant(folder: Path) -> Path:
    if folder.exists() and not (folder.is_dir() and not any(folder.glob("[!.]*"))):
        raise MorphError(f"{folder} is in use. Record into a new or empty folder.")
    return folder
