"""Starts Ray on this machine so that it listens on loopback only and contacts nothing."""

import contextlib
import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil
import ray
from ray._private import node, ray_constants

# Each process that Ray starts reads these.
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or there would be an idle process for every core.
    "RAY_prestart_worker_first_driver": "0",
    "RAY_enable_worker_prestart": "0",
}


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    """Ray nodes that are started in here stay on loopback."""
    # The dashboard's process asks cloud metadata addresses where it is, even when it is turned
    # off and so are usage statistics. Nothing here needs it, so it is never started.
    with (
        mock.patch.dict(os.environ, _ENVIRONMENT),
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        mock.patch.object(node.Node, "start_api_server"),
    ):
        yield


@contextlib.contextmanager
def local_ray() -> Iterator[None]:
    driver = psutil.Process()
    earlier = set(driver.children(recursive=True))
    with private_network():
        ray.init(
            address="local",
            num_cpus=os.cpu_count(),
            _memory=psutil.virtual_memory().total,
            # A stated count spares the search for TPUs, which also asks metadata addresses.
            resources={"TPU": 0},
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    pids = [str(process.pid) for process in set(driver.children(recursive=True)) - earlier]
    command = [sys.executable, "-P", str(Path(__file__).with_name("undertaker.py")), *pids]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as undertaker:
        try:
            yield
        finally:
            ray.shutdown()
            undertaker.communicate(b"\n")
