"""A default `lift` run whose memory and disk use are logged, while actors are killed.

python benchmarks/endurance.py RUN MINUTES KILL_MINUTES [FLAG...]

For the first KILL_MINUTES an actor gets SIGKILL every minute. Then the latest release is pinned,
for `morph eval --release`. Other flags go to `morph train`.
"""

import contextlib
import os
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil

import morph_dist

run, minutes, kill_minutes, *flags = sys.argv[1:]
command = [sys.executable, "-m", "morph_dist", "train", "lift", "--run", run, "--minutes", minutes]
driver = psutil.Popen([*command, *flags], stdout=subprocess.DEVNULL)


def megabytes() -> tuple[float, float]:
    """The proportional set size of all the run's processes, and the size of its folder."""
    memory = disk = 0
    for process in [driver, *driver.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            memory += process.memory_full_info().pss
    for path in Path(run).rglob("*.*"):
        with contextlib.suppress(FileNotFoundError):
            disk += path.stat().st_size
    return memory / 1e6, disk / 1e6


samples = []
kills = 0
while driver.poll() is None:
    time.sleep(1)
    if not Path(run, "status.json").exists():
        continue
    status = morph_dist.status(run)
    minute = status["trained_s"] / 60
    if kills + 0.5 <= minute < float(kill_minutes) and "actor 0" in status["roles"]:
        os.kill(status["roles"]["actor 0"]["pid"], signal.SIGKILL)
        kills += 1
    if minute >= float(kill_minutes) > 0 and not status["pinned"]:
        print("pinned", morph_dist.pin(run, status["release"])["pinned"], "after", kills, "kills")
    if 6 * minute >= len(samples) + 1 and minute < float(minutes):
        samples.append((minute, *megabytes()))
        print("minute {:.1f}: {:,.0f} MB of memory, {:,.0f} MB on disk".format(*samples[-1]))

_, memory, disk = zip(*samples[len(samples) // 2 :], strict=True)
first, last = statistics.median(memory[:12]), statistics.median(memory[-12:])
print(f"second half: memory {first:,.0f} to {last:,.0f} MB ({last / first - 1:+.1%}), ", end="")
print(f"peak {max(memory):,.0f}; disk {min(disk):,.0f} to {max(disk):,.0f} MB")
