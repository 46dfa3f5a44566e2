"""Each role in a Ray actor of its own."""

import contextlib
from collections.abc import Callable
from typing import Any

from morph_dist.cluster import local_ray  # isort: skip  (it must precede Ray)

import ray
from ray.exceptions import RayActorError, RayError, RayTaskError

from morph_dist.cluster.assembly import LEARNER, Factories
from morph_dist.core.errors import MorphError

CLOSE_S = 2.0


class _Host:
    """A failure to build the role is kept for its first job, so that it reads like any other."""

    def __init__(self, factory: Callable[[], Any]) -> None:
        self._failure: Exception | None = None
        try:
            self._role = factory()
        except Exception as error:
            self._failure = error

    def run(self, method: str, *arguments: Any) -> Any:
        if self._failure:
            raise self._failure
        return getattr(self._role, method)(*arguments)


class RayPool:
    """Uses the Ray that the program has started, or else starts a private one."""

    def __init__(self, factories: Factories, learner_gpus: int) -> None:
        self._owns_ray = not ray.is_initialized()
        if self._owns_ray:
            local_ray.start(len(factories))
        host: Any = ray.remote(_Host)
        self._hosts = {
            name: host.options(num_cpus=0, num_gpus=learner_gpus * (name == LEARNER)).remote(build)
            for name, build in factories.items()
        }
        self._jobs: dict[ray.ObjectRef, str] = {}

    def is_free(self, role: str) -> bool:
        return role not in self._jobs.values()

    def submit(self, role: str, method: str, *arguments: Any) -> None:
        self._jobs[self._hosts[role].run.remote(method, *arguments)] = role

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        ready, _ = ray.wait(list(self._jobs), timeout=timeout_s)
        roles = [self._jobs.pop(job) for job in ready]
        return [(role, _result(role, job)) for role, job in zip(roles, ready, strict=True)]

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        return _result(role, self._hosts[role].run.remote(method, *arguments))

    def close(self) -> None:
        with contextlib.suppress(RayError):
            ray.get([host.run.remote("close") for host in self._hosts.values()], timeout=CLOSE_S)
        for host in self._hosts.values():
            ray.kill(host)
        if self._owns_ray:
            ray.shutdown()


def _result(role: str, job: ray.ObjectRef) -> Any:
    try:
        return ray.get(job)
    except RayTaskError as error:
        if isinstance(error.cause, MorphError):
            raise error.cause from None
        raise
    except RayActorError as error:
        raise MorphError(
            f"The process of {role} died. If the machine ran out of memory, lower actor.worlds or "
            "--actors. The same command resumes from the last checkpoint."
        ) from error
