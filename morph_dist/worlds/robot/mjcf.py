"""From a user's MJCF to a model that can be trained, or to the reason why it cannot."""

import copy
import hashlib
import os
from pathlib import Path

import mujoco
import numpy as np

from morph_dist.core.errors import MorphError, suggestion
from morph_dist.worlds.channels import label

MOST_LISTED = 12
_COUNTS = {
    "actuator": "nactuator",
    "body": "nbody",
    "camera": "ncam",
    "geom": "ngeom",
    "joint": "njnt",
    "key": "nkey",
    "sensor": "nsensor",
    "site": "nsite",
    "tendon": "ntendon",
}
_DIGESTED = (
    "body_parentid",
    "body_pos",
    "body_mass",
    "jnt_type",
    "jnt_axis",
    "jnt_range",
    "actuator_trnid",
    "actuator_gear",
    "actuator_gainprm",
    "actuator_ctrlrange",
)


def load(mjcf: str | os.PathLike | mujoco.MjSpec | mujoco.MjModel) -> mujoco.MjModel:
    model = _compile(mjcf)
    if not model.nu:
        raise MorphError(
            f"{_title(mjcf)} has no actuators, so there is nothing to control. Add an <actuator> "
            'section, such as <motor joint="..." ctrlrange="-1 1"/>.'
        )
    is_bounded = model.actuator_ctrllimited & (
        np.abs(model.actuator_ctrlrange) < mujoco.mjMAXVAL
    ).all(1)
    if not is_bounded.all():
        owners = np.repeat(np.arange(model.nactuator), model.actuator_ctrlnum)[~is_bounded]
        unbounded = [label(model, "actuator", int(owner)) for owner in np.unique(owners)]
        raise MorphError(
            f"{_title(mjcf)} has actuators with unbounded controls: {_list(unbounded)}. Give each "
            'a finite ctrlrange, or a position servo inheritrange="1", and leave ctrllimited on.'
        )
    return model


def find(model: mujoco.MjModel, kind: str, name: str) -> int:
    """The id of the body, site or the like that has this name."""
    known = names(model, kind)
    if name and name in known:
        return known.index(name)
    named = [each for each in known if each]
    others = [other for other in _COUNTS if name and name in names(model, other)]
    hint = f" It has a {others[0]} of that name." if others else suggestion(str(name), named)
    choices = f"Its {kind} names are {_list(named)}." if named else f"Give a {kind} that name."
    raise MorphError(f"The model has no {kind} named {name!r}.{hint} {choices}")


def names(model: mujoco.MjModel, kind: str) -> list[str]:
    return [getattr(model, kind)(index).name for index in range(getattr(model, _COUNTS[kind]))]


def digest(model: mujoco.MjModel, *more: object) -> str:
    """Of the body itself, so that neither a file's spelling nor a machine's rounding matters."""
    values = np.concatenate([np.ravel(getattr(model, name)) for name in _DIGESTED])
    text = " ".join(f"{value:.4g}" for value in np.where(np.abs(values) < 1e-9, 0, values))
    return hashlib.sha256(f"{text} {more}".encode()).hexdigest()[:8]


def _compile(mjcf: str | os.PathLike | mujoco.MjSpec | mujoco.MjModel) -> mujoco.MjModel:
    if isinstance(mjcf, mujoco.MjModel):
        return copy.copy(mjcf)
    if not isinstance(mjcf, str | os.PathLike | mujoco.MjSpec):
        raise MorphError(f"mjcf is a {type(mjcf).__name__}. Give a file, its text or an MjSpec.")
    try:
        if isinstance(mjcf, mujoco.MjSpec):
            return mjcf.compile()
        if _is_text(mjcf):
            return mujoco.MjModel.from_xml_string(str(mjcf).lstrip("\ufeff").strip())
        return _compile_file(Path(mjcf).expanduser().absolute())
    except ValueError as error:
        cause = " ".join(str(error).split()).removeprefix("Error: ")
        hint = ""
        if "opening file" in cause:
            hint = " Files are sought from the model's folder, or from its compiler's meshdir."
        raise MorphError(f"{_title(mjcf)} cannot be loaded: {cause}.{hint}") from error


def _compile_file(path: Path) -> mujoco.MjModel:
    if not path.is_file():
        neighbours = [each.name for each in path.parent.glob("*")]
        raise MorphError(
            f"There is no file {path}.{suggestion(path.name, neighbours)} To name a model beside "
            'your code, write Path(__file__).with_name("robot.xml").'
        )
    return mujoco.MjModel.from_xml_path(str(path))


def _is_text(mjcf: object) -> bool:
    return isinstance(mjcf, str) and "<" in mjcf


def _title(mjcf: object) -> str:
    return str(mjcf) if isinstance(mjcf, str | os.PathLike) and not _is_text(mjcf) else "The model"


def _list(items: list[str]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
