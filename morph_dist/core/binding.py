"""What a release is bound to, and what becomes of its parts when one of those is swapped."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from morph_dist.core.flaws import Flaws
from morph_dist.core.spec import Sense, TaskSpec

Fate = Literal["reuse", "retrain", "relearn"]
"""As it is; as a start, to be trained further; or from nothing."""

PERCEPTION = ("encoder", "identities")
DYNAMICS = ("normaliser", "core", "world model")
BEHAVIOUR = ("critics", "goal policy", "motor policy")
CALIBRATION = "planner calibration"


@dataclass(frozen=True)
class Binding:
    spec: TaskSpec
    """As the agent has it."""
    flaws: Flaws


@dataclass(frozen=True)
class Swap:
    changes: dict[str, str]
    """What differs, of body, sensors, calibration and task."""
    fates: dict[str, Fate]
    misfit: str | None
    """Why control's weights have no meaning any more, if they have none."""

    def summary(self) -> str:
        groups = itertools.groupby(sorted(self.fates, key=self.fates.__getitem__), self.fates.get)
        return " ".join(f"{str(fate).title()}: {', '.join(parts)}." for fate, parts in groups)


def swap(old: Binding, new: Binding) -> Swap:
    """A sense may be added. One that is lost or altered, like an actuator, leaves no control."""
    before, after = old.spec, new.spec
    lost, rewired = next(_lost_senses(before, after), None), _rewiring(before, after)
    known = {sense.name for sense in before.senses}
    added = [s.name for s in after.senses if s.name not in known and not s.is_reception]
    physics = ("body", "decision_s", "filter_gain", "rate_limit")
    aims = ("utility", "discount_tau_s", "max_decisions", "has_errands")
    found = {
        "body": rewired or _differing(before, after, physics),
        "sensors": lost or (f"adds {', '.join(added)}" if added else None),
        "calibration": _differing(old.flaws, new.flaws, ("senses", "actuators")),
        "task": _differing(before, after, aims) or _differing(old.flaws, new.flaws, ("shoves",)),
    }
    changes = {name: change for name, change in found.items() if change}
    misfit = lost or rewired

    def fate(is_touched: object) -> Fate:
        return "relearn" if misfit else "retrain" if is_touched else "reuse"

    fates: dict[str, Fate] = {}
    if after.has_eyes:
        fates |= dict.fromkeys(PERCEPTION, "reuse" if before.has_eyes else "relearn")
    fates |= dict.fromkeys(DYNAMICS + BEHAVIOUR, fate(changes))
    fates |= dict.fromkeys(DYNAMICS[:2], fate(changes.keys() - {"task"}))
    return Swap(changes, fates | {CALIBRATION: "relearn" if changes else "reuse"}, misfit)


def _differing(old: object, new: object, names: tuple[str, ...]) -> str | None:
    changed = [name for name in names if getattr(old, name) != getattr(new, name)]
    return f"differs in {', '.join(changed)}" if changed else None


def _lost_senses(before: TaskSpec, after: TaskSpec) -> Iterator[str]:
    def meaning(sense: Sense) -> tuple[object, ...]:
        return sense.size, sense.touch, sense.relations, sense.channels

    now = {sense.name: sense for sense in after.senses}
    for sense in before.senses:
        other = now.get(sense.name)
        if sense.is_reception or (other and meaning(other) == meaning(sense)):
            continue
        if not other:
            yield f"lacks the sense {sense.name}"
        elif other.size != sense.size:
            yield f"has the sense {sense.name} of size {other.size}, not {sense.size}"
        else:
            yield f"has other channels in the sense {sense.name}"
    shapes = {f.name: f.shape for f in after.interface.fields} if after.interface else {}
    for field in before.interface.fields if before.interface else ():
        if shapes.get(field.name) != field.shape:
            yield f"lacks {field.name} of shape {field.shape}"


def _rewiring(before: TaskSpec, after: TaskSpec) -> str | None:
    pairs = itertools.zip_longest(_actions(before), _actions(after), fillvalue="nothing more")
    return next((f"has {new}, not {old}" for old, new in pairs if old != new), None)


def _actions(spec: TaskSpec) -> Iterator[str]:
    yield f"an action of size {spec.action_size}"
    for each in spec.actuators:
        yield f"the actuator {each.name} from {each.low:g} to {each.high:g}"
    if spec.interface:
        for place, bounds in enumerate(zip(*spec.interface.action.bounds, strict=True)):
            yield f"action {place} from {bounds[0]:g} to {bounds[1]:g}"
