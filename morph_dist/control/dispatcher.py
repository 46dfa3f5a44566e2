"""The one path from a request to the command that the body gets."""

from dataclasses import dataclass

from torch import Tensor


@dataclass(frozen=True)
class Dispatcher:
    """Filters, rate-limits and bounds. Its state is the last command.

    Actors send what it returns, and the learner differentiates through the same call.
    """

    gain: float
    rate_limit: float

    def command(self, request: Tensor, filter_state: Tensor) -> Tensor:
        change = self.gain * (request.clamp(-1, 1) - filter_state)
        return (filter_state + change.clamp(-self.rate_limit, self.rate_limit)).clamp(-1, 1)

    def drive(self, command: Tensor, filter_state: Tensor) -> Tensor:
        """The command on the scale of a request, so that a slow filter does not hide its effect."""
        return filter_state + (command - filter_state) / self.gain
