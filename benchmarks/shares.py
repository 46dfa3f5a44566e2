"""Where the CPU time of a local run goes, while it trains. For Linux.

python benchmarks/shares.py RUN [SECONDS]

Ray is charged with its own processes, with its threads in the roles' processes, and with the
whole driver, which mostly passes messages on.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import psutil

import morph_dist

run, seconds = sys.argv[1], float((*sys.argv, 60)[2])
roles = {place["pid"]: role for role, place in morph_dist.status(run)["roles"].items()}
driver = psutil.Process(next(iter(roles))).parent().parent()


def is_rays(process: psutil.Process, thread: int) -> bool:
    """The threads that run a role's jobs are named after its class. Only they come and go."""
    try:
        name = Path(f"/proc/{process.pid}/task/{thread}/comm").read_text()
    except OSError:
        return False
    return not name.startswith("ray::Host")


def spent() -> Counter:
    found = Counter()
    for process in [driver, *driver.children(recursive=True)]:
        owner = roles.get(process.pid, "Ray")
        found[owner] += sum(process.cpu_times()[:2])
        for thread in process.threads():
            if Path(f"/proc/{process.pid}/task/{thread.id}").exists() and is_rays(
                process, thread.id
            ):
                found[owner] -= thread.user_time + thread.system_time
                found["Ray"] += thread.user_time + thread.system_time
    return found


before = spent()
time.sleep(seconds)
used, available = spent() - before, seconds * len(driver.cpu_affinity())
for owner, cpu_s in [*used.most_common(), ("idle", available - used.total())]:
    print(f"{cpu_s / available:6.1%}  {owner}")
