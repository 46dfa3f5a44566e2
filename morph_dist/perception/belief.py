"""Confidence, and the escrow that is the only way to change it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from morph_dist.core.errors import EscrowError
from morph_dist.core.protocols import State


class Observation(Protocol):
    @property
    def moment(self) -> int: ...

    @property
    def viewpoint(self) -> np.ndarray:
        """A vector that is the same wherever the observation can hold nothing new."""


Seen = TypeVar("Seen", bound=Observation)
Claim = TypeVar("Claim")


@dataclass(frozen=True)
class Ticket(Generic[Seen]):
    moment: int
    """The last moment that the forecast could draw on."""
    log_ratios: Callable[[Seen], np.ndarray]
    """For each hypothesis, log p(pixels | hypothesis) - log p(pixels | UNKNOWN)."""


class Belief(Generic[Claim, Seen]):
    """A bounded population of hypotheses, each with its log odds against UNKNOWN.

    No method takes a weight. A hypothesis enters at the prior, and moves only when a ticket is
    settled by a later observation from a viewpoint that has neither proposed nor been scored.
    """

    def __init__(self, most: int, least_change: float, prior: float, ceiling: float) -> None:
        """The `ceiling` on log odds keeps early successes from outweighing a later failure."""
        self._most = most
        self._least_change = least_change
        self._prior = prior
        self._ceiling = ceiling
        self._hypotheses: list[Claim] = []
        self._log_odds = np.zeros(0)
        self._spent: list[np.ndarray] = []
        self._moment = -math.inf
        self._ticket: Ticket[Seen] | None = None

    @property
    def hypotheses(self) -> tuple[Claim, ...]:
        return tuple(self._hypotheses)

    @property
    def log_odds(self) -> np.ndarray:
        return self._log_odds.copy()

    @property
    def is_committed(self) -> bool:
        return self._ticket is not None

    def is_new(self, viewpoint: np.ndarray) -> bool:
        if not self._spent:
            return True
        change = np.linalg.norm(np.array(self._spent) - viewpoint, axis=1)
        return bool(change.min() > self._least_change)

    def propose(self, hypotheses: Sequence[Claim], source: Seen) -> None:
        """Admit them while there is room. Their `source` can never count as evidence."""
        self._check_closed()
        admitted = hypotheses[: self._most - len(self._hypotheses)]
        self._hypotheses += admitted
        self._log_odds = np.append(self._log_odds, np.full(len(admitted), self._prior))
        self._spend(source)

    def revise(self, change: Callable[[Claim], Claim]) -> None:
        """Refine what the hypotheses say, such as their poses. It earns them nothing."""
        self._check_closed()
        self._hypotheses = [change(hypothesis) for hypothesis in self._hypotheses]

    def keep(self, wanted: np.ndarray) -> None:
        """Drop the hypotheses that are not `wanted`, a mask."""
        self._check_closed()
        self._hypotheses = [self._hypotheses[place] for place in np.flatnonzero(wanted)]
        self._log_odds = self._log_odds[wanted]

    def commit(self, ticket: Ticket[Seen]) -> None:
        self._check_closed()
        if ticket.moment < self._moment:
            raise EscrowError(f"moment {ticket.moment} is past, so its outcome may be known")
        self._ticket = ticket

    def settle(self, outcome: Seen) -> np.ndarray:
        """Score the open ticket, once. Gives what each hypothesis has earned."""
        ticket = self._ticket
        if ticket is None:
            raise EscrowError("no ticket is open")
        if outcome.moment <= ticket.moment:
            raise EscrowError(f"moment {outcome.moment} is not after moment {ticket.moment}")
        self._ticket = None
        if not self.is_new(outcome.viewpoint):
            return np.zeros(len(self._hypotheses))
        earned = ticket.log_ratios(outcome)
        self._log_odds = np.minimum(self._log_odds + earned, self._ceiling)
        self._spend(outcome)
        return earned

    def void(self) -> None:
        """Close the open ticket unscored, because its outcome was not observed."""
        self._ticket = None

    def state(self) -> State:
        """For a checkpoint, beside the hypotheses."""
        self._check_closed()
        return {"log_odds": self.log_odds, "spent": list(self._spent), "moment": self._moment}

    def restore(self, hypotheses: Sequence[Claim], state: State) -> None:
        self._hypotheses, self._spent = list(hypotheses), list(state["spent"])
        self._log_odds, self._moment = state["log_odds"], state["moment"]

    def _spend(self, observation: Seen) -> None:
        self._moment = max(self._moment, observation.moment)
        if self.is_new(observation.viewpoint):
            self._spent.append(observation.viewpoint)

    def _check_closed(self) -> None:
        if self._ticket is not None:
            raise EscrowError(f"the ticket of moment {self._ticket.moment} has not been scored")
