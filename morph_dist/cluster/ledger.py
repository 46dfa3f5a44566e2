"""What a live run tells the world: its status, its incidents and its curves."""

import time
from functools import cached_property, partial

from morph_dist.cluster.meters import Meters
from morph_dist.cluster.outages import Disk
from morph_dist.core.protocols import State
from morph_dist.core.run import Run, Status, plain
from morph_dist.core.settings import RecoverySettings
from morph_dist.display.dashboard import Dashboard
from morph_dist.display.progress import Progress

STATUS_S = 1.0
MOST_INCIDENTS = 20
_OF_THIS_START = ("state", "roles", "checkpoint", "restored_checkpoint")


class Ledger:
    def __init__(
        self, run: Run, status: Status, settings: RecoverySettings, progress: Progress
    ) -> None:
        self.run = run
        self.status = status
        self.progress = progress
        self.disk = Disk(settings, self.report)
        self._published = time.monotonic()

    @cached_property
    def dashboard(self) -> Dashboard:
        return Dashboard(self.run.tensorboard, self.status.env_steps)

    @cached_property
    def meters(self) -> Meters:
        return Meters(self.status)

    def counters(self) -> State:
        """The part of the status that a checkpoint keeps."""
        return {name: v for name, v in plain(self.status).items() if name not in _OF_THIS_START}

    def report(self, incident: str) -> None:
        line = f"At {self.status.env_steps:,} steps: {incident}"
        self.status.incidents.append(line)
        del self.status.incidents[:-MOST_INCIDENTS]
        self.progress.say(line)

    def publish(self, now: bool = False) -> None:
        if now or time.monotonic() - self._published >= STATUS_S:
            self.disk.write(partial(self.run.write_status, self.status))
            self._published = time.monotonic()

    def draw(self, done: float) -> None:
        self.dashboard.add(self.meters.read())
        self.dashboard.draw(self.status.env_steps)
        self.disk.write(self.dashboard.flush)
        self.progress.show(self.status, self.dashboard.latest, done)
