"""Where roles run. The driver gives each one job at a time and collects the results."""

from typing import Any, Protocol

from morph_dist.cluster.assembly import Factories


class Pool(Protocol):
    def is_free(self, role: str) -> bool:
        """Whether the role may be given a job now."""

    def submit(self, role: str, method: str, *arguments: Any) -> None: ...

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        """The roles whose jobs have ended, with the results. Waits a while for at least one."""

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        """Run a job and wait for it."""

    def close(self) -> None: ...


class SerialPool:
    """All roles in this process. With one job at a time, their order depends on nothing timed."""

    def __init__(self, factories: Factories) -> None:
        self._roles = {name: factory() for name, factory in factories.items()}
        self._results: list[tuple[str, Any]] = []

    def is_free(self, role: str) -> bool:
        return not self._results

    def submit(self, role: str, method: str, *arguments: Any) -> None:
        self._results.append((role, self.call(role, method, *arguments)))

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        results, self._results = self._results, []
        return results

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        return getattr(self._roles[role], method)(*arguments)

    def close(self) -> None:
        for role in self._roles.values():
            role.close()
