"""The way from one sense to the agent, in each of a batch of worlds."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from morph_dist.core.flaws import SenseFlaws
from morph_dist.core.packets import PACKET, ROUNDING_S
from morph_dist.core.protocols import State
from morph_dist.core.records import SenseStatus

MOST_JITTER = 3.0
"""In deviations."""
HOP_S = 0.0005
"""The least time that a message which compares clocks takes, each way."""


def draws(seeds: np.ndarray, stream: int, moments: np.ndarray, count: int) -> np.ndarray:
    """Uniform `[count, world]`, by SplitMix64, so that a seed alone fixes an episode's luck."""
    mixed = np.zeros((count, len(seeds)), np.uint64)
    for word in (seeds, np.array(stream), moments, np.arange(count)[:, None]):
        mixed += word.astype(np.uint64)
        mixed += np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            mixed = (mixed ^ mixed >> np.uint64(shift)) * np.uint64(factor)
    return ((mixed >> np.uint64(12)) + 0.5) / 2**52


class Link:
    """The sense is sampled at the first decision at which a reading is due. Packets keep order."""

    def __init__(
        self, flaws: SenseFlaws, stream: int, worlds: int, decision_s: float, latency_s: float
    ) -> None:
        self._flaws = flaws
        self._stream = stream
        self._decision_s = decision_s
        self._latency_s = latency_s
        longest_s = (flaws.delay_ms + MOST_JITTER * flaws.jitter_ms) / 1000
        self._depth = math.ceil(longest_s / decision_s) + 1
        self._packets = np.zeros((worlds, self._depth), PACKET)
        """Those on their way, in a ring by the decision at which they left."""
        self._payloads: dict[str, np.ndarray] = {}
        self._newest: dict[str, np.ndarray] = {}
        self._is_out = np.zeros(worlds, bool)

    def send(
        self,
        payload: dict[str, np.ndarray],
        seeds: np.ndarray,
        decisions: np.ndarray,
        is_unread: np.ndarray,
    ) -> None:
        """Take this moment's reading in the worlds that have not had it taken."""
        ids = np.flatnonzero(is_unread)
        fresh, slots = ids[decisions[ids] == 0], decisions[ids] % self._depth
        self._packets[fresh] = np.zeros((), PACKET)
        self._packets[ids, slots] = self._stamp(ids, seeds[ids], decisions[ids])
        for name, values in payload.items():
            if name not in self._payloads:
                self._payloads[name] = np.repeat(values[:, None], self._depth, 1)
                self._newest[name] = values.copy()
            self._payloads[name][ids, slots] = values[ids]
            self._newest[name][fresh] = values[fresh]

    def receive(
        self, decisions: np.ndarray, spoilt: Sequence[str]
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The best packet that came in the last decision, and the newest sound payload.

        Where the packet is not sound, the parts that are `spoilt` are made useless.
        """
        worlds, status = np.arange(len(decisions)), self._packets["status"]
        since_s = (decisions * self._decision_s)[:, None] - self._packets["received_s"] + ROUNDING_S
        has_come = (since_s >= 0) & (since_s < self._decision_s)
        has_come &= (status != SenseStatus.UNKNOWN) & (status != SenseStatus.ABSENT)
        youth = self._depth - (decisions[:, None] - np.arange(self._depth)) % self._depth
        slots = (has_come * (youth + self._depth * (status == SenseStatus.PRESENT))).argmax(1)
        packets = self._packets[worlds, slots]
        packets["status"][~has_come.any(1)] = SenseStatus.ABSENT
        is_sound = packets["status"] == SenseStatus.PRESENT
        for name in PACKET.names[1:]:  # type: ignore[index]
            packets[name][~is_sound] = 0
        for name, newest in self._newest.items():
            newest[is_sound] = self._payloads[name][worlds[is_sound], slots[is_sound]]
        come = {name: newest.copy() for name, newest in self._newest.items()}
        for name in spoilt:
            come[name][~is_sound] = 0
            for world in np.flatnonzero(packets["status"] == SenseStatus.CORRUPTED).tolist():
                noise = np.random.default_rng(decisions[world])
                come[name][world] = noise.integers(256, size=come[name].shape[1:])
        return packets, come

    def state(self) -> State:
        parts = {"payloads": self._payloads, "newest": self._newest}
        copies = {key: {n: a.copy() for n, a in part.items()} for key, part in parts.items()}
        return copies | {"packets": self._packets.copy(), "is_out": self._is_out.copy()}

    def restore(self, state: State) -> None:
        self._packets[:], self._is_out[:] = state["packets"], state["is_out"]
        self._payloads = {name: array.copy() for name, array in state["payloads"].items()}
        self._newest = {name: array.copy() for name, array in state["newest"].items()}

    def _stamp(self, ids: np.ndarray, seeds: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        flaws, now_s = self._flaws, decisions * self._decision_s
        turn, damage, *others = draws(seeds, self._stream, decisions, 6)
        jitters_s = flaws.jitter_ms / 1000 * ndtri(others).clip(-MOST_JITTER, MOST_JITTER)
        self._is_out[ids] = self._outages(self._is_out[ids], decisions == 0, turn)
        since_ms = 1000 * (now_s + ROUNDING_S) - flaws.fails_at_ms
        is_out = self._is_out[ids] | ((since_ms >= 0) & (since_ms < flaws.fails_for_ms))
        periods = np.floor((now_s + ROUNDING_S - [[0], [self._decision_s]]) * flaws.rate_hz)
        packets = np.empty(len(ids), PACKET)
        packets["status"] = np.select(
            [periods[0] == periods[1], is_out, damage < flaws.corruption],
            [SenseStatus.ABSENT, SenseStatus.FAILED, SenseStatus.CORRUPTED],
            SenseStatus.PRESENT,
        )
        offset_s = flaws.offset_ms / 1000
        packets["stamp_s"] = (now_s - self._latency_s).clip(min=0) + offset_s + jitters_s[0]
        arrival_s = now_s + (flaws.delay_ms / 1000 + jitters_s[1]).clip(min=0)
        packets["received_s"] = np.maximum(arrival_s, self._packets["received_s"][ids].max(1))
        out_s, back_s = HOP_S + np.abs(jitters_s[2:])
        packets["pong_s"] = now_s
        packets["echo_s"] = now_s - back_s + offset_s
        packets["ping_s"] = now_s - back_s - out_s
        return packets

    def _outages(self, was_out: np.ndarray, is_first: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """A chain of two states that is out for the share `loss` from its first step on."""
        loss = self._flaws.loss
        if loss in (0, 1):
            return np.full(len(turn), bool(loss))
        ending = min(1, 1000 * self._decision_s / self._flaws.burst_ms, (1 - loss) / loss)
        later = np.where(was_out, 1 - ending, ending * loss / (1 - loss))
        return turn < np.where(is_first, loss, later)
