"""`compare`."""

from pathlib import Path
from typing import Any

from morph_dist.core.errors import MorphError
from morph_dist.core.settings import PlannerMode, check_range
from morph_dist.core.spec import Split
from morph_dist.core.statistics import mean_interval
from morph_dist.verbs.evaluate import eval_seeds, figures
from morph_dist.verbs.stage import Task, planning, release_at, video_at, worlds_of

_SIDES = ("first", "second")


def compare(
    first: str | Path,
    second: str | Path,
    video: str | Path | None = None,
    *,
    episodes: int = 50,
    seed: int = 0,
    episode: int = 0,
    split: Split = "train",
    size: int = 480,
    planner: PlannerMode | None = None,
    task: Task | None = None,
) -> dict[str, Any]:
    """Play two releases, each `DIR` or `DIR:RELEASE`, on the same episodes of `evaluate`.

    Gains are the second's over the first. `video` shows both in the one numbered `episode`.
    """
    seeds = eval_seeds(seed, episodes)
    check_range("episode", episode, 0, episodes - 1)
    path, size = (None, size) if video is None else video_at(video, size)
    references = release_at(first), release_at(second)
    runs = [run for run, _ in references]
    manifests = [run.manifest() for run in runs]
    if (manifests[0].task, manifests[0].binding) != (manifests[1].task, manifests[1].binding):
        tasks = " and ".join(dict.fromkeys(manifest.task for manifest in manifests))
        raise MorphError(
            f"{runs[0].folder} and {runs[1].folder} trained different tasks, bodies or flaws "
            f"({tasks}), so their episodes cannot be paired. Give two releases of one task."
        )
    releases = [run.releases.load(number) for run, number in references]

    from morph_dist.control.episodes import MOST_WORLDS
    from morph_dist.control.released import Player
    from morph_dist.display import duet
    from morph_dist.display.film import MOST_FRAMES_PER_S, stride_of

    spec, table, results, sides = manifests[0].task_spec, [], [], []
    stride = stride_of(spec, MOST_FRAMES_PER_S)
    for side, run, manifest, release in zip(_SIDES, runs, manifests, releases, strict=True):
        settings = planning(manifest, planner)
        player = Player.of(run, release, settings)
        with worlds_of(run, min(episodes, MOST_WORLDS), split, task) as worlds:
            title = f"{run.folder.resolve().name}, release {release.number}"
            sides.append(duet.Side(title, worlds, episode, size, stride))
            listen = sides[-1] if path else None
            results.append(player.play(worlds, seeds, None, listen))
        row = {"side": side, "run": str(run.folder), "release": release.number}
        row |= {"env_steps": release.record["env_steps"], "planner": settings.mode}
        table.append(row | figures(results[-1], spec))
    if path:
        duet.write(sides, path, stride * spec.decision_s)
    gains = results[1].returns - results[0].returns
    turned = results[1].successes.astype(float) - results[0].successes
    return {
        "episodes": episodes,
        "split": split,
        "return_gain": float(gains.mean()),
        "return_gain_interval": mean_interval(gains),
        "second_better": int((gains > 0).sum()),
        "first_better": int((gains < 0).sum()),
        "success_gain": float(turned.mean()) if spec.has_success else None,
        "success_gain_interval": mean_interval(turned) if spec.has_success else None,
        "video": path and str(path),
        "table": table,
        "returns": [played.returns.tolist() for played in results],
    }
