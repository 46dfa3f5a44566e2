"""The installed command, on real Ray, in processes of its own."""

import contextlib
import ipaddress
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import morph_dist
from morph_dist.core.run import Run
from tests.parts import ROOT, SMALL, train_small


@contextlib.contextmanager
def training(task, run, *flags):
    command = [sys.executable, "-m", "morph_dist", "train", task, "--run", run, "--json", *flags]
    process = subprocess.Popen(
        [*command, "--config", *SMALL], cwd=ROOT, stdout=subprocess.PIPE, start_new_session=True
    )
    try:
        yield process
    finally:
        process.kill()
        process.communicate()


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.2)


def is_learning(run):
    return (run / "status.json").exists() and morph_dist.status(run)["updates"] > 0


def assert_all_end(processes):
    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 90
    while any(map(alive, processes)):
        assert time.monotonic() < deadline, list(filter(alive, processes))
        time.sleep(0.2)


def test_a_live_run_is_private_and_guarded_and_ctrl_c_saves_it(tmp_path):
    with training("lift", tmp_path, "--actors", "2") as process:
        wait_until(lambda: is_learning(tmp_path), process)
        live = morph_dist.status(tmp_path)
        assert (live["state"], live["actors"]) == ("running", 2)

        family = psutil.Process(process.pid).children(recursive=True)
        members = [psutil.Process(process.pid), *family]
        sockets = [socket for member in members for socket in member.net_connections()]
        assert sum(socket.status == "LISTEN" for socket in sockets) >= 4
        for address in (end.ip for s in sockets for end in (s.laddr, s.raddr) if end):
            assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback

        with pytest.raises(morph_dist.MorphError, match="another process"):
            train_small("lift", tmp_path, actors=1)
        assert Run(tmp_path).manifest().settings.actors == 2

        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    assert_all_end(family)
    stopped, saved = morph_dist.status(tmp_path), Run(tmp_path).checkpoints.latest().state()
    assert stopped["state"] == "stopped"
    assert saved["status"]["env_steps"] == stopped["env_steps"] >= live["env_steps"]
    made = {name[-1]: actor["chunks"] for name, actor in saved["actors"].items()}
    assert saved["learner"]["store"]["next_chunk"] == made, "every chunk reached replay"

    with training("lift", tmp_path, "--steps", str(stopped["env_steps"] + 500)) as process:
        resumed = json.loads(process.stdout.read())
        assert process.wait() == 0
    assert resumed["state"] == "finished"
    assert resumed["updates"] == (resumed["env_steps"] - 100) * 4 // 32 // 8 * 8
    assert resumed["verdicts"][-1]["updates"] == resumed["updates"]


def test_a_killed_run_reads_as_failed_leaves_no_process_and_resumes(tmp_path):
    with training("tests.toys:Reach", tmp_path, "--checkpoint-minutes", "0.01") as process:
        wait_until(lambda: is_learning(tmp_path), process)
        family = psutil.Process(process.pid).children(recursive=True)
    assert_all_end(family)
    assert morph_dist.status(tmp_path)["state"] == "failed"
    saved = Run(tmp_path).checkpoints.latest().state()["status"]["env_steps"]
    assert saved > 0
    status = train_small("tests.toys:Reach", tmp_path, steps=saved + 1)
    assert saved < status["env_steps"] <= saved + 64
