"""Finds the Ray that a run uses: the program's, a cluster's, or a private one."""

import contextlib
import logging
import socket
from collections.abc import Iterator
from unittest import mock

import ray
from ray._private import ray_constants, services, worker

from morph_dist.cluster.local_ray import local_ray
from morph_dist.core.errors import MorphError
from morph_dist.core.settings import split_address

CONNECT_S = 5.0


@contextlib.contextmanager
def ray_session(address: str | None) -> Iterator[None]:
    if ray.is_initialized():
        if address not in (None, "auto", ray.get_runtime_context().gcs_address):
            raise MorphError(f"This program already uses another Ray than {address}. Omit address.")
        yield
        return
    with (
        # Under `uv run`, Ray would copy the current folder and install its packages afresh.
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # It would print a page of guesses on standard output for each role that the run names.
        mock.patch.object(worker, "listen_error_messages"),
        _joined(address) if address else local_ray(),
    ):
        yield


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    try:
        # Ray itself would go on trying a dead address for many minutes.
        found = services.get_ray_address_from_environment(address, None)
        socket.create_connection(split_address("address", found), CONNECT_S).close()
        ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError) as error:
        raise MorphError(
            f"The Ray cluster at {address} cannot be joined: {str(error).rstrip('.')}. Run this "
            "on one of its nodes, with its token in ~/.ray/auth_token."
        ) from error
    try:
        yield
    finally:
        ray.shutdown()
