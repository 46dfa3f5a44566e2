"""Times what users wait for, at the usual size and at ten times it.

python benchmarks/waits.py RUN FOLDER

RUN is a `lift` run whose replay is full. It is not changed. FOLDER gets a copy, and another
with ten times the reviews and the replay, which takes 11 GB of disk and as much memory.
"""

import dataclasses
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from morph_dist.bench.subject import Subject
from morph_dist.core.presets import override
from morph_dist.core.run import Run

source, folder = Run(sys.argv[1]), Path(sys.argv[2])
manifest, checkpoint = source.manifest(), source.checkpoints.latest()


def enlarge(run: Run, times: int) -> None:
    """Its whole blocks of replay come again and again, under other seeds."""
    shutil.copytree(source.folder, run.folder, ignore=shutil.ignore_patterns("checkpoints"))
    megabytes = {"replay.megabytes": times * manifest.settings.replay.megabytes}
    settings = override(manifest.settings, megabytes)
    run.write_manifest(dataclasses.replace(manifest, settings=settings))
    for review in (times - 1) * source.reviews():
        run.add_review(review)
    ((keeper, files),) = checkpoint.blocks.items()
    whole = [source.checkpoints.read_block(file) for file in list(files.values())[1:-1]]
    size = len(whole[0]["rows"])
    names = [f"{at * size}-{(at + 1) * size}" for at in range(times * len(whole))]

    def fetch(keeper: str, name: str) -> dict:
        block = whole[names.index(name) % len(whole)]
        block["rows"]["seed"] += 1
        return block

    ring = checkpoint.state["replay"][keeper] | {"written": size * len(names), "blocks": names}
    state = checkpoint.state | {"replay": {keeper: ring}}
    run.checkpoints.add(state, {keeper: names}, fetch, saved={}, previous=None)


def timed(name: str, *arguments: object) -> None:
    began = time.perf_counter()
    command = [sys.executable, "-m", "morph_dist", *map(str, arguments)]
    subprocess.run(command, capture_output=True, check=True)
    print(f"{time.perf_counter() - began:7.2f} s  {name}", flush=True)


def train(name: str, run: Path, *flags: str) -> None:
    """A stop waits for the jobs under way, and then writes a checkpoint."""
    subject, began = Subject(run, list(flags), folder / "log"), time.perf_counter()
    subject.start()
    subject.wait(name, lambda status: True)
    print(f"{time.perf_counter() - began:7.2f} s  {name}", flush=True)
    began = time.perf_counter()
    subject.end(signal.SIGTERM)
    print(f"{time.perf_counter() - began:7.2f} s  and a checkpoint and stop", flush=True)


timed("--help", "--help")
timed("demo", "demo", "--video", folder / "demo.mp4")
for times in (1, 10):
    print(f"{times} times the usual size")
    run = folder / str(times)
    enlarge(Run(run), times)
    timed("status", "status", run)
    timed("eval", "eval", run, "--episodes", 200 * times)
    timed("replay", "replay", run, "--video", folder / "episode.mp4")
    timed("export", "export", run, folder / "policy.onnx")
    timed("audit", "audit", run)
    train("resume", run)
    train(
        "start", folder / f"new-{times}", f"--actor.worlds={times * manifest.settings.actor.worlds}"
    )
