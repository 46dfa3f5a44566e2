"""What comes with a sense's reading: its status and its times. And events that nobody asked for."""

from typing import NamedTuple

import numpy as np

from morph_dist.core.records import SenseStatus
from morph_dist.core.spec import TaskSpec

PACKET = np.dtype(
    [
        ("status", "u1"),
        ("stamp_s", "f8"),
        ("received_s", "f8"),
        ("ping_s", "f8"),
        ("echo_s", "f8"),
        ("pong_s", "f8"),
    ]
)
"""Times count from the episode's start, and mean something only where the status is PRESENT.

The stamp is the capture's, on the sense's own clock. The last three are one exchange that compares
the clocks: the agent asks at `ping_s`, the sense answers that it is `echo_s`, and that arrives at
`pong_s`.
"""
ROUNDING_S = 1e-6
EYES = "eyes"
FEATURES_OF = "features of "


class Event(NamedTuple):
    """Something that was done to a world from outside."""

    world: int
    kind: str
    magnitude: float
    unit: str
    at_s: float
    duration_s: float


def streams_of(spec: TaskSpec) -> dict[str, int]:
    """What arrives in packets of its own, and its place among the senses as the agent has them."""
    names = [sense.name.removeprefix(FEATURES_OF) for sense in spec.senses]
    if spec.has_eyes:
        names[-1] = EYES
    return {name: at for at, name in enumerate(names) if not spec.senses[at].is_reception}


def punctual(now_s: np.ndarray, age_s: np.ndarray) -> np.ndarray:
    """Packets `[world, stream]` that have just come, from senses on the agent's own clock."""
    packets = np.empty(np.broadcast_shapes((len(now_s), 1), age_s.shape), PACKET)
    packets["status"] = SenseStatus.PRESENT
    packets["stamp_s"] = (now_s[:, None] - age_s).clip(min=0)
    for name in ("received_s", "ping_s", "echo_s", "pong_s"):
        packets[name] = now_s[:, None]
    return packets


def offsets_s(packets: np.ndarray) -> np.ndarray:
    """How far each exchange says that the sense's clock is ahead, within half its round trip."""
    return packets["echo_s"] - (packets["ping_s"] + packets["pong_s"]) / 2
