"""A `morph train` command under observation."""

import contextlib
import hashlib
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from morph_dist.bench.sandbox import Hang, is_alive, wait_for
from morph_dist.core import files
from morph_dist.core.checkpoints import COPIES
from morph_dist.core.errors import MorphError
from morph_dist.core.journal import Entry
from morph_dist.core.releases import RECENT, WEIGHTS
from morph_dist.core.reviews import Evidence
from morph_dist.core.run import Run, Status

LINGER_S = 30.0


class Subject:
    """It notes each checkpoint, release and identity as it appears, to tell later what was lost."""

    def __init__(self, folder: Path, flags: list[str], log: Path) -> None:
        self.run = Run(folder)
        self.saved_at: dict[int, float] = {}
        self._command = [sys.executable, "-m", "morph_dist", "train", "lift", "--run", str(folder)]
        self._command += ["--minutes", "10000", *flags]
        self._log = log
        self._releases: dict[int, tuple[Evidence, str]] = {}
        self._identities: dict[int, str] = {}
        self.most_identities = 0
        self._processes: set[psutil.Process] = set()
        self._driver: psutil.Popen

    def start(self) -> None:
        with self._log.open("a") as log:
            self._driver = psutil.Popen(self._command, stdout=subprocess.DEVNULL, stderr=log)

    def end(self, number: signal.Signals) -> None:
        self._processes.update(self._driver.children(recursive=True))
        self._driver.send_signal(number)
        wait_for("the driver to end", lambda: self._driver.poll() is not None)

    def survivors(self) -> list[str]:
        """Processes of earlier starts that have not ended, given a little time."""
        now = {self._driver, *self._family()}
        pids = {place["pid"] for place in self.run.status().roles.values()}
        is_live = self._driver.poll() is None
        old = [p for p in self._processes - now if not (is_live and p.pid in pids)]
        with contextlib.suppress(Hang):
            wait_for("processes to end", lambda: not any(map(is_alive, old)), LINGER_S)
        self._processes.difference_update(old)
        return [str(process) for process in old if is_alive(process)]

    def wait(self, what: str, condition: Callable[[Status], object]) -> Status:
        seen = [Status()]

        def holds() -> object:
            if self._driver.poll() is not None:
                raise Hang(f"the run ended with status {self._driver.returncode} before {what}")
            seen[0] = self._look()
            return seen[0].state == "running" and condition(seen[0])

        wait_for(what, holds)
        return seen[0]

    def await_training(self, before: Status, victims: list[str]) -> Status:
        """Every role is up, every victim has been replaced, and then steps and updates go on."""

        def is_whole(status: Status) -> bool:
            replaced = all(status.roles.get(role) != before.roles[role] for role in victims)
            return replaced and status.roles.keys() == before.roles.keys()

        called, path = time.time(), self.run.folder / "status.json"
        self.wait("a new status", lambda status: path.stat().st_mtime > called)
        whole = self.wait("the roles to be replaced", is_whole)
        least = [whole.updates]

        def goes_on(status: Status) -> bool:
            least[0] = min(least[0], status.updates)
            return status.env_steps > whole.env_steps and status.updates > least[0]

        return self.wait("training to go on", goes_on)

    def lost_releases(self) -> list[int]:
        """Those that the run has promised to keep, and that are missing or changed."""
        damaged = {n for n in self._promised() if self._checksum(n) != self._releases[n][1]}
        self._look()
        return sorted(damaged & self._promised())

    def lost_identities(self) -> int:
        """How many that a status has shown are missing from the journal, or have changed in it."""
        firsts: dict[int, str] = {}
        for entry in self.run.journal().read():
            if isinstance(entry, Entry):
                digest = hashlib.sha256(entry.trace.image.tobytes()).hexdigest()
                firsts.setdefault(entry.identity, digest)
        changed = sum(firsts.get(identity) != first for identity, first in self._identities.items())
        self._identities = firsts | self._identities
        return max(changed, self.most_identities - len(firsts))

    def _family(self) -> list[psutil.Process]:
        return self._driver.children(recursive=True) if self._driver.poll() is None else []

    def _promised(self) -> set[int]:
        numbers = sorted(self._releases)
        best = sorted(numbers, key=lambda number: self._releases[number][0].rank, reverse=True)
        return {*numbers[:1], *best[:1], *numbers[-RECENT:], *self.run.releases.pinned()}

    def _checksum(self, number: int) -> str:
        path = self.run.releases.path(number) / WEIGHTS
        try:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        except FileNotFoundError:
            return ""

    def _look(self) -> Status:
        status = self.run.status()
        self.most_identities = max(self.most_identities, status.identities)
        for place in status.roles.values() if status.state == "running" else ():
            with contextlib.suppress(psutil.NoSuchProcess):
                self._processes.add(psutil.Process(place["pid"]))
        for path in self.run.folder.glob(f"checkpoints/[0-9]*/{COPIES[-1]}"):
            with contextlib.suppress(FileNotFoundError):
                self.saved_at.setdefault(int(path.parent.name), path.stat().st_mtime)
        for number in set(self.run.releases.kept()) - self._releases.keys():
            with contextlib.suppress(MorphError):
                record = files.read_json(self.run.folder / f"releases/{number:06d}/review.json")
                self._releases[number] = Evidence(**record["evidence"]), self._checksum(number)
        return status
