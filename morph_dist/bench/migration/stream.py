"""Promotions over a stream of new product lines, and what becomes of the first line."""

import statistics
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from morph_dist.bench.migration.library import Arrival, Library, cohort
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.core.settings import EncoderSettings
from morph_dist.perception.solids.dossier import is_held_out
from morph_dist.perception.solids.inquiry import UNKNOWN, Sighting
from morph_dist.reviewer.gate import judge_encoder
from morph_dist.reviewer.trial import measure

PRODUCT = "MORPH"
NO_ESCROW = "escrow off"
MOST_RE_ENCODED = 0.1
MOST_GAP = 0.01
MOST_TRIES = 2
"""Cohorts for each promotion that is wanted."""
BASELINES: dict[str, dict[str, float]] = {
    "no migration": {"migration": 0, "replay": 0},
    "replay alone": {"migration": 0},
    "migration without replay": {"replay": 0},
    "frozen encoder": {"tolerance": 1, "ticket_tolerance": 1},
    NO_ESCROW: {},
}
SHOWN = ("oldest", "oldest_re_encoded", "re_encoded_share", "hard_before", "hard_after", "merged")

Cohort = list[tuple[Arrival, Sighting]]


@threads(1)
def migration(
    out: Path, seed: int, seeds: int, objects: int, promotions: int, settings: EncoderSettings
) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    # The gallery grows evenly, so these shares add up to the most that may be re-encoded.
    settings = replace(settings, backfill=MOST_RE_ENCODED * 2 / (promotions + 1))
    runs = {each: _run(each, objects, promotions, settings) for each in range(seed, seed + seeds)}
    files.write_json(out / "migration.json", runs)
    _plot(runs, out / "migration.png")
    table = [
        {"method": method}
        | {name: statistics.fmean(run[method][name] for run in runs.values()) for name in SHOWN}
        for method in runs[seed]
    ]
    missed = [
        f"seed {each}: {gate}"
        for each, run in runs.items()
        for gate in misses(run[PRODUCT], promotions)
    ]
    held_back = [len(run[PRODUCT]["held_back"]) for run in runs.values()]
    return {"ok": not missed, "missed": missed, "held_back": held_back, "table": table}


def misses(figures: dict[str, Any], promotions: int) -> list[str]:
    gates = {
        f"under {promotions} promotions": figures["promotions"] >= promotions,
        "the oldest are over 1 point behind re-encoding": (
            figures["oldest"] >= figures["oldest_re_encoded"] - MOST_GAP
        ),
        "over 10% is re-encoded": figures["re_encoded_share"] <= MOST_RE_ENCODED,
        "hard cases do not improve": figures["hard_after"] > figures["hard_before"],
    }
    return [gate for gate, holds in gates.items() if not holds]


def _run(seed: int, objects: int, promotions: int, settings: EncoderSettings) -> dict[str, Any]:
    """The baselines get the same encounters, and are promoted unreviewed whenever MORPH is."""
    print(f"Seed {seed}: {PRODUCT}.", file=sys.stderr)
    product = _Course(Library(settings))
    stream: list[tuple[Cohort, bool]] = []
    while product.promotions < promotions and len(stream) < MOST_TRIES * promotions:
        met = ((each, product.library.meet(each)) for each in cohort(seed, len(stream), objects))
        arrivals = [(arrival, sighting) for arrival, sighting in met if sighting]
        stream.append((arrivals, product.improve(arrivals, is_reviewed=True)))
    results = {PRODUCT: product.figures()}
    for method, changes in BASELINES.items():
        print(f"Seed {seed}: {method}.", file=sys.stderr)
        course = _Course(Library(replace(settings, **changes)))  # type: ignore[arg-type]
        threshold = _best_threshold(stream[0][0], settings) if method == NO_ESCROW else None
        for arrivals, is_promoted in stream:
            for arrival, sighting in arrivals:
                course.admit(arrival, sighting, threshold)
            course.improve(arrivals, is_reviewed=False, is_wanted=is_promoted)
        results[method] = course.figures()
    return results


class _Course:
    """One method on its way through the stream."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self.promotions = 0
        self._oldest: list[Arrival] = []
        self._objects = 0
        self._first_new = 0
        self._curve: list[float] = []
        self._hard: list[tuple[float, float]] = []
        self._held_back: list[str] = []

    def admit(self, arrival: Arrival, sighting: Sighting, threshold: float | None) -> None:
        """With a `threshold`, no ticket counts: keys alone say whether a thing is known."""
        if threshold is not None:
            identity, distance = self.library.nearest(sighting)
            sighting = replace(sighting, identity=identity if distance < threshold else UNKNOWN)
        self.library.admit(arrival, sighting)

    def improve(self, cohort: Cohort, is_reviewed: bool, is_wanted: bool = True) -> bool:
        """The hard cases are the new objects that were held out, each known by one view."""
        library, arrivals = self.library, [arrival for arrival, _ in cohort]
        self._oldest = self._oldest or arrivals
        self._objects += len(arrivals)
        new = range(self._first_new, library.memory.next_identity)
        self._first_new = new.stop
        trained = {library.founders[each] for each in new if not is_held_out(each)}
        unseen = [arrival for arrival in arrivals if arrival.number not in trained]
        before = library.one_shot(unseen)
        case = library.inspect() if is_wanted else None
        if case:
            candidate = library.train(case)
            if is_reviewed:
                trial = measure(
                    library.substrate.weights(), candidate, case.trial, case.study.failure
                )
                if not (is_wanted := (verdict := judge_encoder(trial)).passed):
                    self._held_back.append(verdict.reason)
            if is_wanted:
                library.promote(candidate)
                self.promotions += 1
        is_wanted &= bool(case) or not is_reviewed
        if is_wanted:
            self._hard.append((before, library.one_shot(unseen)))
        self._curve.append(library.top_1(self._oldest))
        return is_wanted

    def figures(self) -> dict[str, Any]:
        library = self.library
        before, after = np.mean(self._hard or [(0, 0)], 0).tolist()
        return {
            "promotions": self.promotions,
            "held_back": self._held_back,
            "oldest": self._curve[-1],
            "oldest_re_encoded": library.top_1(self._oldest, is_re_encoded=True),
            "re_encoded_share": library.re_encoded / len(library.memory.gallery),
            "hard_before": before,
            "hard_after": after,
            "merged": 1 - len(library.memory) / self._objects,
            "curve": self._curve,
        }


def _best_threshold(cohort: Cohort, settings: EncoderSettings) -> float:
    """The distance that would best tell returns from strangers among the first objects."""
    library = Library(settings)
    strangers = []
    for arrival, sighting in cohort:
        strangers.append(library.nearest(sighting)[1])
        library.admit(arrival, replace(sighting, identity=UNKNOWN))
    queries = (replace(s, trace=replace(s.trace, image=a.queries)) for a, s in cohort)
    returns = np.array([library.nearest(sighting)[1] for sighting in queries])
    errors = (returns[:, None] >= returns).sum(0) + (np.c_[strangers] < returns).sum(0)
    return float(returns[errors.argmin()])


def _plot(runs: dict[int, dict[str, Any]], path: Path) -> None:
    figure = Figure(figsize=(3.2 * len(runs) + 2, 3), layout="constrained")
    panels = figure.subplots(1, len(runs), sharey=True, squeeze=False)[0]
    for axes, (seed, run) in zip(panels, runs.items(), strict=True):
        for method, figures in run.items():
            axes.plot(np.arange(len(figures["curve"])) + 1, figures["curve"], label=method)
        axes.set(title=f"seed {seed}", xlabel="product lines met")
    panels[0].set_ylabel("top-1 on the first line")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    figure.savefig(path)
