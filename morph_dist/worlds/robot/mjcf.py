"""From a user's MJCF to a model that can be trained, or to the reason why it cannot."""

import copy
import hashlib
import os
import re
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
    owners = np.repeat(np.arange(model.nactuator), model.actuator_ctrlnum)
    # A muscle clamps its own control.
    is_muscle = model.actuator_dyntype[owners] == mujoco.mjtDyn.mjDYN_MUSCLE
    model.actuator_ctrlrange[is_muscle & ~model.actuator_ctrllimited] = 0, 1
    model.actuator_ctrllimited[is_muscle] = True
    is_bounded = model.actuator_ctrllimited & (
        np.abs(model.actuator_ctrlrange) < mujoco.mjMAXVAL
    ).all(1)
    if not is_bounded.all():
        unbounded = [
            label(model, "actuator", int(owner)) for owner in np.unique(owners[~is_bounded])
        ]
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
    folder = Path.cwd()
    try:
        if isinstance(mjcf, mujoco.MjSpec):
            model = mjcf.compile()
        elif _is_text(mjcf):
            model = mujoco.MjModel.from_xml_string(str(mjcf).lstrip("\ufeff").strip())
        else:
            path = Path(mjcf).expanduser().absolute()
            if not path.is_file():
                raise MorphError(
                    f"There is no file {path}.{_nearest_file(path)} To name a model beside your "
                    'code, write Path(__file__).with_name("robot.xml").'
                )
            folder = path.parent
            model = mujoco.MjModel.from_xml_path(str(path))
        # MuJoCo takes any bytes for a name, and Python would fail on reading it later.
        model.names.decode()
    except ValueError as error:
        cause = " ".join(str(error).split()).removeprefix("Error: ").rstrip(".")
        hint = ""
        if missing := re.search("opening file '(.+?)'", cause):
            hint = _nearest_file(folder / missing[1])
            hint += " Files are sought from the model's folder, or from its compiler's meshdir."
        elif isinstance(error, UnicodeDecodeError) or "XML parse error" in cause:
            hint = " It must be well-formed XML, saved as UTF-8."
        raise MorphError(f"{_title(mjcf)} cannot be loaded: {cause}.{hint}") from error
    return model


def _nearest_file(path: Path) -> str:
    return suggestion(path.name, [each.name for each in path.parent.glob("*") if each.is_file()])


def _is_text(mjcf: object) -> bool:
    return isinstance(mjcf, str) and "<" in mjcf


def _title(mjcf: object) -> str:
    return str(mjcf) if isinstance(mjcf, str | os.PathLike) and not _is_text(mjcf) else "The model"


def _list(items: list[str]) -> str:
    more = f" and {len(items) - MOST_LISTED} more" if len(items) > MOST_LISTED else ""
    return ", ".join(items[:MOST_LISTED]) + more
