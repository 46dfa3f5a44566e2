"""From a task's name to its worlds."""

from collections.abc import Callable

import mujoco

from morph_dist.core.blame import STEP_S, Blame
from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws, Given
from morph_dist.core.protocols import Worlds
from morph_dist.core.spec import Split
from morph_dist.worlds.fetch import FetchWorlds
from morph_dist.worlds.flawed import FlawedWorlds
from morph_dist.worlds.gym.makers import maker_of
from morph_dist.worlds.gym.registry import IDS
from morph_dist.worlds.gym.worlds import GymWorlds
from morph_dist.worlds.lift import LiftWorlds
from morph_dist.worlds.oracle import OracleLiftWorlds
from morph_dist.worlds.sound import HearingLiftWorlds
from morph_dist.worlds.tabletop import TabletopWorlds

BUILT_IN: dict[str, Callable[..., Worlds]] = {
    "lift": LiftWorlds,
    "lift-oracle": OracleLiftWorlds,
    "lift-hearing": HearingLiftWorlds,
    "fetch": FetchWorlds,
    "tabletop": TabletopWorlds,
}

# A blow-up is dumped in the run's folder, so MuJoCo need not leave its log in the current one.
_LOG = mujoco.MjLogConfig.get()
_LOG.logto_file = False
_LOG.set()


def make_worlds(
    task: str,
    count: int,
    split: Split = "train",
    simulator: str = "mujoco",
    *,
    step_s: float = STEP_S,
    flaws: Given = (),
) -> Worlds:
    """`task` is a built-in, a Gymnasium id or a factory. A step longer than `step_s` has hung."""
    wrong = Flaws.of(flaws)
    worlds = _sound_worlds(IDS.get(task, task), count, split, simulator, step_s)
    try:
        return FlawedWorlds(worlds, wrong, simulator) if wrong else worlds
    except MorphError:
        worlds.close()
        raise


def _sound_worlds(task: str, count: int, split: Split, simulator: str, step_s: float) -> Worlds:
    if task in BUILT_IN:
        chosen = {} if simulator == "mujoco" else {"simulator": simulator}
        return BUILT_IN[task](count, split, **chosen)
    blame = Blame(task, step_s)
    with blame.during("making"):
        make = maker_of(task, BUILT_IN)
        made = make(count)
    if hasattr(type(made), "make_worlds"):
        return made.make_worlds(count, split, simulator, name=task, step_s=step_s)
    worlds = GymWorlds(made, make, count, blame)
    if split != "train":
        worlds.close()
        raise MorphError(f"{task} has no {split} split. Use --split train: its seeds are unseen.")
    if simulator != "mujoco":
        worlds.close()
        raise MorphError(f"{task} brings its own simulator, so {simulator} cannot be chosen.")
    return worlds
