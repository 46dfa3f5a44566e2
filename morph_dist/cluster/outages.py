"""Troubles that no restart mends. Training waits for them to pass, but not for ever."""

import errno
import time
from collections.abc import Callable
from typing import TypeVar

from morph_dist.core.errors import MorphError
from morph_dist.core.settings import RecoverySettings

RETRY_S = 1.0
T = TypeVar("T")


class Outage:
    def __init__(self, settings: RecoverySettings, report: Callable[[str], None]) -> None:
        self._minutes = settings.outage_minutes
        self._report = report
        self._since: float | None = None

    def goes_on(self, trouble: str) -> None:
        if self._since is None:
            self._since = time.monotonic()
            self._report(f"{trouble}. Training waits for up to {self._minutes:g} minutes.")
        elif time.monotonic() - self._since > 60 * self._minutes:
            raise MorphError(
                f"{trouble}, and {self._minutes:g} minutes have passed. Once that is mended, the "
                "same command resumes from the last checkpoint."
            )

    def is_over(self) -> None:
        self._since = None


class Disk(Outage):
    def write(self, write: Callable[[], T]) -> T:
        """Nothing trains while this waits for room, so nothing is learned that cannot be saved."""
        while True:
            try:
                result = write()
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self.goes_on("The disk of the run's folder is full")
                time.sleep(RETRY_S)
            else:
                self.is_over()
                return result
