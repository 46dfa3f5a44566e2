"""`replay`."""

from pathlib import Path
from typing import Any, cast

import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.recordings import About, Recording
from morph_dist.core.releases import Release
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, episode_seed
from morph_dist.core.settings import PlannerMode, check_range
from morph_dist.core.spec import Split
from morph_dist.verbs.stage import MOST_EPISODES, Task, planning, video_at, worlds_of


def replay(
    run: str | Path,
    video: str | Path | None = None,
    *,
    recording: str | Path | None = None,
    seed: int = 0,
    episode: int = 0,
    release: int | None = None,
    checkpoint: bool = False,
    split: Split = "train",
    size: int = 480,
    planner: PlannerMode | None = None,
    task: Task | None = None,
) -> dict[str, Any]:
    """Film one of `evaluate`'s episodes, from a release or from the latest checkpoint.

    Or take the world through a `recording` again, check it against the record, and film that.
    """
    check_range("seed", seed, 0, 2**32 - 1)
    check_range("episode", episode, 0, MOST_EPISODES)
    folder = Run(run)
    manifest = folder.manifest()
    if recording is not None:
        if seed or episode or checkpoint or planner or release is not None or split != "train":
            raise MorphError("A recording fixes its episode. Give only --video and --size with it.")
        return _reenact(folder, Path(recording).expanduser(), video, size, task)
    if video is None:
        raise MorphError("Give --video, with the .mp4 or .gif file to write, or --recording.")
    if checkpoint and release is not None:
        raise MorphError("Give --release or --checkpoint, not both.")
    path, size = video_at(video, size)
    # A checkpoint has no calibration, so the run's own mode does not apply to it.
    settings = planning(manifest, planner or ("off" if checkpoint else None))
    loaded, spec = folder.releases.load(release), manifest.task_spec
    if not checkpoint:
        weights = loaded.weights
    elif latest := folder.checkpoints.latest():
        weights = latest.weights
    else:
        raise MorphError(f"{folder.folder} has no checkpoint yet. Replay a release instead.")

    from morph_dist.control.episodes import play
    from morph_dist.control.planning.planner import planner_of
    from morph_dist.control.released import networks_of, recall_of
    from morph_dist.control.tape import Tape
    from morph_dist.display.film import record
    from morph_dist.display.futures import Charts

    networks = networks_of(spec, manifest.settings.network, weights)
    seed, recall = episode_seed(Purpose.EVAL, seed, episode), recall_of(folder, loaded, spec)
    chosen, tape = planner_of(networks, weights, settings), Tape(spec)
    with worlds_of(folder, 1, split, task) as worlds:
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
        "success": bool(played.successes[0]) if spec.has_success else None,
    }


def _reenact(
    folder: Run, source: Path, video: str | Path | None, size: int, task: Task | None
) -> dict[str, Any]:
    manifest = folder.manifest()
    path, size = (None, size) if video is None else video_at(video, size)
    spec = manifest.task_spec
    recording = Recording.read(source, spec)
    about, rows = recording.about, recording.rows

    from morph_dist.control.recorder import Departure, Reenactment

    problems = []
    with worlds_of(folder, 1, about.split, task) as worlds:
        try:
            again = Reenactment(worlds, recording)
            if path:
                _film(folder, cast(Worlds, again), recording, path, size)
            else:
                again.run()
        except Departure as departure:
            cause = "The task or its simulator has changed, or its seed does not fix its episode."
            problems = [f"{departure} {cause}"]
    return {
        "ok": not problems,
        "problems": problems,
        "video": None if problems else path and str(path),
        "release": about.release,
        "planner": about.planner,
        "decisions": len(rows),
        "return": float(rows["utility"].cumsum()[-1]),
        "success": bool(rows["success"].any()) if spec.has_success else None,
    }


def _film(folder: Run, worlds: Worlds, recording: Recording, path: Path, size: int) -> None:
    """Without the release that played, the latest draws the tracks, and nothing is imagined."""
    from morph_dist.control.released import networks_of, recall_of
    from morph_dist.display.film import record
    from morph_dist.display.futures import Charts

    manifest, release = folder.manifest(), _player(folder, recording.about)
    networks = networks_of(manifest.task_spec, manifest.settings.network, release.weights)
    is_own = release.weights_sha256 == recording.about.weights_sha256
    charts = Charts(networks, recording.rows) if is_own else None
    recall = recall_of(folder, release, networks.spec)
    record(worlds, networks, recording.about.seed, path, size, recall, None, charts)


def _player(folder: Run, about: About) -> Release:
    return folder.releases.load(about.release if about.release in folder.releases.kept() else None)
