"""A script: once its standard input ends, it kills the processes with the ids it was given.

When a driver is killed, Ray's agents spend a minute trying to tell the cluster that has gone.
"""

import contextlib
import sys

import psutil

if __name__ == "__main__":
    # A Process knows when it was started, so an id that is reused by then is left alone.
    processes = []
    for pid in sys.argv[1:]:
        with contextlib.suppress(psutil.NoSuchProcess):
            processes.append(psutil.Process(int(pid)))
    sys.stdin.readline()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
