"""The agent's side of its senses: what has come, how old it is, and what stands in for the rest."""

import dataclasses

import numpy as np

from morph_dist.control.networks import Networks
from morph_dist.core.packets import EYES, ROUNDING_S, offsets_s, punctual, streams_of
from morph_dist.core.protocols import Reading
from morph_dist.core.records import SenseStatus
from morph_dist.core.spec import SIGHT_LATENCY_S
from morph_dist.perception.reckoning import NO_FRAME

OLDEST_S = 5.0


class Receiver:
    """Its arrays are `[world, sense]`, and times count from an episode's start on its own clock.

    A reading that is not sound never reaches perception or the networks. The last sound one stands
    in for it, and before any has come, the mean of training.
    """

    def __init__(self, networks: Networks, worlds: int) -> None:
        spec = networks.spec
        self._networks = networks
        self.streams = streams_of(spec)
        self._senses = np.array([*self.streams.values()])
        self._sizes = [sense.size for sense in spec.senses]
        self.latency_s = np.array([spec.senses[at].latency_s for at in self._senses])
        self._reception = next((at for at, s in enumerate(spec.senses) if s.is_reception), None)
        shape = worlds, len(spec.senses)
        self.decisions = np.zeros(worlds, np.int64)
        self.status = np.zeros(shape, np.uint8)
        self.captured_s, self.received_s = np.zeros((2, *shape))
        """Of the newest sound reading."""
        self._heard, self._offsets_s = np.zeros((2, *shape))
        self.packets = self.punctual(np.ones(worlds, bool), self.latency_s)
        """Those of this moment, `[world, stream]`."""

    @property
    def now_s(self) -> np.ndarray:
        return self.decisions * self._networks.spec.decision_s

    @property
    def blind_s(self) -> np.ndarray:
        """The age of the newest sound frame, `[world]`."""
        return self.now_s - self.captured_s[:, self.streams[EYES]]

    @property
    def outage_s(self) -> np.ndarray:
        """For how long the eyes have been failing. The pause between two frames is no failure."""
        is_out = np.isin(self.status[:, -1], (SenseStatus.FAILED, SenseStatus.CORRUPTED))
        return is_out * (self.now_s - self.received_s[:, -1] - ROUNDING_S)

    @property
    def has_seen(self) -> np.ndarray:
        return self._heard[:, self.streams[EYES]] > 0

    @property
    def late(self) -> np.ndarray:
        """As `Lag` has it."""
        age = np.rint((self.blind_s - SIGHT_LATENCY_S) / self._networks.spec.decision_s).clip(0)
        return np.where(self.status[:, -1] == SenseStatus.PRESENT, age, NO_FRAME).astype(np.int64)

    def punctual(self, fresh: np.ndarray, age_s: np.ndarray) -> np.ndarray:
        """Packets for the next moment, whose readings are that old."""
        now_s = np.where(fresh, 0, self.decisions + 1) * self._networks.spec.decision_s
        return punctual(now_s, age_s)

    def admit(self, reading: Reading, fresh: np.ndarray) -> Reading:
        """Take note of a moment's packets. Gives what perception may look at."""
        packets = reading.packets
        self.packets = self.punctual(fresh, self.latency_s) if packets is None else packets
        self.decisions[:] = np.where(fresh, 0, self.decisions + 1)
        if fresh.any():
            for array in (self.captured_s, self.received_s, self._heard, self._offsets_s):
                array[fresh] = 0
        self._note(self.packets)
        sight = reading.sight
        if packets is None or sight is None:
            return reading
        is_dark = (packets["status"][:, -1] != SenseStatus.PRESENT)[:, None, None, None]
        if not is_dark.any():
            return reading
        images = {name: np.asarray(getattr(sight, name)) for name in ("rgb", "own_depth_m")}
        images["depth_m"] = np.where(is_dark, np.float32(np.inf), np.asarray(sight.depth_m))
        return dataclasses.replace(reading, sight=dataclasses.replace(sight, **images))  # type: ignore[arg-type]

    def complete(self, perceived: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The observation, from what perception made of a moment and from the `last` one."""
        networks, observation = self._networks, perceived
        if self._reception is not None:
            at = sum(self._sizes[: self._reception])
            observation = np.hstack([perceived[:, :at], self._report(), perceived[:, at:]])
        is_missing = self.status != SenseStatus.PRESENT
        if not is_missing.any():
            return observation
        if networks.settings.fill == "zero":
            return np.where(np.repeat(is_missing, self._sizes, 1), np.float32(0), observation)
        if networks.spec.has_eyes:  # The tracker remembers, and says for how long it has.
            is_missing[:, -1] = False
        is_heard = np.repeat(self._heard > 0, self._sizes, 1)
        standing_in = np.where(is_heard, last, networks.normaliser.mean.numpy(force=True))
        return np.where(np.repeat(is_missing, self._sizes, 1), standing_in, observation)

    def arrays(self) -> dict[str, np.ndarray]:
        """All that it remembers, in place."""
        times = {"captured_s": self.captured_s, "received_s": self.received_s}
        clocks = {"heard": self._heard, "offsets_s": self._offsets_s}
        return times | clocks | {"decisions": self.decisions, "status": self.status}

    def _note(self, packets: np.ndarray) -> None:
        """A stamp is put on the agent's clock by the mean of the episode's exchanges."""
        senses, status = self._senses, packets["status"]
        is_sound = status == SenseStatus.PRESENT
        self._heard[:, senses] += is_sound
        self._offsets_s[:, senses] += np.where(is_sound, offsets_s(packets), 0)
        heard = self._heard[:, senses]
        captured_s = packets["stamp_s"] - self._offsets_s[:, senses] / np.maximum(heard, 1)
        for times, new in (
            (self.captured_s, np.minimum(captured_s, packets["received_s"])),
            (self.received_s, packets["received_s"]),
        ):
            times[:, senses] = np.where(is_sound, new, times[:, senses])
        is_unknown = (heard == 0) & (status == SenseStatus.ABSENT)
        self.status[:, senses] = np.where(is_unknown, SenseStatus.UNKNOWN, status)
        if self._reception is not None:
            self.status[:, self._reception] = SenseStatus.PRESENT
            self.captured_s[:, self._reception] = self.received_s[:, self._reception] = self.now_s

    def _report(self) -> np.ndarray:
        assert self._reception is not None
        names = self._networks.spec.senses[self._reception].channels
        senses = [self.streams[n.removesuffix(".age")] for n in names if n.endswith(".age")]
        age_s = (self.now_s[:, None] - self.captured_s[:, senses]).clip(0, OLDEST_S)
        hot = self.status[:, senses, None] == np.arange(len(SenseStatus))
        return np.dstack([hot, age_s]).reshape(len(age_s), -1).astype(np.float32)
