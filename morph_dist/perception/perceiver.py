"""Sight in, the features of the cued object out."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
import torch

from morph_dist.core.flaws import Flaws, Given
from morph_dist.core.packets import FEATURES_OF, streams_of
from morph_dist.core.protocols import Cue, Reading, Sight
from morph_dist.core.records import SenseStatus
from morph_dist.core.spec import RECEPTION, SIGHT_LATENCY_S, Sense, TaskSpec
from morph_dist.perception.grouping import CUED, EVERYTHING, EXTENT, GREEN, RED, points_of
from morph_dist.perception.pictures import PictureEncoder, feature_count
from morph_dist.perception.reckoning import Lag, Reckoner
from morph_dist.perception.tracking import (
    DOUBT_M_PER_S,
    HIDDEN_S,
    MAX_TRACKS,
    NUMBER,
    TRACK_COLUMNS,
    UNCERTAIN,
    track_on_host,
)

_TARGET_UNITS = (
    {f"in_hand_{hand}_{axis}": "m" for hand in (0, 1) for axis in "xyz"}
    | {f"fine_in_hand_{hand}_{axis}": "tanh(15 * m)" for hand in (0, 1) for axis in "xyz"}
    | {f"from_hand_{hand}_{axis}": "m" for hand in (0, 1) for axis in "xyz"}
    | {f"{frame}_{axis}": "m" for frame in ("in_eye", "place") for axis in "xyz"}
    | {"extent": "m", "uncertain": "0 to 1", "seen": "0 or 1"}
    | {"hidden": "tanh(s)", "known": "0 or 1"}
)
TARGET_SENSE = Sense(
    "target",
    len(_TARGET_UNITS),
    relations=6,
    latency_s=SIGHT_LATENCY_S,
    channels=tuple(_TARGET_UNITS),
    units=tuple(_TARGET_UNITS.values()),
)
NO_TARGET = -1
LOYALTY = 0.02
"""How much better another track must match the cue to take the target slot."""
FINE_PER_M = 15.0
SURFACE_M = 0.04
"""A track is on the surface that shows, and so up to this far from the centre."""

Recall = Callable[[Sight, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""From a sight, its tracks, its cues and the fresh worlds, to how unlike the wanted thing each
track is, `[world, slot]`."""


def with_perception(spec: TaskSpec, flaws: Given = ()) -> TaskSpec:
    """The task as the agent has it.

    Its senses are followed by the images' features, the reception of those that are flawed, and
    the target.
    """
    images = spec.interface.images if spec.interface else ()
    seen = tuple(Sense(FEATURES_OF + field.name, feature_count(field)) for field in images)
    own, target = spec.senses + seen, (TARGET_SENSE,) * spec.has_eyes
    streams = [*streams_of(dataclasses.replace(spec, senses=own + target))]
    units = {
        f"{streams[at]}.{name.lower()}": "s" if name == "age" else "0 or 1"
        for at in Flaws.of(flaws).by_place(streams)
        for name in (*SenseStatus.__members__, "age")
    }
    reception = Sense(RECEPTION, len(units), channels=tuple(units), units=tuple(units.values()))
    return dataclasses.replace(spec, senses=own + (reception,) * bool(units) + target)


def picture_encoders(spec: TaskSpec) -> list[PictureEncoder]:
    return [PictureEncoder(field) for field in spec.interface.images] if spec.interface else []


class Perceiver:
    """Keeps the tracks of a batch of worlds, and which of them the cue or memory picks."""

    def __init__(
        self,
        worlds: int,
        decision_s: float,
        recall: Recall | None = None,
        encoders: Sequence[PictureEncoder] = (),
        touch_sensors: int = 0,
    ) -> None:
        """Without `recall`, all the things that an errand might mean are as good as each other."""
        self._recall = recall
        self._encoders = encoders
        self._decision_s = decision_s
        self.tracks = np.zeros((worlds, MAX_TRACKS, TRACK_COLUMNS))
        self.targets = np.full(worlds, NO_TARGET)
        self.owners: np.ndarray = np.zeros(0, np.int8)
        """For the last frame, the slot that each pixel belongs to, `[world, eye, row, column]`."""
        self.reckoner = Reckoner(worlds, touch_sensors)
        self._births = np.zeros(worlds, np.int64)
        self._cue = np.zeros((worlds, 3))
        self._on_device: Callable[..., np.ndarray] | None = None

    def observe(self, reading: Reading, fresh: np.ndarray, lag: Lag | None = None) -> np.ndarray:
        """Every sense of `with_perception` but reception, `[world, channel]`."""
        parts = [reading.vector]
        for encode, pictures in zip(self._encoders, reading.pictures, strict=True):
            parts.append(encode(torch.tensor(pictures)).numpy())
        if reading.sight is not None:
            parts.append(self.see(reading.sight, fresh, lag))
        return np.hstack(parts) if len(parts) > 1 else reading.vector

    def see(self, sight: Sight, fresh: np.ndarray, lag: Lag | None = None) -> np.ndarray:
        """Take one frame, in which the `fresh` worlds start episodes. Gives `[world, feature]`."""
        if fresh.any():
            self.tracks[fresh] = 0
            self.targets[fresh] = NO_TARGET
            self._births[fresh] = 0
        # On an errand the cue comes from the scene, whose first frame may be late.
        uncued = fresh if isinstance(sight.wanted, Cue) else self._births == 0
        for world in np.flatnonzero(uncued).tolist():
            self._cue[world] = _cue(sight, world)
        track = self._tracker(sight)
        memory = self.tracks, self._births, self.targets
        self.owners = track(sight, self._cue, self._decision_s, *memory)
        self._pick_targets(self._mismatch(sight, fresh))
        target = self.tracks[np.arange(len(fresh)), self.targets]
        if lag:
            self.reckoner.update(sight, fresh, lag, target[:, :3], target[:, HIDDEN_S])
            target[:, :3], target[:, HIDDEN_S] = self.reckoner.place_m, self.reckoner.hidden_s
        return self._features(sight, target)

    def doubt_m(self, blind_s: np.ndarray) -> np.ndarray:
        """How far the target may be from its track, if the newest frame is that old."""
        track = self.tracks[np.arange(len(self.targets)), self.targets]
        doubt_m = SURFACE_M + DOUBT_M_PER_S * np.maximum(track[:, HIDDEN_S], blind_s)
        return np.where(self.targets == NO_TARGET, np.inf, doubt_m)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that it remembers, in place."""
        arrays = {"tracks": self.tracks, "targets": self.targets}
        return arrays | {"births": self._births, "cue": self._cue} | self.reckoner.arrays()

    def _tracker(self, sight: Sight) -> Callable[..., np.ndarray]:
        """Pictures are tracked where they were drawn."""
        if isinstance(sight.depth_m, np.ndarray):
            return track_on_host
        from morph_dist.perception.device_tracking import DeviceTracker

        self._on_device = self._on_device or DeviceTracker(sight.depth_m.shape).track
        return self._on_device

    def _mismatch(self, sight: Sight, fresh: np.ndarray) -> np.ndarray:
        if isinstance(sight.wanted, Cue):
            return np.linalg.norm(self.tracks[..., [RED, GREEN]] - self._cue[:, None, :2], axis=2)
        if self._recall:
            return self._recall(sight, self.tracks, self._cue, fresh)
        return np.zeros(self.tracks.shape[:2])

    def _pick_targets(self, mismatch: np.ndarray) -> None:
        mismatch[(self.tracks[..., NUMBER] == 0) | (self.tracks[..., CUED] == 0)] = np.inf
        mismatch -= LOYALTY * (np.arange(MAX_TRACKS) == self.targets[:, None])
        self.targets[:] = np.where(mismatch.min(1) < np.inf, mismatch.argmin(1), NO_TARGET)

    def _features(self, sight: Sight, track: np.ndarray) -> np.ndarray:
        """Where the target was last seen, from the hands, an eye and the feet, and how surely."""
        worlds = len(self.targets)
        known = self.targets[:, None] != NO_TARGET
        place = track[:, None, :3]
        from_hands = place - sight.hand_position
        in_hands = (from_hands[:, :, None] @ sight.hand_rotation).reshape(worlds, 6)
        eye_position, eye_rotation = sight.gaze or (sight.eye_position, sight.eye_rotation)
        in_eye = (place - eye_position[:, :1]) @ eye_rotation[:, 0]
        features = [
            in_hands,
            np.tanh(FINE_PER_M * in_hands),
            from_hands.reshape(worlds, 6),
            in_eye[:, 0],
            place[:, 0],
            track[:, [EXTENT, UNCERTAIN]],
            track[:, [HIDDEN_S]] == 0,
            np.tanh(track[:, [HIDDEN_S]]),
            known,
        ]
        return np.where(known, np.concatenate(features, axis=1, dtype=np.float32), 0)


def _cue(sight: Sight, world: int) -> np.ndarray:
    """What has the cue image's colour, or on an errand what stands out from the commonest one."""
    if isinstance(sight.wanted, Cue):
        rgb, depth_m = (part[world] for part in sight.wanted)
        total = rgb[np.isfinite(depth_m)].sum(0)
        # No colour is like a blank image.
        return np.append(total[:2] / total.sum() if total.any() else (-1.0, -1.0), 0)
    points = points_of(sight, world, sight.floor_m, EVERYTHING)[0]
    return np.append(np.median(points[:, [RED, GREEN]], 0), 1) if len(points) else EVERYTHING
