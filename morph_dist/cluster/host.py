"""The Ray actor that holds a role, and the way that other roles call it."""

import os
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import ray
from ray._private import worker
from ray.exceptions import RayError, RayTaskError

from morph_dist.cluster.parcel import Parcel
from morph_dist.cluster.pool import Place
from morph_dist.core import blame
from morph_dist.core.errors import ReplayDown
from morph_dist.core.protocols import REPLY_S, Level
from morph_dist.core.records import Chunk


@ray.remote(concurrency_groups={"pulse": 1})  # type: ignore[call-overload]
class Host:
    """Jobs run one at a time. The pulse has a thread of its own, and answers during them."""

    @ray.method(concurrency_group="pulse")
    def pulse(self) -> tuple[str, bool]:
        """Its node, and whether a world is keeping it waiting. Raises for one that has hung."""
        return ray.get_runtime_context().get_node_id(), blame.is_waiting()

    def build(self, factory: Callable[[], Any], parcel: Parcel | None) -> Place:
        if parcel:
            # Files in Ray's session folder go with the rest of it, however this process ends.
            parcel.open(worker.global_worker.node.get_session_dir_path())
        self._role = factory()
        return Place(ray.util.get_node_ip_address(), os.getpid())

    def run(self, method: str, *arguments: Any) -> Any:
        return attrgetter(method)(self._role)(*arguments)


class ShardLink:
    """A ring in another process. What passes between it and a role never passes the driver."""

    def __init__(self, role: str, host: Any) -> None:
        self._role = role
        self._host = host

    def insert(self, chunk: Chunk) -> None:
        self._call("insert", chunk)

    def level(self) -> Level:
        return self._call("level")

    def sample(self, count: int, prioritised: bool) -> np.ndarray:
        return self._call("sample", count, prioritised)

    def _call(self, *job: Any) -> Any:
        try:
            return ray.get(self._host.run.remote(*job), timeout=REPLY_S)
        except RayTaskError:
            raise
        except RayError:
            raise ReplayDown(f"{self._role} does not answer") from None
