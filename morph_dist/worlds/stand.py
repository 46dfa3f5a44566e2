"""What `lift` and `fetch` share: a standing humanoid takes a ball from a stand and holds it."""

import hashlib
from abc import abstractmethod
from importlib import resources
from xml.etree.ElementTree import canonicalize

import mujoco
import numpy as np

from morph_dist.core.protocols import Cue, Errand, Outcome, Reading, Sight
from morph_dist.core.spec import Split, TaskSpec
from morph_dist.worlds import lift_rules
from morph_dist.worlds.channels import actuators_of
from morph_dist.worlds.humanoid import Humanoid
from morph_dist.worlds.onlooker import photograph
from morph_dist.worlds.simulated import SimulatedWorlds

SUBSTEPS = 5
DECISIONS = 120


def humanoid_xml() -> str:
    return resources.files(__package__).joinpath("humanoid.xml").read_text("utf-8")


class StandWorlds(SimulatedWorlds):
    """A batch of worlds on one thread. The body named `ball` is the one to lift."""

    def __init__(self, xml: str, count: int, split: Split, simulator: str) -> None:
        model = mujoco.MjModel.from_xml_string(xml)
        super().__init__(model, count, simulator)
        self._body = Humanoid(self.batch)
        self._split = split
        self._ball = model.geom("ball").id
        self._ball_qpos = model.jnt_qposadr[model.body("ball").jntadr[0]]
        self._stand_half_height_m = model.geom("stand").size[2]
        self._contacts = {
            name: [model.sensor(f"ball_{side}_{name}").adr[0] for side in "rl"]
            for name in ("hand", "thumb", "index", "ring")
        } | {name: model.sensor(name).adr[0] for name in ("stand_ball", "stand_body")}
        self.batch.bind("actuator_force")
        self._size_m = self.batch.expand("geom_size")
        self._rest_m = np.zeros(count)
        self._held_s = np.zeros(count)
        self.spec = TaskSpec(
            body=hashlib.sha256(canonicalize(xml, strip_text=True).encode()).hexdigest()[:8],
            senses=self._body.senses,
            action_size=model.nu,
            decision_s=SUBSTEPS * model.opt.timestep,
            max_decisions=DECISIONS,
            discount_tau_s=1.0,
            utility=lift_rules.UTILITY,
            filter_gain=0.4,
            rate_limit=0.6,
            has_eyes=True,
            has_success=True,
            actuators=actuators_of(model),
        )

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        self.batch.reset(ids, stage=mujoco.mjtStage.mjSTAGE_NONE)
        for world, seed in zip(ids.tolist(), seeds.tolist(), strict=True):
            self._set_scene(world, seed)
        self._rest_m[ids] = self.batch.qpos[ids, self._ball_qpos + 2]
        self._held_s[ids] = -1.0
        self._decisions[ids] = 0
        self.batch.start(ids)

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        broken = self.batch.advance(active, command, SUBSTEPS)
        truth = self.truth()
        self._decisions += active
        self._held_s[:] = lift_rules.hold_time(self._held_s, truth, self.spec.decision_s)
        at_time_limit = self._decisions >= DECISIONS
        duration_s = np.full(len(active), self.spec.decision_s)
        return Outcome(
            utility=self.spec.interval_utility(truth.readings(), duration_s),
            duration_s=duration_s,
            terminal=truth.terminal,
            cut_off=at_time_limit,
            success=lift_rules.succeeded(self._held_s, truth, at_time_limit),
            broken=broken,
        )

    def sense(self) -> Reading:
        batch, body = self.batch, self._body
        images = batch.look(body.view)
        support = body.support()
        sight = Sight(
            rgb=images.rgb,
            depth_m=images.depth_m,
            own_depth_m=images.own_depth_m,
            tan_half_fov=body.view.tan_half_fov,
            eye_position=batch.cam_xpos - support,
            eye_rotation=batch.cam_xmat.reshape(batch.nsim, -1, 3, 3).copy(),
            hand_position=batch.site_xpos[:, body.hands] - support,
            hand_rotation=batch.site_xmat[:, body.hands].reshape(batch.nsim, -1, 3, 3),
            wanted=self._wanted(),
        )
        return Reading(body.feel(), sight)

    def truth(self) -> lift_rules.Truth:
        """Ground truth, for utility and evaluation."""
        batch = self.batch
        ball = batch.geom_xpos[:, self._ball]
        to_hands = batch.site_xpos[:, self._body.hands] - ball[:, None]
        found = {name: batch.sensordata[:, at] > 0 for name, at in self._contacts.items()}
        to_eyes = batch.cam_xpos.mean(1) - ball
        backward = batch.cam_xmat[:, 0, 2::3]
        height_m, cosine = self._body.posture()
        return lift_rules.Truth(
            pelvis_height_m=height_m,
            pelvis_cosine=cosine,
            pelvis_speed_m_per_s=np.linalg.norm(batch.qvel[:, :3], axis=1),
            gaze_cosine=(to_eyes * backward).sum(1) / np.linalg.norm(to_eyes, axis=1),
            hand_distance_m=np.linalg.norm(to_hands, axis=2).min(1),
            rise_m=ball[:, 2] - self._rest_m,
            in_hand=found["hand"].any(1),
            gripped=(found["thumb"] & (found["index"] | found["ring"])).any(1),
            ball_on_stand=found["stand_ball"],
            body_on_stand=found["stand_body"],
            effort=np.square(batch.actuator_force / self.model.actuator_forcerange[:, 1]).mean(1),
        )

    def picture(self, world: int, size: int) -> np.ndarray:
        eye, target = np.array([1.85, -1.25, 1.35]), np.array([0.3, 0.0, 0.68])
        return photograph(self.batch.geoms(np.array([world])), 0, eye, target, size)

    def _arrays(self) -> dict[str, np.ndarray]:
        return super()._arrays() | {"rest_m": self._rest_m, "held_s": self._held_s}

    def _set_stand(self, world: int, top_m: np.ndarray) -> None:
        self.batch.mocap_pos[world, 0] = top_m - [0, 0, self._stand_half_height_m]

    @abstractmethod
    def _set_scene(self, world: int, seed: int) -> None:
        """Place the stand and all that is on it."""

    @abstractmethod
    def _wanted(self) -> Cue | Errand:
        """How the agent is told which thing to lift."""
