"""Decides when a role's process has hung."""

from dataclasses import dataclass

from morph_dist.core.protocols import REPLY_S
from morph_dist.core.settings import RecoverySettings

SLOWDOWN = 10
"""A steady job has hung once it takes this many times as long as the process's slowest so far."""
LOADING = 12
"""A library that is loading lets no thread answer, so a starting role gets this much more time."""


@dataclass
class Watch:
    """Time passes only by `tick`, so a driver that was held up itself blames nobody for it."""

    settings: RecoverySettings
    is_trusted: bool = False
    quiet_s: float = 0.0
    job_s: float | None = None
    is_steady: bool = False
    slowest_s: float | None = None

    def tick(self, seconds: float) -> None:
        self.quiet_s += seconds
        if self.job_s is not None:
            self.job_s += seconds

    def heard(self) -> None:
        self.quiet_s = 0.0

    def began(self, steady: bool) -> None:
        self.job_s, self.is_steady = 0.0, steady

    def excuse(self) -> None:
        """The job is waiting for a world, which has a limit of its own and can be named."""
        self.is_steady = False

    def ended(self) -> None:
        if self.is_steady:
            self.slowest_s = max(self.slowest_s or 0.0, self.job_s or 0.0)
        self.job_s = None
        self.heard()

    def complaint(self) -> str | None:
        settings = self.settings
        if self.quiet_s > settings.silence_s * (1 if self.is_trusted else LOADING):
            return f"did not answer for {self.quiet_s:.0f} s (recovery.silence_s)"
        if self.job_s is None:
            return None
        if self.job_s > 60 * settings.job_minutes:
            return f"hung in a job for {self.job_s:.0f} s (recovery.job_minutes)"
        usual_s = self.slowest_s if self.is_steady else None
        if usual_s is not None and self.job_s > max(
            SLOWDOWN * usual_s, usual_s + REPLY_S + settings.silence_s
        ):
            return f"hung for {self.job_s:.0f} s in a job that had taken at most {usual_s:.1f} s"
        return None
