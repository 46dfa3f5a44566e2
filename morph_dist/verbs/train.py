"""`train`."""

import contextlib
import math
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from morph_dist.core.errors import MorphError
from morph_dist.core.presets import apply_preset, override
from morph_dist.core.run import Manifest, Run, plain
from morph_dist.core.settings import Settings, check, check_range, check_resumable
from morph_dist.verbs.status import status

DEFAULT_MINUTES = 30.0


def train(
    task: str,
    run: str | Path | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    actors: int | None = None,
    seed: int | None = None,
    config: str | Path | Sequence[str | Path] = (),
    settings: Mapping[str, Any] | None = None,
    serial: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train `task` into the folder `run`, or resume it there, and return the run's status.

    It stops after `minutes` of this call or at `steps` in all, and with neither after 30 minutes.
    `settings`, such as `{"learner.batch_size": 128}`, override the YAML files in `config`, which
    override what the run has stored.
    """
    if minutes is not None:
        check_range("minutes", minutes, 0.001, 1e7)
    if steps is not None:
        check_range("steps", steps, 1, 1e15)
    folder = run_for(task, run)
    named = {
        name: value for name, value in dict(actors=actors, seed=seed).items() if value is not None
    }
    wanted = override(override(base_settings(folder, config), settings or {}), named)
    check(wanted)

    from morph_dist.cluster.assembly import check_buildable
    from morph_dist.cluster.driver import drive
    from morph_dist.display.progress import Progress
    from morph_dist.perception.perceiver import with_perception
    from morph_dist.worlds.tasks import make_worlds

    with contextlib.closing(make_worlds(task, 1)) as worlds:
        spec = with_perception(worlds.spec)
    check_buildable(spec, wanted)
    with folder.claimed(), contextlib.closing(Progress(quiet)) as progress:
        manifest = Manifest(task, wanted, plain(spec))
        if folder.is_vacant:
            folder.write_manifest(manifest)
        else:
            stored = folder.manifest()
            if stored.task != task:
                raise MorphError(
                    f"{folder.folder} is a run of {stored.task}, not of {task}. "
                    "Start another run with --run."
                )
            stored.check_spec(spec)
            check_resumable(stored.settings, wanted)
        quoted = shlex.quote(str(folder.folder))
        progress.say(f"Curves:  tensorboard --logdir {quoted}")
        progress.say(f"Video:   morph replay {quoted} --video episode.mp4")
        progress.say("Starting. The first start on a machine compiles for about a minute.")
        seconds = 60 * (minutes or (math.inf if steps else DEFAULT_MINUTES))
        drive(folder, manifest, spec, serial, seconds, steps or math.inf, progress)
    return status(folder.folder)


def run_for(task: str, run: str | Path | None) -> Run:
    return Run(Path("runs", re.sub(r"[^\w.-]", "-", task)) if run is None else run)


def base_settings(run: Run, config: str | Path | Sequence[str | Path]) -> Settings:
    """The run's stored settings, or the defaults, under each settings file in turn."""
    settings = Settings() if run.is_vacant else run.manifest().settings
    for path in [config] if isinstance(config, str | Path) else config:
        settings = apply_preset(settings, Path(path).expanduser())
    return settings
