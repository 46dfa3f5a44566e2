"""Relations that the world model predicts, and the temporal views of their errors."""

import math

import numpy as np
import torch

from morph_dist.control.networks import Networks
from morph_dist.control.planning.imagination import Situation
from morph_dist.core.spec import TaskSpec

HANDS = ("right", "left")
LAYOUTS = {
    "hand_object": {"target": slice(12, 18), "kinematics": slice(0)},
    "body_support": {"kinematics": slice(0, 3), "inertial": slice(0, 2)},
    "servos": {"joints": slice(None), "joint_speeds": slice(None)},
    "load": {"touch": slice(None)},
}
"""The senses' channels that make each relation: the way from each hand to the target; the pelvis's
place over the feet, and its tilt; the joints' angles and speeds; the forces felt. Without
kinematics there are no hands."""
STEERED = ("hand_object", "body_support")
CHANGE_S = 0.1
DISCREPANCY_S = 1.0
INNOVATION_S = 3.0
MOST_INNOVATION = 3.0
"""Counted towards the persistent view, so that one jolt does not pass for a lasting change."""


class Layout:
    """The factors that a task's senses allow. Their channels lie end to end."""

    def __init__(self, spec: TaskSpec) -> None:
        ends = np.cumsum([sense.size for sense in spec.senses])
        senses = {
            sense.name: np.arange(end - sense.size, end)
            for sense, end in zip(spec.senses, ends, strict=True)
        }
        channels: list[int] = []
        self.factors: dict[str, slice] = {}
        for name, parts in LAYOUTS.items():
            if parts.keys() <= senses.keys():
                first = len(channels)
                channels += [each for sense, part in parts.items() for each in senses[sense][part]]
                self.factors[name] = slice(first, len(channels))
        self.channels = np.array(channels, np.int64)
        """Their places in the observation."""
        self.steered = self.spread(dict.fromkeys(STEERED, 1)) > 0
        """Which of them can be given targets. The others are only watched."""

    def spread(self, by_factor: dict[str, float]) -> np.ndarray:
        """A value for each channel, which is zero in the factors that are not named."""
        values = np.zeros(len(self.channels))
        for name, part in self.factors.items():
            values[part] = by_factor.get(name, 0)
        return values


class Factors:
    """Every view is `[world, channel]`, in the layout's order and in normalised units."""

    def __init__(self, networks: Networks, worlds: int) -> None:
        self.layout = Layout(networks.spec)
        self._networks = networks
        self._is_touch = networks.spec.touch_mask[self.layout.channels]
        self._decision_s = networks.spec.decision_s
        self._views = np.zeros((11, worlds, len(self.layout.channels)), np.float32)
        self.relation, self.change = self._views[:2]
        self.innovation, self.persistent_innovation = self._views[2:4]
        """What the model missed, in the deviations that it predicted."""
        self.discrepancy, self.persistent_discrepancy, self.progress = self._views[4:7]
        """Desired less current, its leaky integral and its rate. Zero where nothing is desired."""
        self.desired, self._is_desired = self._views[7:9]
        self._expected, self._precision = self._views[9:]

    @torch.inference_mode()
    def expect(self, situation: Situation, command: np.ndarray) -> None:
        """Predict the next relations, from the command that was really sent."""
        networks, filter_state = self._networks, torch.from_numpy(situation.filter_state)
        window = networks.normaliser(torch.from_numpy(situation.window))
        drive = networks.dispatcher.drive(torch.from_numpy(command), filter_state)
        prediction = networks.model(networks.features(window, filter_state), drive)
        self._expected[:] = prediction.mean.numpy()[:, self.layout.channels]
        self._precision[:] = np.exp(-prediction.log_std.numpy()[:, self.layout.channels])

    def observe(self, observation: np.ndarray, fresh: np.ndarray) -> None:
        normalised = self._networks.normaliser(torch.from_numpy(observation)).numpy()
        relation = normalised[:, self.layout.channels]
        self._views[:, fresh] = 0
        self.relation[fresh] = relation[fresh]
        discrepancy = (self.desired - relation) * self._is_desired
        is_measured = ~self._is_touch | (relation > 0)
        self.innovation[:] = (relation - self._expected) * self._precision * is_measured
        self._follow(self.change, (relation - self.relation) / self._decision_s, CHANGE_S)
        self._follow(self.progress, (discrepancy - self.discrepancy) / self._decision_s, CHANGE_S)
        bounded = self.innovation.clip(-MOST_INNOVATION, MOST_INNOVATION)
        self._follow(self.persistent_innovation, bounded, INNOVATION_S)
        self._follow(self.persistent_discrepancy, discrepancy, DISCREPANCY_S)
        self.relation[:] = relation
        self.discrepancy[:] = discrepancy

    def desire(self, worlds: np.ndarray, desired: np.ndarray) -> None:
        """Set these worlds' targets. NaN leaves a channel free."""
        is_desired = np.isfinite(desired)
        self._is_desired[worlds] = is_desired
        self.desired[worlds] = np.where(is_desired, desired, 0)
        self.discrepancy[worlds] = np.where(is_desired, desired - self.relation[worlds], 0)
        self.persistent_discrepancy[worlds] *= is_desired
        self.progress[worlds] *= is_desired

    def targets(self) -> np.ndarray:
        """What is desired, and NaN elsewhere."""
        return np.where(self._is_desired, self.desired, np.nan)

    def _follow(self, view: np.ndarray, signal: np.ndarray, tau_s: float) -> None:
        view += -math.expm1(-self._decision_s / tau_s) * (signal - view)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that it remembers, in place."""
        return {"views": self._views}
