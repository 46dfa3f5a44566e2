"""The one path from a request to the command that the body gets, and who may use it."""

import math
import queue
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from morph_dist.core.records import Controller

LOG_LENGTH = 10_000


@dataclass(frozen=True)
class Dispatcher:
    """Filters, rate-limits and bounds. Its state is the last command.

    Actors send what it returns, and the learner differentiates through the same call.
    """

    gain: float
    rate_limit: float

    @property
    def noise_gain(self) -> float:
        """The deviation of the command, for requests that are white noise of deviation 1."""
        return math.sqrt(self.gain / (2 - self.gain))

    def command(self, request: Tensor, filter_state: Tensor) -> Tensor:
        change = self.change(request, filter_state)
        return (filter_state + change.clamp(-self.rate_limit, self.rate_limit)).clamp(-1, 1)

    def change(self, request: Tensor, filter_state: Tensor) -> Tensor:
        """Before the rate limit."""
        return self.gain * (request.clamp(-1, 1) - filter_state)

    def drive(self, command: Tensor, filter_state: Tensor) -> Tensor:
        """The command on the scale of a request, so that a slow filter does not hide its effect."""
        return filter_state + (command - filter_state) / self.gain


class Guard(StrEnum):
    LATE = "late"
    """A proposal for this decision came after its deadline."""
    STALE = "stale"
    """A proposal came for an earlier decision or epoch."""
    MISSED = "missed"
    """The planner held the body and had nothing ready, so the policy took it back."""
    NOT_FINITE = "not_finite"
    BOUND = "bound"
    RATE = "rate"


class Intervention(NamedTuple):
    tick: int
    world: int
    epoch: int
    guard: Guard


class Mandate(NamedTuple):
    """The right to propose one decision's requests."""

    tick: int
    worlds: np.ndarray
    epochs: np.ndarray
    deadline_s: float


class Proposal(NamedTuple):
    mandate: Mandate
    request: np.ndarray
    """A row for each of the mandate's worlds."""
    is_qualified: np.ndarray
    """Where it is not, the planner hands the body back."""


class Authority:
    """Gives each body to exactly one controller for each decision.

    A world's epoch rises whenever its body changes hands or an episode starts, which voids every
    earlier mandate. Only `submit` may be called from another thread.
    """

    def __init__(
        self, dispatcher: Dispatcher, worlds: int, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.clock = clock
        self.owner = np.full(worlds, Controller.POLICY, np.uint8)
        self.epoch = np.zeros(worlds, np.int64)
        self.log: deque[Intervention] = deque(maxlen=LOG_LENGTH)
        """The newest interventions."""
        self.counts: Counter[Guard] = Counter()
        """Of them all."""
        self._dispatcher = dispatcher
        self._tick = 0
        self._inbox: queue.SimpleQueue[tuple[Proposal, float]] = queue.SimpleQueue()

    def restart(self, fresh: np.ndarray) -> None:
        self.owner[fresh] = Controller.POLICY
        self.epoch[fresh] += 1

    def grant(self, worlds: np.ndarray, deadline_s: float = math.inf) -> Mandate:
        """Pass these bodies to the planner, which has until that time on the clock."""
        self._pass(worlds, Controller.PLANNER)
        return Mandate(self._tick, worlds, self.epoch[worlds], deadline_s)

    def submit(self, proposal: Proposal) -> None:
        self._inbox.put((proposal, self.clock()))

    def dispatch(
        self, feedback: np.ndarray, filter_state: np.ndarray, asked: Mapping[int, np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each world's request and command. Afterwards `owner` says whose they were.

        `feedback` is the policy's request, which is always ready. The `asked` worlds go to another
        controller, whatever the planner holds.
        """
        request, owner = feedback.copy(), np.full_like(self.owner, Controller.POLICY)
        is_awaited = self.owner == Controller.PLANNER
        while not self._inbox.empty():
            (mandate, proposed, is_qualified), arrived_s = self._inbox.get()
            worlds = mandate.worlds
            is_valid = (mandate.tick == self._tick) & (mandate.epochs == self.epoch[worlds])
            is_valid &= is_awaited[worlds]
            self._note(Guard.STALE, worlds[~is_valid])
            if arrived_s > mandate.deadline_s:
                self._note(Guard.LATE, worlds[is_valid])
                continue
            is_awaited[worlds[is_valid]] = False
            is_taken = is_valid & is_qualified
            request[worlds[is_taken]] = proposed[is_taken]
            owner[worlds[is_taken]] = Controller.PLANNER
        self._note(Guard.MISSED, np.flatnonzero(is_awaited))
        for world, wish in asked.items():
            request[world], owner[world] = wish, Controller.OTHER
        is_broken = ~np.isfinite(request).all(1)
        self._note(Guard.NOT_FINITE, np.flatnonzero(is_broken))
        request[is_broken], owner[is_broken] = feedback[is_broken], Controller.POLICY
        self._pass(np.arange(len(owner)), owner)
        command = self._filter(request, filter_state)
        self._tick += 1
        return request, command

    def _filter(self, request: np.ndarray, filter_state: np.ndarray) -> np.ndarray:
        dispatcher = self._dispatcher
        pair = torch.from_numpy(request), torch.from_numpy(filter_state)
        is_limited = np.abs(dispatcher.change(*pair).numpy()) > dispatcher.rate_limit
        self._note(Guard.BOUND, np.flatnonzero((np.abs(request) > 1).any(1)))
        self._note(Guard.RATE, np.flatnonzero(is_limited.any(1)))
        return dispatcher.command(*pair).numpy()

    def _pass(self, worlds: np.ndarray, owner: np.ndarray | Controller) -> None:
        self.epoch[worlds] += self.owner[worlds] != owner
        self.owner[worlds] = owner

    def _note(self, guard: Guard, worlds: np.ndarray) -> None:
        for world in worlds.tolist():
            self.log.append(Intervention(self._tick, world, int(self.epoch[world]), guard))
            self.counts[guard] += 1
