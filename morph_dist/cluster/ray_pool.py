"""Each role in a Ray actor of its own, watched for death and for hangs."""

import contextlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

from morph_dist.cluster.host import Host, ShardLink
from morph_dist.cluster.needs import ACTOR, REVIEWER, kind
from morph_dist.cluster.parcel import Parcel
from morph_dist.cluster.pool import Faulted, Lost, Needs, Unplaced
from morph_dist.cluster.watch import Watch
from morph_dist.core.errors import MorphError, ReplayDown, WorldError
from morph_dist.core.settings import RecoverySettings

CLOSE_S = 2.0
PULSE_S = 0.5
"""A role that has been quiet for this long is asked for its pulse."""
LONGEST_TICK_S = 1.0
SHUNNED_S = 120.0
"""Ray can take a minute to notice that a node is cut off. Meanwhile, roles avoid it."""


@dataclass
class _Process:
    host: Any
    needs: Needs
    watch: Watch
    node: str | None = None
    pulse: ray.ObjectRef | None = None
    job: ray.ObjectRef | None = None


class RayPool:
    """See `Pool`."""

    def __init__(self, settings: RecoverySettings, parcel: Parcel | None = None) -> None:
        """The `parcel` goes to each role that makes worlds."""
        self._settings = settings
        self._parcel = parcel and ray.put(parcel)
        self._processes: dict[str, _Process] = {}
        self._results: dict[str, Any] = {}
        self._shunned_until: dict[str, float] = {}
        self._ticked = time.monotonic()

    def gpus(self) -> float:
        return ray.available_resources().get("GPU", 0)

    def start(self, role: str, factory: Callable[[], Any], needs: Needs) -> None:
        host = Host.options(  # type: ignore[attr-defined]
            num_cpus=needs.cpus,
            num_gpus=needs.gpus,
            memory=int(1e6 * needs.megabytes),
            scheduling_strategy="SPREAD",
            **self._avoiding_shunned_nodes(),
        ).remote()
        process = _Process(host, needs, Watch(self._settings), pulse=host.pulse.remote())
        process.job = host.build.remote(
            factory, self._parcel if kind(role) in (ACTOR, REVIEWER) else None
        )
        self._processes[role] = process

    def trust(self, role: str) -> None:
        if process := self._processes.get(role):
            process.watch.is_trusted = True

    def is_free(self, role: str) -> bool:
        process = self._processes.get(role)
        return process is not None and process.job is None and role not in self._results

    def submit(self, role: str, method: str, *arguments: Any, steady: bool = False) -> None:
        process = self._processes[role]
        process.job = process.host.run.remote(method, *arguments)
        process.watch.began(steady)

    def finished(self, timeout_s: float) -> list[tuple[str, Any]]:
        self._listen(0 if self._results else timeout_s)
        results, self._results = self._results, {}
        return list(results.items())

    def call(self, role: str, method: str, *arguments: Any) -> Any:
        if role not in self._processes:
            raise Lost("was already lost")
        self.submit(role, method, *arguments)
        while role not in self._results:
            self._listen(PULSE_S)
        if isinstance(self._results[role], Lost):
            raise self._results[role]
        result = self._results.pop(role)
        if isinstance(result, ReplayDown):
            raise result
        return result

    def share(self, value: Any) -> ray.ObjectRef:
        return ray.put(value)

    def link(self, role: str) -> ShardLink:
        if role not in self._processes:
            raise Lost("was already lost")
        return ShardLink(role, self._processes[role].host)

    def stop(self, role: str) -> None:
        self._end([role])

    def close(self) -> None:
        self._end(list(self._processes))

    def _end(self, roles: list[str]) -> None:
        hosts = [self._processes.pop(role).host for role in roles]
        closing = [host.run.remote("close") for host in hosts]
        ray.wait(closing, num_returns=len(closing), timeout=CLOSE_S)
        for host in hosts:
            ray.kill(host)

    def _listen(self, timeout_s: float) -> None:
        """Wait for any answer, take in all that have come, and see who is overdue."""
        for process in self._processes.values():
            if process.pulse is None and process.watch.quiet_s >= PULSE_S:
                process.pulse = process.host.pulse.remote()
        awaited = {
            answer: role
            for role, process in self._processes.items()
            for answer in (process.pulse, process.job)
            if answer is not None
        }
        ready = set()
        if awaited:
            ray.wait(list(awaited), timeout=timeout_s)
            ready = set(ray.wait(list(awaited), num_returns=len(awaited), timeout=0)[0])
        else:
            time.sleep(timeout_s)
        self._tick()
        for answer, role in awaited.items():
            if answer in ready and role in self._processes:
                self._take(role, answer)
        for role in list(self._processes):
            self._check(role)

    def _tick(self) -> None:
        now = time.monotonic()
        for process in self._processes.values():
            process.watch.tick(min(LONGEST_TICK_S, now - self._ticked))
        self._ticked = now

    def _take(self, role: str, answer: ray.ObjectRef) -> None:
        process = self._processes[role]
        try:
            result = ray.get(answer)
        except RayTaskError as error:
            if isinstance(error.cause, WorldError):
                return self._lose(role, Faulted(str(error.cause)))
            if isinstance(error.cause, MorphError):
                raise error.cause from None
            if not isinstance(error.cause, ReplayDown):
                return self._lose(role, Lost(f"raised {error.cause!r}", str(error)))
            result = error.cause
        except OutOfMemoryError:
            return self._lose(role, Lost("was ended by Ray, as its node ran out of memory"))
        except RayError as error:
            return self._lose(role, Lost("died", str(error)))
        if answer is process.pulse:
            if process.node is None:
                self._welcome(process)
            process.pulse, (process.node, is_waiting) = None, result
            if is_waiting:
                process.watch.excuse()
            process.watch.heard()
        else:
            process.job, self._results[role] = None, result
            process.watch.ended()

    def _welcome(self, placed: _Process) -> None:
        if placed.job is not None:
            placed.watch.began(steady=False)
        # Ray starts a few processes at a time. While that queue moves, nobody in it is overdue.
        for process in self._processes.values():
            if process.node is None:
                process.watch.heard()

    def _check(self, role: str) -> None:
        process = self._processes[role]
        if process.node is None:
            if process.watch.quiet_s > self._settings.placement_s:
                self._lose(role, Unplaced(self._shortage(process.needs)))
        elif complaint := process.watch.complaint():
            self._shunned_until[process.node] = time.monotonic() + SHUNNED_S
            self._lose(role, Lost(complaint))

    def _lose(self, role: str, loss: Lost) -> None:
        with contextlib.suppress(RayError):
            ray.kill(self._processes.pop(role).host)
        self._results[role] = loss

    def _avoiding_shunned_nodes(self) -> dict[str, Any]:
        here, now = ray.get_runtime_context().get_node_id(), time.monotonic()
        nodes = [node for node, end in self._shunned_until.items() if now < end and node != here]
        if not nodes:
            return {}
        return {
            "label_selector": {"ray.io/node-id": f"!in({','.join(nodes)})"},
            "fallback_strategy": [{"label_selector": {}}],
        }

    def _shortage(self, needs: Needs) -> str:
        total, free = (
            Needs(each.get("CPU", 0), each.get("GPU", 0), each.get("memory", 0) / 1e6)
            for each in (ray.cluster_resources(), ray.available_resources())
        )
        return (
            f"needs {needs} on one node, and found none in {self._settings.placement_s:g} s. "
            f"The cluster has {total}, with {free} free. Ask for less, add a node, or if one is "
            "on its way raise recovery.placement_s"
        )
