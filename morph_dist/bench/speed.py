"""`morph bench speed`: each stage of training, alone on one core, beside what limits it."""

import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from morph_dist.cluster import assembly
from morph_dist.control.perceptron import Perceptron
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.core.presets import override
from morph_dist.core.records import Chunk, Weights
from morph_dist.core.settings import Settings
from morph_dist.core.spec import TaskSpec
from morph_dist.learner.learner import Learner

PRODUCT_SIZE = 1024
COPY_BYTES = 2**27
"""More than a cache holds, as replay is."""
Row = dict[str, Any]


@threads(1)
def speed(out: Path, task: str, chunks: int, settings: Settings) -> dict[str, Any]:
    """Rates are for each CPU second, so the learner's two threads count as one core."""
    settings = override(settings, {"learner.device": "cpu", "replay.store": "ring"})
    settings = override(settings, {"replay.shards": 0, "replay.address": None})
    spec = assembly.spec_of(task, settings.flaws)
    learner = assembly.build_learner(spec, settings)
    actor_row, made = _actor(task, spec, settings, learner.networks.weights(), chunks)
    table = [actor_row, *_replay(learner, made, settings), _learner(learner, made)]
    result = {"task": task, "learner": learner.hardware(), "table": table}
    out.mkdir(parents=True, exist_ok=True)
    files.write_json(out / "speed.json", result)
    _plot(table, out / "speed.png")
    return result


def _actor(
    task: str, spec: TaskSpec, settings: Settings, weights: Weights, count: int
) -> tuple[Row, list[Chunk]]:
    encoder = assembly.first_encoder(spec)
    with contextlib.closing(assembly.build_actor(task, spec, settings, 0, encoder)) as actor:
        actor.collect(weights)
        step, harvests, steps_s = actor.worlds.step, [], []

        def timed_step(*arguments: np.ndarray) -> Any:
            began = time.process_time()
            outcome = step(*arguments)
            steps_s.append(time.process_time() - began)
            return outcome

        with mock.patch.object(actor.worlds, "step", timed_step):
            whole_s = _cpu_s(lambda: harvests.append(actor.collect(weights)), count)
    chunks = [harvest.chunk for harvest in harvests if isinstance(harvest.chunk, Chunk)]
    steps = sum(chunk.step_count for chunk in chunks)
    return _row("actor", "decisions", steps, whole_s, sum(steps_s), "its worlds' steps"), chunks


def _replay(learner: Learner, chunks: list[Chunk], settings: Settings) -> list[Row]:
    """It is filled first, since a small one would sit in the cache."""
    store, chunk = learner.store, chunks[-1]
    assert store
    copies = int(settings.replay.megabytes * 1e6) // chunk.rows.nbytes + 1
    numbers = iter(range(2 * copies))

    def insert() -> None:
        store.insert(Chunk(1, next(numbers), chunk.overlap, chunk.rows))

    _cpu_s(insert, copies)
    source, target = np.ones((2, COPY_BYTES), np.uint8)
    byte_s = _cpu_s(lambda: np.copyto(target, source), 3) / (3 * COPY_BYTES)
    size, draws = settings.learner.batch_size * settings.learner.target_every, 20
    writing = _cpu_s(insert, copies), copies * chunk.rows.nbytes * byte_s
    reading = _cpu_s(lambda: store.sample(size, False), draws)
    least_s = draws * store.sample(size, False).nbytes * byte_s
    return [
        _row("replay in", "steps", copies * chunk.step_count, *writing, "a memory copy"),
        _row("replay out", "sequences", draws * size, reading, least_s, "a memory copy"),
    ]


def _learner(learner: Learner, chunks: list[Chunk]) -> Row:
    learner.train(chunks, 1)
    operations: list[int] = []
    for networks in (learner.networks, learner.targets):
        _count_operations(networks, operations)
    before = int(learner.networks.version)
    whole_s = _cpu_s(lambda: learner.train([], 4), len(chunks))
    square = torch.ones(PRODUCT_SIZE, PRODUCT_SIZE, dtype=learner.updates.dtype)
    product_s = min(_cpu_s(lambda: square @ square, 1) for _ in range(8))
    least_s = sum(operations) * product_s / (2 * PRODUCT_SIZE**3)
    updates = int(learner.networks.version) - before
    return _row("learner", "updates", updates, whole_s, least_s, "its perceptrons' products")


def _count_operations(networks: torch.nn.Module, operations: list[int]) -> None:
    def note(net: Perceptron, inputs: Any, options: dict[str, bool], out: Tensor) -> None:
        upper = net.second.numel() + net.last.numel()
        every = upper + net.first.numel()
        backward = (upper + every * (not options.get("frozen"))) * out.requires_grad
        operations.append(2 * out.shape[1] * (every + backward))

    for module in networks.modules():
        if isinstance(module, Perceptron):
            module.register_forward_hook(note, with_kwargs=True)


def _cpu_s(call: Callable[[], object], times: int) -> float:
    began = time.process_time()
    for _ in range(times):
        call()
    return time.process_time() - began


def _row(stage: str, unit: str, count: int, took_s: float, least_s: float, limit: str) -> Row:
    rates = {"a_second": round(count / took_s), "limit": round(count / least_s)}
    return {"stage": stage, "unit": unit, **rates, "share": least_s / took_s, "limit_is": limit}


def _plot(table: list[Row], path: Path) -> None:
    figure = Figure(figsize=(6, 2), layout="constrained")
    axes = figure.subplots()
    axes.barh([row["stage"] for row in table], [row["share"] for row in table])
    axes.set(xlabel="share of the limit", xlim=(0, 1))
    figure.savefig(path)
