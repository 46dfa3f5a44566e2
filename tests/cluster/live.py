"""The installed command, in processes of its own."""

import contextlib
import subprocess
import sys

import psutil

import morph_dist
from morph_dist.bench.sandbox import is_alive, wait_for
from tests.parts import ROOT, SMALL


def command(task, run, *flags):
    train = [sys.executable, "-m", "morph_dist", "train", task, "--run", run, "--json"]
    return [*train, *map(str, flags), "--config", *SMALL]


@contextlib.contextmanager
def training(task, run, *flags):
    process = psutil.Popen(
        command(task, run, *flags), cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        yield process
    finally:
        if process.poll() is None:
            process.kill()
        process.communicate()


def status_when(run, process, condition):
    seen = []

    def holds():
        assert process.poll() is None
        if (run / "status.json").exists():
            seen.append(morph_dist.status(run))
            return seen[-1]["state"] == "running" and condition(seen[-1])

    wait_for("the run", holds)
    return seen[-1]


def assert_all_end(processes):
    """Left to themselves, some of Ray's would go on for a minute."""
    wait_for("the processes to end", lambda: not any(map(is_alive, processes)), 40)
