"""Starts Ray on this machine so that it listens on loopback only and contacts nothing."""

import logging
import os
from unittest import mock

# Ray reads these when it is imported, here and in each process that it starts.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

import ray
from ray._private import node, ray_constants


def start(processes: int) -> None:
    # The dashboard's process asks cloud metadata addresses where it is, even when it is turned
    # off and so are usage statistics. Nothing here needs it, so it is never started.
    with (
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        # Under `uv run`, Ray would copy the current folder and install its packages afresh.
        mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        mock.patch.object(node.Node, "start_api_server"),
    ):
        ray.init(
            address="local",
            num_cpus=processes,
            # A stated count spares the search for TPUs, which also asks metadata addresses.
            resources={"TPU": 0},
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
