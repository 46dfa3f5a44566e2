"""`morph bench capacity`: what one replay shard and the weight broadcast can carry."""

import contextlib
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from matplotlib.figure import Figure

from morph_dist.bench.producer import Producer
from morph_dist.cluster import assembly
from morph_dist.cluster.needs import check_replay
from morph_dist.cluster.pool import Needs, Pool
from morph_dist.cluster.ray_pool import RayPool
from morph_dist.cluster.ray_session import ray_session
from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.presets import override
from morph_dist.core.protocols import Store
from morph_dist.core.records import Chunk, Weights
from morph_dist.core.settings import Settings

SHARD = "replay 0"
CHUNKS = 640
ROUNDS = 100
BROADCASTS = 30
# Reverb's limiter leaves room in proportion to the actors, and here nothing samples meanwhile.
_ONE_SHARD = {"replay.shards": 1, "actors": 1024, "recovery.placement_s": 600}


def capacity(out: Path, producers: int, settings: Settings) -> dict[str, Any]:
    settings = override(settings, _ONE_SHARD | {"replay.address": None})
    spec = assembly.spec_of("lift", settings.flaws)
    check_replay(spec, settings, is_new=True)
    weights = assembly.build_learner(spec, settings).networks.weights()
    actor = assembly.build_actor("lift", spec, settings, 0, assembly.first_encoder(spec))
    chunk = [actor.collect(weights).chunk for _ in range(2)][-1]
    assert isinstance(chunk, Chunk)
    names = [f"producer {index}" for index in range(producers)]
    with ray_session(None), contextlib.closing(RayPool(settings.recovery)) as pool:
        pool.start(SHARD, assembly.shard_factory(spec, settings, 0), Needs())
        for index, name in enumerate(names):
            pool.start(name, partial(Producer, chunk, index), Needs())
        shard = psutil.Process(_gather(pool, [SHARD, *names])[SHARD].pid)
        store: Store = pool.link(SHARD)
        if settings.replay.store == "reverb":
            store = assembly.reverb_at(f"localhost:{pool.call(SHARD, 'port')}", spec, settings)
        _everyone(pool, names, "write", store, 1)
        counts = sorted({max(1, producers // share) for share in (32, 8, 2, 1)})
        table = [_row(pool, names[:count], store, shard, chunk, weights) for count in counts]
        size = settings.learner.batch_size * settings.learner.model_every
        _, sampling_s = _timed(lambda: [store.sample(size, False) for _ in range(ROUNDS)], shard)
    result = {
        "store": settings.replay.store,
        "chunk_megabytes": chunk.rows.nbytes / 1e6,
        "weights_megabytes": sum(array.nbytes for array in weights.values()) / 1e6,
        "sequences_per_shard_cpu_s": round(ROUNDS * size / sampling_s),
        "table": table,
    }
    out.mkdir(parents=True, exist_ok=True)
    files.write_json(out / "capacity.json", result)
    _plot(table, out / "capacity.png")
    return result


def _row(
    pool: Pool,
    names: list[str],
    store: Store,
    shard: psutil.Process,
    chunk: Chunk,
    weights: Weights,
) -> dict[str, Any]:
    each = max(1, CHUNKS // len(names))
    steps = each * len(names) * chunk.step_count
    writing_s, shard_s = _timed(lambda: _everyone(pool, names, "write", store, each), shard)

    def broadcast() -> None:
        for _ in range(BROADCASTS):
            _everyone(pool, names, "adopt", pool.share(weights))

    broadcast_s, driver_s = _timed(broadcast, psutil.Process())
    return {
        "producers": len(names),
        "steps_per_s": round(steps / writing_s),
        "steps_per_shard_cpu_s": round(steps / shard_s),
        "broadcast_ms": 1000 * broadcast_s / BROADCASTS,
        "jobs_per_driver_cpu_s": round(BROADCASTS * len(names) / driver_s),
    }


def _timed(work: Callable[[], object], process: psutil.Process) -> tuple[float, float]:
    """The wall-clock seconds, and the CPU seconds of that process."""
    began, used = time.perf_counter(), sum(process.cpu_times()[:2])
    work()
    return time.perf_counter() - began, sum(process.cpu_times()[:2]) - used


def _everyone(pool: Pool, names: list[str], method: str, *arguments: object) -> None:
    for name in names:
        pool.submit(name, method, *arguments)
    _gather(pool, names)


def _gather(pool: Pool, names: Iterable[str]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    while results.keys() < set(names):
        for role, result in pool.finished(1.0):
            if isinstance(result, Exception):
                raise MorphError(f"The benchmark failed. {role}: {result}")
            results[role] = result
    return results


def _plot(table: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    panels = (["steps_per_s", "steps_per_shard_cpu_s"], ["broadcast_ms"])
    for axes, columns in zip(figure.subplots(1, 2), panels, strict=True):
        for column in columns:
            points = [(row["producers"], row[column]) for row in table]
            axes.plot(*zip(*points, strict=True), marker="o", label=column)
        axes.set_xlabel("producers")
        axes.set_ylim(bottom=0)
        axes.legend()
    figure.savefig(path)
