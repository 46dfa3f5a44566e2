"""When to stop adding to memory."""


class Overload:
    """It pauses at the limit and resumes at half of it, so that it does not flicker."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._is_paused = False

    def is_paused(self, load: int) -> bool:
        self._is_paused = load > self._limit // 2 if self._is_paused else load >= self._limit
        return self._is_paused
