"""Resumes a run, kills each of its roles and then its driver, and times each recovery.

python benchmarks/restarts.py RUN

The fault bench uses small networks. This is for a `lift` run of full size, with its replay full.
"""

import signal
import sys
import time
from pathlib import Path

import psutil

from morph_dist.bench.subject import Subject

run = Path(sys.argv[1])
subject = Subject(run, [], run / "restarts.log")
subject.start()
status = subject.wait("the start", lambda status: True)
for victim in [*status.roles, "driver"]:
    before = subject.wait("updates", lambda now, then=status: now.updates > then.updates)
    struck = time.monotonic()
    if victim == "driver":
        subject.end(signal.SIGKILL)
        subject.start()
    else:
        psutil.Process(before.roles[victim]["pid"]).kill()
    status = subject.await_training(before, list(before.roles) if victim == "driver" else [victim])
    print(f"{victim}: going again in {time.monotonic() - struck:.1f} s")
subject.end(signal.SIGTERM)
