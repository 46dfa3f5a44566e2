"""The parts of the control bench, and the gates."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from morph_dist.bench.control import ablations, comparison, predictions
from morph_dist.bench.control.latency import latency
from morph_dist.bench.control.reaching import reaching
from morph_dist.bench.control.trials import Condition, Contender
from morph_dist.control.planning.calibration import HORIZONS, Calibration
from morph_dist.control.released import networks_of
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, episode_seeds

PARTS = ("latency", "comparison", "calibration", "sensitivity", "ablations")
SHOWN = ("condition", "controller", "episodes", "successes", "interval", "drops", "falls")
HEADLINE_FACTOR = 5
"""The headline has this many times a condition's episodes."""
TIMED_FACTOR = 6


@threads(1)
def control(out: Path, run: Run, seed: int, count: int, parts: Sequence[str]) -> dict[str, Any]:
    """Each part's figures are written as soon as it ends."""
    for part in parts:
        if part not in PARTS:
            raise MorphError(
                f"Unknown part {part!r}.{suggestion(part, PARTS)} Give {', '.join(PARTS)}."
            )
    release, policy = _load(run)
    out.mkdir(parents=True, exist_ok=True)
    most = -(-HEADLINE_FACTOR * count // len(comparison.SEVERITIES))
    # Severities and frames are fitted on episodes of their own.
    tuning, all_seeds = np.split(episode_seeds(Purpose.EVAL, seed, count + most), [count])
    seeds, reaches = all_seeds[:count], all_seeds[: -(-count // 4)]
    disturbed = functools.cache(lambda: comparison.disturbed_conditions(policy, tuning))

    def compare() -> dict[str, Any]:
        severities = {name: dataclasses.asdict(c.disturbance) for name, c in disturbed().items()}
        result = comparison.compare(policy, disturbed(), all_seeds, count)
        _plot(result["rows"], out / "control.png")
        return {"severities": severities} | result

    def calibration() -> dict[str, Any]:
        fresh = predictions.coverage(policy, {"undisturbed": Condition()}, all_seeds)
        others = {"held-out": Condition("held-out")} | disturbed()
        stored = dataclasses.asdict(policy.calibration)
        return {
            "coverage": fresh + predictions.coverage(policy, others, seeds),
            "tables": stored["tables"],
            "value": stored["value"],
        }

    def ablate() -> dict[str, Any]:
        rows = policy.tape(Condition(), tuning)
        return {
            "variants": ablations.ablations(policy, disturbed(), seeds),
            "goals": ablations.goal_effects(policy, rows),
            "frame": ablations.frame_effects(policy, rows, reaches),
        }

    measures: dict[str, Callable[[], dict[str, Any]]] = {
        "latency": lambda: latency(policy, seeds, TIMED_FACTOR * count),
        "comparison": compare,
        "calibration": calibration,
        "sensitivity": lambda: {
            "reaching": reaching(policy, reaches),
            "flags": predictions.flags(policy, seeds),
        },
        "ablations": ablate,
    }
    results = {}
    for part in parts or PARTS:
        results[part] = measures[part]()
        files.write_json(out / f"{part}.json", results[part])
    missed = misses(results)
    return {"ok": not missed, "missed": missed, "release": release, **_summary(results)}


def misses(results: dict[str, Any]) -> list[str]:
    """The gates of the parts that were run. The better planner is the one that is judged."""
    gates = {}
    if timing := results.get("latency"):
        gates["over 25 ms at the 99th percentile"] = timing["stages"]["total"]["p99_ms"] <= 25
    if compared := results.get("comparison"):
        headline = compared["headline"]
        best = max(comparison.PLANNERS, key=lambda mode: headline[mode]["successes"])
        rate = headline["policy"]["successes"] / headline["policy"]["episodes"]
        gates["the disturbed policy is outside 60% to 80%"] = 0.6 <= rate <= 0.8
        gates["no planner halves the failures"] = headline[best]["failure_ratio"] <= 0.5
        for row in compared["rows"]:
            if row["controller"] == best:
                gates[f"{best} is worse on {row['condition']}"] = row["gain_interval"][1] >= 0
    for row in results.get("calibration", {}).get("coverage", ()):
        if row["condition"] == "undisturbed":
            name = f"the {row['horizon']} bound covers outside 93% to 97%"
            gates[name] = 0.93 <= (row["covered"] or 0) <= 0.97
    return [gate for gate, holds in gates.items() if not holds]


def _load(run: Run) -> tuple[int, Contender]:
    manifest = run.manifest()
    release = run.releases.load(None)
    networks = networks_of(manifest.task_spec, manifest.settings.network, release.weights)
    settings = dataclasses.replace(manifest.settings.planner, mode="off", deadline_ms=None)
    return release.number, Contender(networks, Calibration.of(release.weights), settings)


def _summary(results: dict[str, Any]) -> dict[str, Any]:
    """The files have the rest."""
    summary: dict[str, Any] = {}
    if timing := results.get("latency"):
        summary["p99_ms"] = {name: stage["p99_ms"] for name, stage in timing["stages"].items()}
        summary["most_candidates"] = timing["most_candidates"]
    if compared := results.get("comparison"):
        summary |= {f"headline, {name}": row for name, row in compared["headline"].items()}
        summary["table"] = [{name: row[name] for name in SHOWN} for row in compared["rows"]]
    if calibration := results.get("calibration"):
        fresh = calibration["coverage"][: len(HORIZONS)]
        summary["covered"] = {row["horizon"]: row["covered"] for row in fresh}
    if sensitivity := results.get("sensitivity"):
        summary["reaching"] = sensitivity["reaching"]
        summary["flagged"] = {row["change"]: row["any"] for row in sensitivity["flags"]}
    if ablated := results.get("ablations"):
        summary["ablations"] = {row["variant"]: row["successes"] for row in ablated["variants"]}
    return summary


def _plot(rows: list[dict[str, Any]], path: Path) -> None:
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    figure = Figure(figsize=(10, 2.4), layout="constrained")
    for axes, name in zip(
        figure.subplots(1, len(conditions), sharey=True), conditions, strict=True
    ):
        shown = [row for row in rows[::-1] if row["condition"] == name]
        rates = np.array([row["successes"] / row["episodes"] for row in shown])
        spans = np.abs(np.array([row["interval"] for row in shown]).T - rates)
        axes.barh([row["controller"] for row in shown], rates, xerr=spans)
        axes.set(title=name, xlim=(0, 1), xlabel="success")
    figure.savefig(path)
