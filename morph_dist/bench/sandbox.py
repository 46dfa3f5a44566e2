"""A world of Linux namespaces in which links can be cut and a disk filled, harming nothing else."""

import contextlib
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from morph_dist.core.errors import MorphError

HEAD, WORKER = "192.0.2.2", "192.0.2.3"
ADDRESS = f"{HEAD}:6379"
HANG_S = 120.0
POLL_S = 0.2
# When the first process of a PID namespace ends, the kernel ends all the others in it.
_ISOLATED = "unshare --map-root-user --net --mount --pid --mount-proc --kill-child"
_LAUNCHER = f"setpriv --pdeathsig KILL {_ISOLATED}".split()


class Hang(Exception):
    """Something that was waited for did not come."""


def wait_for(what: str, condition: Callable[[], object], limit_s: float = HANG_S) -> None:
    deadline = time.monotonic() + limit_s
    while not condition():
        if time.monotonic() > deadline:
            raise Hang(f"waited {limit_s:.0f} s for {what}")
        time.sleep(POLL_S)


def is_alive(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def check_available() -> None:
    probe = [*_LAUNCHER, "ip", "link", "add", "type", "veth"]
    try:
        subprocess.run(probe, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise MorphError(
            "This needs Linux with util-linux, iproute2 and the right to make user namespaces, "
            f"which root always has: {getattr(error, 'stderr', None) or error}"
        ) from error


def run_inside(module: str, scratch: Path) -> None:
    """Run a module there, with `scratch` as its argument, its home and Ray's folder."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    environment |= {
        "HOME": str(scratch),
        "PYTHONPATH": os.pathsep.join(sys.path),
        "TMPDIR": str(scratch),
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    # With this file Ray takes it that it knows where it is, and asks no cloud metadata address.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    # The shell stays, to reap the processes whose parents are killed.
    shell = ["sh", "-c", 'ip link set lo up && "$@"; exit $?', "sh"]
    command = [*_LAUNCHER, *shell, sys.executable, "-m", module, str(scratch)]
    subprocess.run(command, env=environment, check=True)


class Disk:
    """A file system of its own, in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        folder.mkdir()
        _do("mount", "-t", "tmpfs", "tmpfs", folder)

    def fill(self) -> None:
        with contextlib.suppress(subprocess.CalledProcessError):  # It has grown meanwhile.
            used = max(1, shutil.disk_usage(self._folder).used)
            _do("mount", "-o", f"remount,size={used}", "--options-mode=ignore", self._folder)

    def make_room(self) -> None:
        _do("mount", "-o", "remount,size=50%", "--options-mode=ignore", self._folder)


class TwoNodes:
    """A Ray head here, and a worker at the other end of a virtual cable."""

    def __init__(self, log: Path) -> None:
        self._log = log
        holder = ["unshare", "--net", "sh", "-c", "echo; exec sleep infinity"]
        self._holder = psutil.Popen(holder, stdout=subprocess.PIPE)
        assert self._holder.stdout
        self._holder.stdout.readline()
        self._there = ["nsenter", "--net", f"--target={self._holder.pid}"]
        peer = ["peer", "name", "cable", "netns", self._holder.pid]
        _do("ip", "link", "add", "cable", "type", "veth", *peer)
        for side, address in (([], HEAD), (self._there, WORKER)):
            _do(*side, "ip", "address", "add", f"{address}/24", "dev", "cable")
            _do(*side, "ip", "link", "set", "cable", "up")
            _do(*side, "ip", "link", "set", "lo", "up")
        self._head = self._start([], HEAD, "--head", "--include-dashboard=false")
        self._worker: psutil.Popen | None = None

    def ensure_worker(self) -> None:
        if self._worker is None:
            self._worker = self._start(self._there, WORKER, f"--address={ADDRESS}")

    def kill_worker(self) -> None:
        if self._worker:
            _kill_tree(self._worker)
            self._worker = None

    def set_link(self, is_up: bool) -> None:
        """The far end goes down, so that packets vanish and the head gets no error."""
        _do(*self._there, "ip", "link", "set", "cable", "up" if is_up else "down")

    def close(self) -> None:
        self.kill_worker()
        _kill_tree(self._head)
        _do("ip", "link", "delete", "cable")
        _kill_tree(self._holder)

    def _start(self, side: list[str], address: str, *flags: str) -> psutil.Popen:
        ray = [sys.executable, "-u", "-m", "ray.scripts.scripts", "start", "--block", *flags]
        options = [f"--node-ip-address={address}", '--resources={"TPU": 0}']
        path = self._log.with_name(f"{self._log.name}-{address}.log")
        with path.open("w") as log:
            node = psutil.Popen([*side, *ray, *options], stdout=log, stderr=log)
        wait_for(f"Ray to start on {address}", lambda: "runtime started" in path.read_text())
        return node


def _kill_tree(root: psutil.Popen) -> None:
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    root.wait()


def _do(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
