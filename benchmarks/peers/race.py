"""Times MORPH and its peers, one at a time, on the same two cores.

python benchmarks/peers/race.py screen OUT [--systems NAME...] [--minutes M]
python benchmarks/peers/race.py race OUT --peer NAME [--tasks TASK...] [--seeds SEED...]
python benchmarks/peers/race.py report OUT

Run it with MORPH's Python, on Linux. The peers are installed in OUT/venv. A heat that OUT
already holds is not run again, unless it was stopped sooner than is asked now.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from entries import COURSES, PEERS
from heats import MORPH, Heat
from report import report

from morph_dist.core.run import Run

HERE = Path(__file__).parent
SCREENING = "Humanoid-v5"
LIBRARIES = ["stable-baselines3==2.9.2", "sbx-rl==0.28.0", "ray[rllib]~=2.61.0"]
PEER_ALLOWANCE = 2.5
POLL_S = 0.5


def peers_python(out: Path) -> Path:
    """MORPH goes in last, so that all have its Gymnasium and its MuJoCo, and `lift`."""
    venv = out / "venv"
    if not (done := venv / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        for wanted in (LIBRARIES, ["--no-warn-conflicts", "-e", HERE.parent.parent]):
            subprocess.run([venv / "bin/pip", "install", "-q", *wanted], check=True)
        done.touch()
    return venv / "bin/python"


def run(out: Path, system: str, task: str, seed: int, limit_s: float) -> Heat:
    path = out / "heats" / f"{task}_{system}_{seed}.json"
    if path.exists() and ((heat := Heat.read(path)).goal_s or heat.limit_s >= limit_s):
        return heat
    heat = Heat(system, task, seed, limit_s)
    scratch = out / "runs" / f"{task}-{system}-{seed}"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    start = _morph if system == MORPH else partial(_peer, peers_python(out))
    with start(heat, scratch) as (process, look):
        while not heat.is_over:
            if process.poll() is not None:
                sys.exit(f"{system} ended early. See {scratch / 'log'}.")
            time.sleep(POLL_S)
            look()
    heat.write(path)
    print(heat.summary, flush=True)
    return heat


Started = Iterator[tuple[subprocess.Popen, Callable[[], None]]]


@contextlib.contextmanager
def _morph(heat: Heat, scratch: Path) -> Started:
    """An evaluation is a review. It is timed when its verdict is on disk."""
    folder, launched = Run(scratch / "run"), time.time()
    command = [sys.executable, "-m", "morph_dist", "train", heat.task, "--run", folder.folder]
    command += ["--seed", str(heat.seed), "--minutes", "1000"]
    seen = 0

    def look() -> None:
        nonlocal seen
        while seen < folder.review_count():
            review, seen = folder.review(seen), seen + 1
            if review["kind"] == "control":
                point = {"seconds": time.time() - launched, "steps": review["env_steps"]}
                heat.add(point | review["evidence"])

    with _process(command, scratch, signal.SIGTERM) as process:
        yield process, look


@contextlib.contextmanager
def _peer(python: Path, heat: Heat, scratch: Path) -> Started:
    points = scratch / "evaluations"
    points.touch()
    command = [python, HERE / "peer.py", heat.system, heat.task, str(heat.seed), points]

    def look() -> None:
        for line in points.read_text().split("\n")[len(heat.points) : -1]:
            heat.add(json.loads(line))

    with _process([*command, str(time.time())], scratch, signal.SIGKILL) as process:
        yield process, look


@contextlib.contextmanager
def _process(command: list, scratch: Path, ending: signal.Signals) -> Iterator[subprocess.Popen]:
    with (
        (scratch / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.send_signal(ending)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("stage", choices=["screen", "race", "report"])
    parser.add_argument("out", type=Path)
    parser.add_argument("--systems", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--peer", choices=PEERS, help="without one, only MORPH runs")
    parser.add_argument("--tasks", nargs="+", choices=COURSES, default=list(COURSES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, default=20, help="for a screening, or for MORPH")
    given = parser.parse_args()
    out, limit_s = given.out.absolute(), 60 * given.minutes
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    if given.stage == "screen":
        for system in given.systems:
            run(out, system, SCREENING, 0, limit_s)
    if given.stage == "race":
        for task in given.tasks:
            for seed in given.seeds:
                own = run(out, MORPH, task, seed, limit_s)
                if given.peer and COURSES[task].has_peers and own.goal_s:
                    run(out, given.peer, task, seed, PEER_ALLOWANCE * own.goal_s)
    report([Heat.read(path) for path in sorted(out.glob("heats/*.json"))], out / "race.png")


if __name__ == "__main__":
    main()
