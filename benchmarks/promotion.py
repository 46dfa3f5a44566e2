"""Times each part of a promotion that could hold an actor up: python benchmarks/promotion.py FOLDER

Memory has 100,000 identities of two anchors, which are real views in shifted colours, and replay
1,000,000 steps. The roles are the product's, on one core, and what they exchange is pickled.
"""

import dataclasses
import pickle
import sys
import time
from collections import defaultdict

import numpy as np

from morph_dist.bench.migration.library import Library, cohort
from morph_dist.cluster import assembly
from morph_dist.cluster.outages import Disk
from morph_dist.cluster.registry import Registry
from morph_dist.control.threads import threads
from morph_dist.core.journal import Entry
from morph_dist.core.presets import override
from morph_dist.core.run import Run, Status
from morph_dist.core.settings import Settings
from morph_dist.memory.chores import Inspect, Refresh

IDENTITIES = 100_000
STEPS = 1_000_000
longest = defaultdict(float)


def timed(name, work, *arguments):
    began = time.perf_counter()
    result = work(*pickle.loads(pickle.dumps(arguments, 5)))
    longest[name] = max(longest[name], time.perf_counter() - began)
    return result


def entries(library, random):
    traces = [library.meet(arrival).trace[:2] for arrival in cohort(0, 0, 100)]
    for identity in range(IDENTITIES):
        trace = traces[identity % len(traces)]
        image = trace.image.copy()
        image[:, :2] = (image[:, :2] * random.uniform(0.5, 1, (2, 1, 1))).astype(np.float16)
        key = library.substrate.keys(image)
        yield Entry(identity, dataclasses.replace(trace, image=image, key=key), 0)


@threads(1)
def main(folder):
    changes = {"replay.megabytes": 2000, "encoder.tolerance": 0}
    run, settings, spec = Run(folder), override(Settings(), changes), assembly.spec_of("fetch")
    encoder = assembly.first_encoder(spec)
    registry = Registry(run.journal(), encoder, Disk(settings.recovery, print), Status())
    registry.entries += entries(Library(settings.encoder), np.random.default_rng(0))
    owner, learner = assembly.build_owner(settings), assembly.build_learner(spec, settings)
    actor = assembly.build_actor("fetch", spec, settings, 0, encoder)
    weights = learner.networks.weights()
    owner.hear(registry.news_from(0))
    chunk = actor.collect(weights, None, registry.news_from(0)).chunk
    for number in range(STEPS // chunk.step_count * 2):
        if learner.store.level().steps < STEPS:
            learner.store.insert(dataclasses.replace(chunk, number=number))
    print(f"{len(owner.memory):,} identities and {learner.store.level().steps:,} steps")

    def latest():
        return registry.news_from(len(registry.entries))

    for _ in range(3):
        timed("an actor's chunk, before", actor.collect, weights, None, latest())
    case = timed("memory finds the failure", owner.work, latest(), Inspect(0, settings.encoder))
    study, candidate = (encoder, case.dossier.study), None
    while candidate is None:
        candidate = timed("the learner's pause", learner.train, [], 0, (), study).encoder
        study = None
    timed("the driver writes the release", run.releases.add, weights, candidate, {})
    registry.promote(candidate)
    heard, start = len(registry.entries), 0
    timed("an actor takes up the encoder", actor._attention.hear, latest())
    while start is not None:
        chore = Refresh(settings.encoder.backfill, start)
        report = timed("memory's job of backfill", owner.work, latest(), chore)
        timed("the driver journals it", registry.take, chore, report.changes)
        start = report.resume_at
    news = registry.news_from(heard)
    timed("an actor takes up the whole backfill at once", actor._attention.hear, news)
    for _ in range(3):
        timed("an actor's chunk, after", actor.collect, weights, None, latest())
    for name, seconds in longest.items():
        print(f"{seconds:7.3f} s  {name}")


if __name__ == "__main__":
    main(sys.argv[1])
