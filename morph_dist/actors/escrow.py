"""Tickets: predictions that are frozen before their outcome exists, and scored once after it."""

from dataclasses import dataclass

import numpy as np
import torch

from morph_dist.control.agent import Decision
from morph_dist.control.networks import Networks
from morph_dist.control.world_model import Prediction
from morph_dist.core.errors import EscrowError


@dataclass(frozen=True)
class Ticket:
    tick: int
    """The moment whose evidence the prediction was made from."""
    policy_version: int
    prediction: Prediction


class Escrow:
    """Holds at most one open ticket, which nobody else can reach."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self._open: Ticket | None = None

    @torch.inference_mode()
    def commit(self, tick: int, decision: Decision) -> None:
        if self._open is not None:
            raise EscrowError(f"the ticket of tick {self._open.tick} has not been scored")
        prediction = self._networks.model(decision.features, decision.drive)
        self._open = Ticket(tick, int(self._networks.version), prediction)

    @torch.inference_mode()
    def score(
        self, tick: int, observation: np.ndarray, utility: np.ndarray, terminal: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Close the ticket on the evidence of `tick`. Gives its surprise and predicted utility."""
        ticket, networks = self._open, self._networks
        if ticket is None:
            raise EscrowError("no ticket is open")
        if tick != ticket.tick + 1:
            raise EscrowError(f"tick {tick} is not the outcome of tick {ticket.tick}")
        if int(networks.version) != ticket.policy_version:
            raise EscrowError("the weights changed while a ticket was open")
        self._open = None
        unit = networks.normaliser.utility_unit
        surprise = networks.model.surprise(
            ticket.prediction,
            networks.normaliser(torch.from_numpy(observation)),
            torch.from_numpy(utility).float() / unit,
            torch.from_numpy(terminal),
        )
        return surprise.total.numpy(), (ticket.prediction.mean[:, -1] * unit).numpy()
