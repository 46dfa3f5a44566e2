"""`bench`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from morph_dist.core.errors import MorphError
from morph_dist.core.presets import Presets, apply_presets, listed
from morph_dist.core.run import Run
from morph_dist.core.settings import Settings, check, check_range
from morph_dist.core.sources import locate
from morph_dist.verbs.demo import SHIPPED

if TYPE_CHECKING:
    from morph_dist.control.released import Player

Experiment = Literal[
    "faults",
    "capacity",
    "rotation",
    "identity",
    "retrieval",
    "migration",
    "gate",
    "control",
    "speed",
    "senses",
    "interventions",
    "language",
    "glimpses",
    "composites",
]
_OWNERS = {
    "shapes": ["rotation"],
    "objects": ["identity", "migration", "gate"],
    "promotions": ["migration"],
    "run": ["control", "senses", "interventions", "language"],
    "parts": ["control"],
    "task": ["speed"],
}
_LINE_OBJECTS = 240


def bench(
    name: Experiment,
    *,
    out: str | Path | None = None,
    seed: int = 0,
    count: int | None = None,
    config: Presets = (),
    kinds: Sequence[str] = (),
    layouts: Sequence[str] = (),
    shapes: str | Path | None = None,
    objects: int | None = None,
    promotions: int | None = None,
    run: str | Path | None = None,
    parts: Sequence[str] = (),
    task: str | None = None,
) -> dict[str, Any]:
    """Run an experiment and return its figures. Its records and its plot go into `out`."""
    check_range("seed", seed, 0, 2**32 - 1)
    if count is not None:
        low, high = (1000, 10_000_000) if name == "retrieval" else (1, 1000)
        check_range("count", count, low, high)
    if objects is not None:
        check_range("objects", objects, 2 if name == "identity" else 48, 100_000)
    if promotions is not None:
        check_range("promotions", promotions, 1, 50)
    given = {"shapes": shapes, "objects": objects, "promotions": promotions, "task": task}
    for flag, value in (given | {"run": run, "parts": parts or None}).items():
        if value is not None and name not in _OWNERS[flag]:
            owners = " or ".join(_OWNERS[flag])
            raise MorphError(
                f"--{flag} belongs to the {owners} experiment. Leave it out of {name}."
            )
    settings = apply_presets(Settings(), config)
    check(settings)
    folder = Path(out or Path("runs", f"bench-{name}")).expanduser()
    if name == "faults":
        from morph_dist.bench.faults import faults

        result = faults(folder, seed, count or 100, kinds, layouts, listed(config))
    elif name == "capacity":
        from morph_dist.bench.capacity import capacity

        result = capacity(folder, count or 32, settings)
    elif name == "rotation":
        from morph_dist.bench.rotation.experiment import rotation

        outside = None if shapes is None else Path(shapes).expanduser()
        result = rotation(folder, seed, seeds=count or 5, shapes=outside)
    elif name == "identity":
        from morph_dist.bench.identity.experiment import identity

        result = identity(folder, seed, seeds=count or 3, objects=objects or 200)
    elif name == "retrieval":
        from morph_dist.bench.retrieval import retrieval

        result = retrieval(folder, seed, anchors=count or 1_000_000)
    elif name == "migration":
        from morph_dist.bench.migration.stream import migration

        sizes = count or 3, objects or _LINE_OBJECTS, promotions or 10
        result = migration(folder, seed, *sizes, settings.encoder)
    elif name == "gate":
        from morph_dist.bench.migration.planted import gate

        result = gate(folder, seed, count or 3, objects or _LINE_OBJECTS, settings.encoder)
    elif name == "control":
        trained = _trained(run, "lift")
        from morph_dist.bench.control.experiment import control

        result = control(folder, trained, seed, count or 100, parts)
    elif name == "speed":
        from morph_dist.bench.speed import speed

        result = speed(folder, locate(task or "lift").name, count or 5, settings)
    elif name == "senses":
        from morph_dist.bench.senses import senses

        result = senses(folder, _lifter(run), seed, count or 200)
    elif name == "interventions":
        from morph_dist.bench.interventions import interventions

        result = interventions(folder, _lifter(run), seed, count or 50)
    elif name == "language":
        from morph_dist.bench.language import language

        result = language(folder, _trained(run, "fetch"), seed, count or 200)
    elif name == "glimpses":
        from morph_dist.bench.glimpses.experiment import glimpses

        result = glimpses(folder, seed, count or 3)
    elif name == "composites":
        from morph_dist.bench.composites import composites

        result = composites(folder, seed, count or 50)
    else:
        known = ", ".join(get_args(Experiment))
        raise MorphError(f"Unknown experiment {name!r}. Give one of {known}.")
    return {"out": str(folder), **result}


def _trained(run: str | Path | None, task: str) -> Run:
    if run is None:
        raise MorphError(f"This experiment measures a trained {task} run. Name it with --run.")
    manifest = Run(run).manifest()
    if manifest.task != task:
        raise MorphError(f"{run} trained {manifest.task}. Give a run of {task}.")

    from morph_dist.cluster.assembly import spec_of

    manifest.check_spec(spec_of(task, manifest.settings.flaws))
    return Run(run)


def _lifter(run: str | Path | None) -> "Player":
    """By default the release that comes with MORPH."""
    trained = _trained(run or SHIPPED, "lift")

    from morph_dist.control.released import Player

    return Player.of(trained, trained.releases.load(None))
