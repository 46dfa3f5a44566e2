"""`replay`."""

import dataclasses
from pathlib import Path
from typing import Any, cast

import numpy as np

from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Given
from morph_dist.core.protocols import Worlds
from morph_dist.core.recordings import Recording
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
    flaws: Given | None = None,
) -> dict[str, Any]:
    """Film one of `evaluate`'s episodes, from a release or from the latest checkpoint.

    Or take the world through a `recording` again, check it against the record, and film that.
    """
    check_range("seed", seed, 0, 2**32 - 1)
    check_range("episode", episode, 0, MOST_EPISODES)
    folder = Run(run)
    manifest = folder.manifest()
    if recording is not None:
        is_chosen = (release, flaws, split) != (None, None, "train")
        if seed or episode or checkpoint or planner or is_chosen:
            raise MorphError("A recording fixes its episode. Give only --video and --size with it.")
        return _reenact(folder, Path(recording).expanduser(), video, size, task)
    if video is None:
        raise MorphError("Give --video, with the .mp4 or .gif file to write, or --recording.")
    if checkpoint and release is not None:
        raise MorphError("Give --release or --checkpoint, not both.")
    path, size = video_at(video, size)
    # A checkpoint has no calibration, so the run's own mode does not apply to it.
    settings = planning(manifest, planner or ("off" if checkpoint else None), None, flaws)
    loaded, spec = folder.releases.load(release), manifest.task_spec
    if checkpoint:
        if not (latest := folder.checkpoints.latest()):
            raise MorphError(f"{folder.folder} has no checkpoint yet. Replay a release instead.")
        loaded = dataclasses.replace(loaded, weights=latest.weights)

    from morph_dist.control.released import Player
    from morph_dist.control.tape import Tape
    from morph_dist.display.film import record
    from morph_dist.display.futures import Charts

    player, tape = Player.of(folder, loaded, settings), Tape(spec)
    seed = episode_seed(Purpose.EVAL, seed, episode)
    with worlds_of(folder, 1, split, task, flaws) as worlds:
        # The charts show what is still to come, so the episode is played once before it is filmed.
        player.play(worlds, np.array([seed]), None, tape)
        played = record(worlds, player, seed, path, size, Charts(player.networks, tape.rows()))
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
    recording = Recording.read(source)
    recording.check_body(spec, source)
    about, rows = recording.about, recording.rows

    from morph_dist.control.recorder import Departure, Reenactment

    problems = []
    with worlds_of(folder, 1, about.split, task, about.flaws) as worlds:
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
    from morph_dist.control.released import Player
    from morph_dist.display.film import record
    from morph_dist.display.futures import Charts

    about, releases = recording.about, folder.releases
    release = releases.load(about.release if about.release in releases.kept() else None)
    player, is_own = Player.of(folder, release), release.weights_sha256 == about.weights_sha256
    charts = Charts(player.networks, recording.rows) if is_own else None
    record(worlds, player, about.seed, path, size, charts)
