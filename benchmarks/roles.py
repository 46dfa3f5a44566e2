"""Times the actor and the learner alone, each on one core, at the usual size and at ten times it.

python benchmarks/roles.py RUN

The actor plays RUN's latest release, because a policy that grasps makes more contacts to solve.
"""

import sys
import time

from morph_dist.cluster.assembly import build_actor, build_learner, spec_of
from morph_dist.core.journal import News
from morph_dist.core.presets import override
from morph_dist.core.run import Run

run = Run(sys.argv[1])
manifest = run.manifest()
spec = spec_of(manifest.task)
release = run.releases.load(None)
weights = release.weights


def time_actor(changes: dict, count: int):
    settings = override(manifest.settings, changes)
    actor = build_actor(manifest.task, spec, settings, 0, release.encoder)
    actor.collect(weights, None, News(0, run.journal().read(), 0, release.encoder))
    began = time.perf_counter()
    chunks = [actor.collect(weights).chunk for _ in range(count)]
    rate = sum(chunk.step_count for chunk in chunks) / (time.perf_counter() - began)
    print(f"actor, {changes}: {rate:,.0f} decisions/s")
    return chunks


def time_learner(chunk, changes: dict):
    learner = build_learner(spec, override(manifest.settings, changes))
    began = time.perf_counter()
    copies = learner.store.capacity // chunk.rows.size + 1
    for number in range(copies):
        learner.store.insert(type(chunk)(0, number, chunk.overlap, chunk.rows))
    inserts = copies * chunk.step_count / (time.perf_counter() - began)
    before = int(learner.train([], 1).weights["version"])
    began = time.perf_counter()
    updates = int(learner.train([], 20).weights["version"]) - before
    rate = updates / (time.perf_counter() - began)
    print(
        f"learner {learner.hardware()}, {changes}: {rate:.0f} updates/s, "
        f"{inserts:,.0f} steps inserted/s"
    )


worlds, megabytes = manifest.settings.actor.worlds, manifest.settings.replay.megabytes
sample = time_actor({}, 20)[-1]
time_actor({"memory.tracks": 0}, 20)
time_actor({"actor.worlds": 10 * worlds}, 2)
time_learner(sample, {})
time_learner(sample, {"learner.precision": "float32"})
time_learner(sample, {"replay.megabytes": 10 * megabytes})
