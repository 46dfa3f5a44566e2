"""When to stop adding to memory."""

from dataclasses import dataclass


@dataclass
class Overload:
    """It pauses at the limit and resumes at half of it, so that it does not flicker."""

    limit: int
    is_paused: bool = False

    def update(self, load: int) -> None:
        self.is_paused = load > self.limit // 2 if self.is_paused else load >= self.limit
