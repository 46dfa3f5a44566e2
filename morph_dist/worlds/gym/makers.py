"""From a Gymnasium id or a factory's name to what makes its environments."""

import functools
import importlib
import inspect
import re
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium

from morph_dist.core import sources
from morph_dist.core.errors import MorphError, suggestion
from morph_dist.worlds.gym.worlds import Maker
from morph_dist.worlds.isaac.client import ISAAC_GYM, IsaacLabEnv


def maker_of(task: str, built_in: Iterable[str]) -> Maker:
    if given := sources.given(task):
        return _of_factory(task, given)
    if re.match(r"isaac[-_ ]?gym", task, re.IGNORECASE):
        raise MorphError(ISAAC_GYM)
    if task.startswith(sources.ISAAC_LAB):
        return functools.partial(IsaacLabEnv, sources.admitted(task))
    if task.startswith("Isaac-") and task not in gymnasium.registry:
        return functools.partial(IsaacLabEnv, task)
    if task.startswith("dm_control/"):
        _register_dm_control()
    if task in gymnasium.registry:
        return _of_id(task)
    if ":" not in task:
        raise MorphError(
            f"Unknown task {task!r}.{suggestion(task, [*built_in, *gymnasium.registry])} Give "
            f"{', '.join(built_in)}, a Gymnasium id, file.py:factory or package.module:factory."
        )
    module, name = sources.module_of(task)
    found: Any = module
    for part in name.split("."):
        found = getattr(found, part, None)
    if found is not None:
        return _of_factory(task, found)
    if name in gymnasium.registry:
        return _of_id(name)
    raise MorphError(
        f"Task {task} cannot be imported: its module neither defines nor registers {name}."
        f"{suggestion(name, [*vars(module), *gymnasium.registry])}"
    )


def _of_id(name: str) -> Maker:
    def make(count: int) -> Any:
        try:
            if gymnasium.spec(name).entry_point is None:
                return gymnasium.make_vec(name, count)
            return gymnasium.make(name, disable_env_checker=True)
        except (gymnasium.error.Error, ImportError) as error:
            raise MorphError(f"Task {name} cannot be made: {error}") from error

    return make


def _of_factory(task: str, factory: Callable[..., Any]) -> Maker:
    if not callable(factory):
        raise MorphError(f"{task} is not callable. Name a function that makes a gymnasium.Env.")
    try:
        is_sized = "num_envs" in inspect.signature(factory).parameters
    except ValueError:  # Some built-in callables have no signature.
        is_sized = False
    return lambda count: factory(num_envs=count) if is_sized else factory()


def _register_dm_control() -> None:
    try:
        # Its search for a display warns where there is none. Films need no GL.
        with warnings.catch_warnings(action="ignore"):
            importlib.import_module("dm_control.suite")
            importlib.import_module("shimmy")
    except ImportError as error:
        raise MorphError(
            f"dm_control's tasks cannot be made: {error}. Run: "
            "pip install shimmy dm-env dm-tree lxml mujoco pyopengl tqdm "
            "&& pip install --no-deps dm_control"
        ) from error
