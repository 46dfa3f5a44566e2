"""`morph bench faults`: seeded faults in real runs, and what each costs."""

import importlib
import importlib.util
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from morph_dist.bench import sandbox
from morph_dist.core import files
from morph_dist.core.errors import MorphError, suggestion

MOST_RECOVERY_S = 30.0
_ANYWHERE = (
    "kill-actor",
    "kill-learner",
    "kill-reviewer",
    "kill-memory",
    "kill-driver",
    "freeze-actor",
    "full-disk",
    "truncate-checkpoint",
    "corrupt-checkpoint",
)
KINDS = (*_ANYWHERE, "kill-replay", "lose-node", "cut-link")
LAYOUTS: dict[str, tuple[int, dict[str, Any]]] = {
    "local": (1, {}),
    "shards": (2, {"replay.shards": 2}),
    "reverb": (2, {"replay.store": "reverb"}),
}
"""Each one's number of nodes, and its settings."""
SMALL = {
    "checkpoint_minutes": 0.1,
    "actor": {"worlds": 4, "chunk_steps": 16},
    "replay": {
        "megabytes": 30,
        "warmup_steps": 100,
        "samples_per_insert": 4,
        "most_samples_per_insert": 4,
    },
    "network": {"width": 32, "core_size": 4},
    "learner": {"batch_size": 32, "model_batch_size": 8, "model_every": 8, "precision": "float32"},
    "reviewer": {"episodes": 2},
}


def faults(
    out: Path,
    seed: int,
    count: int,
    kinds: Sequence[str],
    layouts: Sequence[str],
    config: Sequence[Path],
) -> dict[str, Any]:
    if not layouts:
        layouts = [n for n in LAYOUTS if n != "reverb" or importlib.util.find_spec("reverb")]
    dealt = deal(seed, count, kinds or KINDS, layouts)
    if "reverb" in dealt:
        importlib.import_module("morph_dist.replay.reverb_library")
    sandbox.check_available()
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        scratch, stages = Path(name), {}
        files.write_json(scratch / "small.yaml", SMALL)
        for layout, chosen in dealt.items():
            nodes, settings = LAYOUTS[layout]
            files.write_json(scratch / f"{layout}.yaml", settings)
            presets = [*(config or [scratch / "small.yaml"]), scratch / f"{layout}.yaml"]
            flags = ["--config", *map(str, presets)]
            stages[layout] = {"nodes": nodes, "flags": flags, "faults": chosen}
        files.write_json(scratch / "plan.json", {"seed": seed, "out": str(out), "layouts": stages})
        sandbox.run_inside("morph_dist.bench.ordeal", scratch)
        records = files.read_json(scratch / "records.json")
    files.write_json(out / "faults.json", records)
    _plot(records, out / "faults.png")
    return summary(records)


def deal(
    seed: int, count: int, kinds: Sequence[str], layouts: Sequence[str]
) -> dict[str, list[str]]:
    """Each layout's faults. Every possible pair comes once before any comes again."""
    for given, known in ((kinds, KINDS), (layouts, LAYOUTS)):
        for name in set(given) - set(known):
            raise MorphError(f"{name!r} is not one of {', '.join(known)}.{suggestion(name, known)}")
    pairs = [(at, k) for at in layouts for k in kinds if k in _ANYWHERE or LAYOUTS[at][0] > 1]
    if not pairs:
        raise MorphError("None of these faults can happen in a local run. Add another layout.")
    random = np.random.default_rng(seed)
    order = np.concatenate([random.permutation(len(pairs)) for _ in range(count // len(pairs) + 1)])
    dealt: dict[str, list[str]] = {}
    for index in order[:count]:
        layout, fault = pairs[index]
        dealt.setdefault(layout, []).append(fault)
    return dealt


def summary(records: list[dict[str, Any]]) -> dict[str, Any]:
    """`problems` are wrong on any machine. `late` ones depend on its speed."""
    problems = [f"{r['layout']}, {r['fault']}: {p}" for r in records for p in r["problems"]]
    timed = [record for record in records if "recovery_s" in record]
    late = sum(r["recovery_s"] > MOST_RECOVERY_S or r["lost_s"] > r["interval_s"] for r in timed)
    table = []
    for fault in KINDS:
        if group := [record for record in timed if record["fault"] == fault]:
            seconds = [record["recovery_s"] for record in group]
            table.append(
                {
                    "fault": fault,
                    "count": len(group),
                    "median_recovery_s": statistics.median(seconds),
                    "longest_recovery_s": max(seconds),
                    "most_lost_s": max(record["lost_s"] for record in group),
                }
            )
    return {
        "ok": not problems and not late,
        "faults": len(records),
        "layouts": sorted({record["layout"] for record in records}),
        "identities": max(record.get("identities", 0) for record in records),
        "problems": problems,
        "late": late,
        "table": table,
    }


def _plot(records: list[dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for shift, layout in enumerate(LAYOUTS, -1):
        timed = [r for r in records if r["layout"] == layout and "recovery_s" in r]
        rows = [KINDS.index(record["fault"]) + 0.2 * shift for record in timed]
        axes.scatter([record["recovery_s"] for record in timed], rows, s=14, label=layout)
    axes.axvline(MOST_RECOVERY_S, color="grey", linestyle=":")
    axes.set_yticks(range(len(KINDS)), KINDS)
    axes.set_xlabel("seconds until training goes on")
    axes.set_xlim(left=0)
    axes.invert_yaxis()
    axes.legend()
    figure.savefig(path)
