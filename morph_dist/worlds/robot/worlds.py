"""A user's robot and functions, as a batch of worlds."""

import contextlib
import math
from collections.abc import Iterator

import mujoco
import numpy as np

from morph_dist.core.blame import Blame
from morph_dist.core.errors import MorphError, WorldError
from morph_dist.core.packets import EYES
from morph_dist.core.protocols import Outcome, Reading
from morph_dist.core.spec import RECEPTION, Split, TaskSpec, UtilityChannel
from morph_dist.worlds.channels import actuators_of, sense, spread
from morph_dist.worlds.onlooker import Onlooker
from morph_dist.worlds.robot import mjcf
from morph_dist.worlds.robot.body import Body
from morph_dist.worlds.robot.eyes import Cameras
from morph_dist.worlds.robot.scene import Scene, World
from morph_dist.worlds.robot.task import Function, Rate, RobotTask, listed
from morph_dist.worlds.simulated import SimulatedWorlds
from morph_dist.worlds.simulation import RUNAWAY

USUAL_DECISION_S = 0.05
MOST_SUBSTEPS = 10_000
MOST_CHANNELS = 4096
MOST_RELATIONS = 16
"""A wider signal reaches critics and policies without its temporal basis."""
_ROUNDING = 1e-5
_RESERVED = ("target", "kinematics", EYES, RECEPTION)
"""The names of senses that perception and the planner know."""


class RobotWorlds(SimulatedWorlds):
    def __init__(
        self, task: RobotTask, count: int, split: Split, simulator: str, name: str, step_s: float
    ) -> None:
        model = mjcf.load(task.mjcf)
        self._task = task
        self._reset = task.reset if split == "train" else task.held_out_reset
        if split != "train" and not self._reset:
            raise MorphError(f"{name} has no {split} split. Give its RobotTask a held_out_reset.")
        self._substeps = _substeps(task.decision_s, model.opt.timestep)
        self._keyframe = mjcf.find(model, "key", task.keyframe) if task.keyframe else -1
        super().__init__(model, count, simulator)
        self._seeds = np.zeros(count, np.int64)
        self._is_sound = np.ones(count, bool)
        self._blame = Blame(name, step_s)
        self._blame.describe = lambda world: (
            f" (seed {self._seeds[world]}, decision {self._decisions[world]})"
        )
        self._scene, self._world = Scene(self.batch), World(self.batch)
        self._body = Body(self.batch, None if task.sensors is None else listed(task.sensors))
        self._cameras = Cameras(self.batch, self._body, task.eyes) if task.eyes else None
        self._onlooker = Onlooker(model, self.batch.looks)
        self._widths: dict[str, int] = {}
        # A first episode finds the signals' widths, and most mistakes before a run begins.
        self.reset(np.arange(count), np.arange(count))
        self._signals()
        self._judge(np.zeros(count, bool))
        self.spec = self._describe()
        self.sense()

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        batch = self.batch
        self._seeds[ids], self._decisions[ids], self._is_sound[ids] = seeds, 0, True
        for name, field in batch.varied.items():
            field[ids] = getattr(self.model, name)
        batch.reset(ids, self._keyframe, mujoco.mjtStage.mjSTAGE_POS)
        if self._reset:
            with self._blamed("reset"):
                for world, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
                    self._blame.world = world
                    self._reset(self._world._turn_to(world), np.random.default_rng(seed))
        for name, field in ({"the state": batch.state} | batch.varied).items():
            limit = RUNAWAY if field is batch.state else math.inf
            is_sound = (np.abs(field[ids].reshape(len(ids), -1)) < limit).all(1)
            if not is_sound.all():
                self._blame.world = int(ids[is_sound.argmin()])
                raise self._blame.error(
                    f"was reset with NaN or a huge value in {name}. Mend the reset."
                )
        if "geom_rgba" in batch.varied:
            batch.colour[ids] = batch.looks.colour(batch.varied["geom_rgba"][ids])
        self._start(ids)
        if self._cameras:
            self._cameras.photograph_cues(ids)

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        broken = self.batch.advance(active, command, self._substeps)
        self._decisions += active
        self._is_sound &= ~broken
        readings, terminal, success = self._judge(active & ~broken)
        duration_s = np.full(self.count, self.spec.decision_s)
        cut_off = self._decisions >= self.spec.max_decisions
        return Outcome(
            utility=self.spec.interval_utility(readings, duration_s),
            duration_s=duration_s,
            terminal=terminal,
            cut_off=cut_off,
            success=success & (terminal | cut_off),
            broken=broken,
        )

    def sense(self) -> Reading:
        parts = [feeling.read() for feeling in self._body.feelings] + self._signals()
        vector = np.concatenate(parts, axis=1, dtype=np.float32)
        return Reading(vector, self._cameras.see() if self._cameras else None)

    def picture(self, world: int, size: int) -> np.ndarray:
        return self._onlooker.photograph(self.batch.geoms(np.array([world])), size)

    def _start(self, ids: np.ndarray) -> None:
        if not self.batch.varied.keys().isdisjoint(mujoco.MjModel._setconst_inputs):
            self.batch.set_const(ids)
        self.batch.start(ids)

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = super()._arrays() | {"seeds": self._seeds, "is_sound": self._is_sound}
        if self._cameras:
            arrays |= {"cue_rgb": self._cameras.cue.rgb, "cue_depth_m": self._cameras.cue.depth_m}
        return arrays

    def _judge(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Utility's readings `[world, channel]`, terminal and success. Only some worlds count."""
        task = self._task
        readings = [
            self._reading(f"utility {name!r}", channel.function, counts)
            for name, channel in task.utility.items()
        ]
        terminal = self._verdict("terminal", task.terminal, counts)
        return np.stack(readings, 1), terminal, self._verdict("success", task.success, counts)

    def _reading(self, what: str, function: Function, counts: np.ndarray) -> np.ndarray:
        values = self._call(what, function, counts, width=1)[:, 0]
        is_outside = counts & (np.abs(values - 0.5) > 0.5 + _ROUNDING)
        remedy = "Squash or clip a reading into [0, 1], and give a cost a negative weight."
        self._refuse(is_outside, what, values, remedy)
        return values

    def _verdict(self, what: str, function: Function | None, counts: np.ndarray) -> np.ndarray:
        if function is None:
            return np.zeros(self.count, bool)
        values = self._call(what, function, counts, width=1)[:, 0]
        self._refuse(counts & (values != 0) & (values != 1), what, values, "Give True or False.")
        return values == 1

    def _signals(self) -> list[np.ndarray]:
        parts = []
        for name, signal in self._task.signals.items():
            width = self._widths.get(name)
            parts.append(self._call(f"signal {name!r}", signal.function, self._is_sound, width))
            self._widths[name] = parts[-1].shape[1]
        return parts

    def _call(
        self, what: str, function: Function, counts: np.ndarray, width: int | None
    ) -> np.ndarray:
        """`[world, width]`, and finite in the worlds that count."""
        self._blame.world = range(self.count)
        with self._blamed(what), np.errstate(all="ignore"):
            try:
                given = function(self._scene)
            except Exception:
                guilty = [world for world in range(self.count) if self._raises(function, world)]
                if 0 < len(guilty) < self.count:
                    self._blame.world = guilty[0]
                raise
        values = np.asarray(given, object if isinstance(given, list | tuple) else None)
        with contextlib.suppress(ValueError, TypeError):
            values = values.astype(float) if values.dtype.kind in "biufO" else values
        has_rows = values.ndim in (1, 2) and len(values) == self.count and values.size > 0
        if values.dtype != float or not has_rows or width not in (None, values[0].size):
            shown = f"shape {values.shape}" if values.ndim else repr(given)
            wanted = {1: "[world]", None: "[world, channel]"}.get(width, f"[world, {width}]")
            raise WorldError(
                f"{self._blame.task}: {what} gave {shown} for {self.count} worlds. It is called "
                f"for all worlds at once, and must give numbers {wanted}. Reduce with axis=-1."
            )
        values = values.reshape(self.count, -1)
        is_wild = counts & ~(np.abs(values) < RUNAWAY**2).all(1)
        self._refuse(is_wild, what, values, "Mend that function, so that it stays finite.")
        return values

    def _raises(self, function: Function, world: int) -> bool:
        """Whether it does so when it is shown that world alone."""
        try:
            function(Scene(self.batch, slice(world, world + 1)))
        except Exception:
            return True
        return False

    def _refuse(self, is_wrong: np.ndarray, what: str, values: np.ndarray, remedy: str) -> None:
        if is_wrong.any():
            self._blame.world = world = int(is_wrong.argmax())
            shown = np.array2string(values[world].squeeze(), precision=5, threshold=8)
            raise self._blame.error(f"got {shown} from {what}. {remedy}")

    @contextlib.contextmanager
    def _blamed(self, deed: str) -> Iterator[None]:
        try:
            with self._blame.during(deed):
                yield
        except WorldError:
            raise
        except MorphError as error:
            raise WorldError(f"{self._blame.task}, in its {deed}: {error}") from error

    def _describe(self) -> TaskSpec:
        task, model = self._task, self.model
        senses = [feeling.sense for feeling in self._body.feelings]
        for name, width in self._widths.items():
            if name in [*_RESERVED, *(each.name for each in senses)]:
                raise MorphError(f"MORPH has a sense named {name!r}. Give the signal another name.")
            channels = spread(name, width, str(task.signals[name].unit))
            senses.append(sense(name, channels, relations=width * (width <= MOST_RELATIONS)))
        size = sum(each.size for each in senses)
        if not 0 < size <= MOST_CHANNELS:
            raise MorphError(
                f"The robot senses {size} channels. Choose its sensors and signals so that there "
                f"are from 1 to {MOST_CHANNELS}."
            )
        decision_s = round(self._substeps * model.opt.timestep, 12)
        kinds = {name: isinstance(each, Rate) for name, each in task.utility.items()}
        return TaskSpec(
            body=mjcf.digest(model, [each.channels for each in senses]),
            senses=tuple(senses),
            action_size=model.nu,
            decision_s=decision_s,
            max_decisions=max(1, round(task.episode_s / decision_s)),
            discount_tau_s=float(task.discount_tau_s),
            utility=tuple(
                UtilityChannel(name, float(each.weight), "rate" if kinds[name] else "event")
                for name, each in task.utility.items()
            ),
            filter_gain=float(task.filter_gain),
            has_eyes=task.eyes is not None,
            has_success=task.success is not None,
            actuators=actuators_of(model),
        )


def _substeps(decision_s: float | None, timestep_s: float) -> int:
    if not timestep_s > 0:
        raise MorphError(f"The model's timestep is {timestep_s:g}. Give it one above zero.")
    steps = (decision_s or USUAL_DECISION_S) / timestep_s
    if steps > MOST_SUBSTEPS:
        raise MorphError(
            f"A decision takes {steps:,.0f} steps of the model. Lengthen its timestep or shorten "
            f"decision_s, so that there are at most {MOST_SUBSTEPS:,}."
        )
    nearest = max(1, round(steps))
    if decision_s and not math.isclose(steps, nearest, rel_tol=1e-3):
        raise MorphError(
            f"decision_s is {decision_s:g}, and the model's timestep is {timestep_s:g}. Give a "
            f"multiple of it, such as {nearest * timestep_s:g}."
        )
    return nearest
