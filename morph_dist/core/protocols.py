"""The seams: what worlds give the agent, and what a store gives actors and learner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    from morph_dist.core.packets import Event
    from morph_dist.core.records import Chunk
    from morph_dist.core.spec import TaskSpec

REPLY_S = 8.0
"""How long a store in another process has to answer."""

State = dict[str, Any]
"""A tree of dicts, lists, arrays and JSON values: all that is needed to carry on."""


class Cue(NamedTuple):
    """A picture of the thing to lift, `[world, row, column]`. It may show nothing."""

    rgb: np.ndarray
    depth_m: np.ndarray


class CloseUps(NamedTuple):
    """Pictures from one eye's fovea. The arrays are as in `Sight`, with `[picture]` for world."""

    rgb: np.ndarray
    depth_m: np.ndarray
    own_depth_m: np.ndarray
    eye_position: np.ndarray
    eye_rotation: np.ndarray
    tan_half_fov: float


class Errand(NamedTuple):
    """The thing to lift is asked for by a name, which says nothing of its looks or place."""

    names: np.ndarray
    """`[world]`."""
    show: Callable[[int], CloseUps]
    """What came before that world's scene: the named thing alone, from one side after another."""
    glance: Callable[[np.ndarray, np.ndarray], CloseUps]
    """Turn the fovea of each of these worlds to that place in its support frame."""
    order: Callable[[int, int | None], None]
    """Have the thing of this name asked for in that world's later scenes. None: any."""


@dataclass(frozen=True)
class Sight:
    """What the eyes deliver, and what the body knows about where they are.

    Poses are in the support frame: its origin lies on the floor between the feet and its axes come
    from the inertial sense. An eye looks along its -z axis, with y up.
    """

    rgb: np.ndarray
    """uint8 `[world, eye, row, column, 3]`."""
    depth_m: np.ndarray
    """Along the optical axis, `[world, eye, row, column]`. Infinite where nothing is hit."""
    own_depth_m: np.ndarray
    """The depth at which the joint angles say that the body itself should appear."""
    tan_half_fov: float
    eye_position: np.ndarray
    """`[world, eye, 3]`."""
    eye_rotation: np.ndarray
    """`[world, eye, 3, 3]`."""
    hand_position: np.ndarray
    hand_rotation: np.ndarray
    wanted: Cue | Errand
    floor_m: float = 0.04
    """How high the floor may seem, given how well the support frame is known."""
    gaze: tuple[np.ndarray, ...] | None = None
    """The eyes' position and rotation now, where the frames were taken earlier."""


@dataclass(frozen=True)
class Reading:
    """All that the agent may know at one moment."""

    vector: np.ndarray
    """The senses other than sight, `[world, channel]`."""
    sight: Sight | None = None
    pictures: tuple[np.ndarray, ...] = ()
    """The images of a task's interface, each `[world, *shape]`."""
    packets: np.ndarray | None = None
    """`[world, stream]`, as in `core/packets.py`. None: every sense has just delivered."""


@dataclass(frozen=True)
class Outcome:
    """What one decision led to in each world. The agent never acts on it."""

    utility: np.ndarray
    """`[world, channel]`."""
    duration_s: np.ndarray
    terminal: np.ndarray
    cut_off: np.ndarray
    success: np.ndarray
    broken: np.ndarray
    """The simulation has left the finite numbers, so the other fields mean nothing."""
    realised: np.ndarray | None = None
    """What the actuators got, where it is not the command."""
    events: tuple["Event", ...] = ()


class Worlds(Protocol):
    """A batch of worlds of one task. Nothing resets unless it is told to."""

    spec: "TaskSpec"
    count: int

    def reset(self, ids: np.ndarray, seeds: np.ndarray) -> None:
        """Start episodes. A seed alone determines its episode."""

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        """Apply commands in [-1, 1] where `active`. Ignore the outcome of the other worlds."""

    def sense(self) -> Reading:
        """Read the senses. The arrays are valid until the next call on these worlds."""

    def picture(self, world: int, size: int) -> np.ndarray:
        """An onlooker's view, uint8 `[size, size, 3]`."""

    def wreckage(self, world: int) -> dict[str, np.ndarray]:
        """What a world that has just broken can show of its state."""

    def state(self) -> State | None:
        """What `restore` needs, or None where open episodes cannot be saved."""

    def restore(self, state: State) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Quota:
    """What a store's own rate limiter allows, in sequences for the critics."""

    owed: float
    """How many may be sampled now."""
    most: float
    """The store takes no chunk that would bring `owed` above this."""


@dataclass(frozen=True)
class Level:
    steps: int
    """How many stored steps a sequence can start from."""
    quota: Quota | None = None


class Store(Protocol):
    """Replay, as actors and learner see it. Any call may raise `ReplayDown`."""

    def insert(self, chunk: "Chunk") -> None: ...

    def level(self) -> Level: ...

    def sample(self, count: int, prioritised: bool) -> np.ndarray:
        """Rows `[sequence, time]`, each sequence within one episode."""


class Keeper(Protocol):
    """Replay, as checkpoints see it. The contents travel in blocks, so no second copy is held."""

    def state(self) -> State:
        """Its `blocks` are names. A block is saved once, so its name must never be reused."""

    def block(self, name: str) -> State: ...

    def restore_block(self, name: str, block: State) -> None:
        """Called for each block that can still be read, in order."""

    def restore(self, state: State, lost: list[str]) -> None:
        """Called last, with the names of the blocks that could not be read."""
