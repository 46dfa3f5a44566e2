"""Where roles run. The driver gives each one job at a time and collects the results."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol

from morph_dist.core.errors import ReplayDown, WorldError
from morph_dist.core.protocols import Store


@dataclass(frozen=True)
class Needs:
    """What is reserved for a role."""

    cpus: float = 0
    gpus: float = 0
    megabytes: float = 0

    def __str__(self) -> str:
        return f"{self.cpus:g} CPUs, {self.gpus:g} GPUs and {self.megabytes:,.0f} MB of memory"


@dataclass(frozen=True)
class Place:
    """Where a role runs. It is the result of the role's start."""

    host: str
    pid: int


class Lost(Exception):
    """A role's process has died, or has been ended for what the message says."""


class Unplaced(Lost):
    """No node had what the role needs."""


class Faulted(Lost):
    """The task's own code has failed in the role. A restart would only hide that."""


class Pool(Protocol):
    def gpus(self) -> float:
        """How many are free to be reserved."""

    def start(self, role: str, factory: Callable[[], Any], needs: Needs) -> None:
        """Building the role is its first job."""

    def trust(self, role: str) -> None:
        """The role has loaded what it needs. From now on it must answer promptly."""

    def is_free(self, role: str) -> bool:
        """Whether the role may be given a job now."""

    def submit(self, role: str, method: str, *arguments: Any, steady: bool = False) -> None:
        """A `steady` job is about as much work every time, so a much slower one has hung."""

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        """The results that have come, by role. Waits a while for at least one.

        A result may be a `ReplayDown`. A role that is lost, at work or not, gives one `Lost`.
        """

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        """Run a job and wait for it. A `Lost` that it raises is also given by `finished`."""

    def share(self, value: Any) -> Any:
        """An argument that stands for `value`, and that each node fetches only once."""

    def link(self, role: str) -> Store:
        """A store's role, as other roles can call it."""

    def stop(self, role: str) -> None: ...

    def close(self) -> None: ...


class SerialPool:
    """All roles in this process. With one job at a time, their order depends on nothing timed."""

    def __init__(self) -> None:
        self._roles: dict[str, Any] = {}
        self._results: list[tuple[str, Any]] = []

    def gpus(self) -> float:
        """Nothing is reserved here. Every role sees them all."""
        return 0

    def start(self, role: str, factory: Callable[[], Any], needs: Needs) -> None:
        self._roles[role] = factory()
        self._results.append((role, Place("127.0.0.1", os.getpid())))

    def trust(self, role: str) -> None:
        """Nothing is watched here."""

    def is_free(self, role: str) -> bool:
        return not self._results

    def submit(self, role: str, method: str, *arguments: Any, steady: bool = False) -> None:
        try:
            self._results.append((role, self.call(role, method, *arguments)))
        except ReplayDown as error:
            self._results.append((role, error))
        except WorldError as error:
            self.stop(role)
            self._results.append((role, Faulted(str(error))))

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        results, self._results = self._results, []
        return results

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        return attrgetter(method)(self._roles[role])(*arguments)

    def share(self, value: Any) -> Any:
        return value

    def link(self, role: str) -> Store:
        return self._roles[role]

    def stop(self, role: str) -> None:
        self._roles.pop(role).close()

    def close(self) -> None:
        for role in list(self._roles):
            self.stop(role)
