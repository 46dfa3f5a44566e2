"""A learner on a GPU, with CUDA graphs and without, and the actors that it keeps up with.

python benchmarks/gpu.py [TASK...]

Each lesson takes in as many new steps as the default ratio of samples to inserts allows.
"""

import math
import sys
import time
from itertools import count
from unittest import mock

from morph_dist.cluster import assembly
from morph_dist.control.threads import threads
from morph_dist.core.presets import override
from morph_dist.core.records import Chunk
from morph_dist.core.settings import Settings
from morph_dist.learner import graphs

CHUNKS = 20
ROUNDS = 8
WARM_LESSONS = 8
LESSONS = 32


@threads(1)
def act(task: str, settings: Settings) -> tuple[list[Chunk], float]:
    spec = assembly.spec_of(task)
    weights = assembly.build_learner(spec, settings).networks.weights()
    actor = assembly.build_actor(task, spec, settings, 0, assembly.first_encoder(spec))
    actor.collect(weights)
    began = time.perf_counter()
    chunks = [actor.collect(weights).chunk for _ in range(CHUNKS)]
    return chunks, sum(chunk.step_count for chunk in chunks) / (time.perf_counter() - began)


def updates_a_second(task: str, settings: Settings, chunks: list[Chunk]) -> float:
    learner = assembly.build_learner(assembly.spec_of(task), settings)
    samples = ROUNDS * settings.learner.model_every * settings.learner.batch_size
    share = math.ceil(samples / settings.replay.samples_per_insert / chunks[0].step_count)
    numbers = count()
    for lesson in range(WARM_LESSONS + LESSONS):
        if lesson == WARM_LESSONS:
            began, first = time.perf_counter(), int(learner.networks.version)
        fresh = [Chunk(0, next(numbers), chunk.overlap, chunk.rows) for chunk in chunks[:share]]
        learner.train(fresh, ROUNDS)
    return (int(learner.networks.version) - first) / (time.perf_counter() - began)


for task in sys.argv[1:] or ["lift", "Humanoid-v5"]:
    on_cpu, on_gpu = (override(Settings(), {"learner.device": name}) for name in ("cpu", "cuda"))
    chunks, steps_a_second = act(task, on_cpu)
    rates = {"CPU": updates_a_second(task, on_cpu, chunks)}
    with mock.patch.object(graphs, "EAGER_CALLS", math.inf):
        rates["GPU, eager"] = updates_a_second(task, on_gpu, chunks)
    rates["GPU, graphs"] = updates_a_second(task, on_gpu, chunks)
    print(f"{task}: an actor makes {steps_a_second:,.0f} steps a second")
    for name, rate in rates.items():
        steps = rate * on_cpu.learner.batch_size / on_cpu.replay.samples_per_insert
        print(f"  {name}: {rate:.0f} updates a second, for {steps / steps_a_second:.1f} actors")
