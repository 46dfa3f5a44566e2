"""`train`."""

import contextlib
import dataclasses
import math
import os
import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws
from morph_dist.core.presets import Presets, apply_presets, override
from morph_dist.core.run import Manifest, Run, plain
from morph_dist.core.settings import Settings, check, check_range, check_resumable, split_address
from morph_dist.core.sources import locate
from morph_dist.verbs.inheritance import parent_of
from morph_dist.verbs.stage import Task
from morph_dist.verbs.status import status

DEFAULT_MINUTES = 30.0
_IN_RAY_JOB = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def train(
    task: Task,
    run: str | Path | None = None,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    actors: int | None = None,
    seed: int | None = None,
    init: str | Path | None = None,
    config: Presets = (),
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
    serial: bool = False,
    quiet: bool = False,
) -> dict[str, Any]:
    """Train `task` into the folder `run`, or resume it there, and return the run's status.

    It stops after `minutes` of this call or at `steps` in all, and with neither after 30 minutes.
    `settings`, such as `{"learner.batch_size": 128}`, override the YAML files in `config`, which
    override what the run has stored. `address` is a Ray cluster's, or "auto" for this node's.
    `init` is `DIR` or `DIR:RELEASE`, the release of another run that a new one starts from.
    """
    if minutes is not None:
        check_range("minutes", minutes, 0.001, 1e7)
    if steps is not None:
        check_range("steps", steps, 1, 1e15)
    if address and serial:
        raise MorphError("Give --address or --serial, not both.")
    if address not in (None, "auto"):
        split_address("address", address)
    if not (serial or address) and _has_cluster():
        address = "auto"
    task, task_folder = locate(task)
    folder = run_for(task, run)
    named = {
        name: value for name, value in dict(actors=actors, seed=seed).items() if value is not None
    }
    parent = parent_of(folder, init)
    if not folder.is_vacant:
        base = folder.manifest().settings
    else:
        base = Settings(network=parent.network) if parent else Settings()
    wanted = override(override(apply_presets(base, config), settings or {}), named)
    check(wanted)
    Flaws.of(wanted.flaws)

    from morph_dist.cluster.assembly import spec_of
    from morph_dist.cluster.driver import Plan, drive
    from morph_dist.cluster.needs import check_machine, check_replay
    from morph_dist.display.progress import Progress

    spec = spec_of(task, wanted.flaws)
    bequest = parent and parent.bequest(task, spec, wanted)
    if not address:
        check_machine(spec, wanted)
    check_replay(spec, wanted, folder.is_vacant)
    with folder.claimed(), contextlib.closing(Progress(quiet)) as progress:
        manifest = Manifest(
            task, wanted, plain(spec), parent.origin if parent else None, task_folder
        )
        if folder.is_vacant:
            folder.write_manifest(manifest)
        else:
            stored = folder.manifest()
            if stored.task != task:
                raise MorphError(
                    f"{folder.folder} is a run of {stored.task}, not of {task}. "
                    "Start another run with --run."
                )
            check_resumable(stored.settings, wanted)
            stored.check_spec(spec)
            manifest = dataclasses.replace(manifest, origin=stored.origin)
        if parent and bequest:
            folder.inherit(bequest[0], parent.run.identities(parent.release))
            progress.say(
                f"Starting from release {parent.release.number} of {parent.run.folder}, "
                f"which trained {parent.manifest.task}. {bequest[1].summary()}"
            )
        quoted = shlex.quote(str(folder.folder))
        progress.say(f"Curves:  tensorboard --logdir {quoted}")
        progress.say(f"Video:   morph replay {quoted} --video episode.mp4")
        progress.say("Starting. The first start on a machine compiles its kernels.")
        seconds = 60 * (minutes or (math.inf if steps else DEFAULT_MINUTES))
        plan = Plan(serial, address, seconds, steps or math.inf)
        try:
            drive(folder, manifest, spec, plan, progress)
        except MorphError:
            folder.vacate_if_unused()
            raise
    return status(folder.folder)


def run_for(task: str, run: str | Path | None) -> Run:
    folder = Path("runs", re.sub(r"[^\w.-]", "-", task)) if run is None else Path(run)
    # A Ray job works in a folder that Ray deletes later.
    return Run(Path.home() / folder.expanduser() if _IN_RAY_JOB in os.environ else folder)


def _has_cluster() -> bool:
    """Whether this is a Ray job, or a program that has started Ray itself."""
    return _IN_RAY_JOB in os.environ or (
        "ray" in sys.modules and sys.modules["ray"].is_initialized()
    )
