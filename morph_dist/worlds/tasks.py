"""From a task's name to its worlds."""

import functools
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path

import gymnasium
import mujoco

from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.protocols import Worlds
from morph_dist.core.spec import Split
from morph_dist.worlds.fetch import FetchWorlds
from morph_dist.worlds.gym import GymWorlds
from morph_dist.worlds.lift import LiftWorlds
from morph_dist.worlds.tabletop import TabletopWorlds

BUILT_IN: dict[str, Callable[[int, Split], Worlds]] = {
    "lift": LiftWorlds,
    "fetch": FetchWorlds,
    "tabletop": TabletopWorlds,
}

# A blow-up is dumped in the run's folder, so MuJoCo need not leave its log in the current one.
_LOG = mujoco.MjLogConfig.get()
_LOG.logto_file = False
_LOG.set()


def make_worlds(task: str, count: int, split: Split = "train") -> Worlds:
    """`task` is a built-in, a Gymnasium id or `package.module:factory`."""
    if task in BUILT_IN:
        return BUILT_IN[task](count, split)
    if split != "train":
        raise MorphError(f"{task} has no {split} split. Use --split train: its seeds are unseen.")
    try:
        return GymWorlds(task, _factory(task), count)
    except (gymnasium.error.Error, ImportError) as error:
        raise MorphError(f"Task {task} cannot be made: {error}") from error


def _factory(task: str) -> Callable[[], gymnasium.Env]:
    if task in gymnasium.registry:
        return functools.partial(gymnasium.make, task, disable_env_checker=True)
    if ":" not in task:
        raise MorphError(
            f"Unknown task {task!r}.{suggestion(task, [*BUILT_IN, *gymnasium.registry])} "
            f"Give {', '.join(BUILT_IN)}, a Gymnasium id, or package.module:factory."
        )
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        factory = pkgutil.resolve_name(task)
    except (ImportError, AttributeError, ValueError) as error:
        raise MorphError(
            f"Task {task} cannot be imported: {error}. Install its module, or run from its folder."
        ) from error
    if not callable(factory):
        raise MorphError(f"{task} is not callable. Name a function that makes a gymnasium.Env.")
    return factory
