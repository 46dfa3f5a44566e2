"""Candidates with known flaws, and what the gate says of them."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import special_ortho_group

from morph_dist.bench.migration.library import Library, cohort
from morph_dist.control.threads import threads
from morph_dist.core import files
from morph_dist.core.records import Weights
from morph_dist.core.reviews import Verdict
from morph_dist.core.settings import EncoderSettings
from morph_dist.learner.candidate import Candidate
from morph_dist.perception.solids.dossier import Dossier
from morph_dist.perception.solids.migration import nearest_map
from morph_dist.perception.solids.substrate import substrate_of
from morph_dist.reviewer.gate import judge_encoder
from morph_dist.reviewer.trial import measure

BETTER = "better, in a rotated basis"
VARIANTS = 5
_ROWS = "metric.output.weight"


@dataclass(frozen=True)
class Flaw:
    plant: Callable[["Nursery", float], Weights]
    """At a severity from 0 to 1."""
    blamed: str
    spared: tuple[str, ...] = ()


class Nursery:
    """Makes flawed candidates from a good one, so that the gate must find the flaw itself."""

    def __init__(
        self, promoted: Weights, case: Dossier, settings: EncoderSettings, seed: int
    ) -> None:
        self._promoted = promoted
        self._case = case
        self._settings = settings
        self._random = np.random.default_rng(seed)
        self._protected = substrate_of(promoted).lineage.size
        self._images = case.study.anchors.image[::4]
        self._old_keys = substrate_of(promoted).keys(self._images)[:, : self._protected]
        self._good = self._trained(settings)

    def verdict(self, candidate: Weights) -> Verdict:
        case = self._case
        return judge_encoder(measure(self._promoted, candidate, case.trial, case.study.failure))

    def better(self) -> Weights:
        return self._rotated(self._good)

    def collapsed(self, severity: float) -> Weights:
        left, sizes, right = np.linalg.svd(self._good[_ROWS][: self._protected], False)
        sizes[1 + round(7 * (1 - severity)) :] = 0
        rows = np.zeros_like(self._good[_ROWS])
        rows[: self._protected] = left * sizes @ right
        return self._rotated(self._good | {_ROWS: rows})

    def scrambled(self, severity: float) -> Weights:
        rows = self._good[_ROWS].copy()
        columns = np.flatnonzero(self._random.random(rows.shape[1]) < 0.2 + 0.8 * severity)
        rows[:, columns] = rows[:, self._random.permutation(columns)]
        return self._rotated(self._good | {_ROWS: rows})

    def overfitted(self, severity: float) -> Weights:
        updates = round(self._settings.updates * (0.5 + severity))
        settings = replace(self._settings, replay=0, migration=0, updates=updates)
        return self._rotated(self._trained(settings))

    def identity_damaged(self, severity: float) -> Weights:
        return self._rotated(self._shaken(_ROWS, 0.2 + 0.6 * severity))

    def dynamics_damaged(self, severity: float) -> Weights:
        """In the decoder or, for every other variant, in the residual head."""
        if round(severity * (VARIANTS - 1)) % 2:
            bias = self._good["residual.2.bias"] + np.float32(0.01 + 0.03 * severity)
            return self._rotated(self._good | {"residual.2.bias": bias})
        return self._rotated(self._shaken("decoder.net.4.weight", 0.3 + severity))

    def unchanged(self, severity: float) -> Weights:
        substrate = substrate_of(self._promoted)
        substrate.lineage.promote(np.eye(self._protected), self._protected)
        return self._rotated(substrate.weights()) if severity else substrate.weights()

    def not_finite(self, severity: float) -> Weights:
        names = sorted(name for name, array in self._good.items() if array.dtype.kind == "f")
        name = names[round(severity * (len(names) - 1))]
        array = self._good[name].copy()
        array.flat[self._random.integers(array.size)] = np.nan
        return self._good | {name: array}

    def _trained(self, settings: EncoderSettings) -> Weights:
        candidate = Candidate(self._promoted, self._case.study, settings).train()
        assert candidate
        return candidate

    def _shaken(self, name: str, share: float) -> Weights:
        array = self._good[name]
        noise = self._random.normal(0, share * array.std(), array.shape)
        return self._good | {name: array + noise.astype(np.float32)}

    def _rotated(self, candidate: Weights) -> Weights:
        """In a random basis, with the best Q that the studied anchors give."""
        rows, size = candidate[_ROWS].copy(), self._protected
        rows[:size] = special_ortho_group.rvs(size, random_state=self._random) @ rows[:size]
        substrate = substrate_of(candidate | {_ROWS: rows})
        step = nearest_map(self._old_keys, substrate.keys(self._images)[:, :size])
        lineage = substrate_of(self._promoted).lineage
        lineage.promote(step, substrate.lineage.size)
        return substrate.weights() | lineage.weights()


FLAWS = {
    "collapsed": Flaw(Nursery.collapsed, "identities", ("dynamics",)),
    "scrambled": Flaw(Nursery.scrambled, "migration", ("dynamics",)),
    "overfitted to recent objects": Flaw(Nursery.overfitted, "identities", ("dynamics",)),
    "identity damaged": Flaw(Nursery.identity_damaged, "identities", ("dynamics", "resonance")),
    "dynamics damaged": Flaw(Nursery.dynamics_damaged, "dynamics", ("identities", "migration")),
    "unchanged": Flaw(Nursery.unchanged, "remedy", ("identities", "migration", "dynamics")),
    "NaN": Flaw(Nursery.not_finite, "finite"),
}


@threads(1)
def gate(
    out: Path, seed: int, seeds: int, objects: int, settings: EncoderSettings
) -> dict[str, Any]:
    out.mkdir(parents=True, exist_ok=True)
    rows = [row for each in range(seed, seed + seeds) for row in _run(each, objects, settings)]
    files.write_json(out / "gate.json", rows)
    table = [
        {
            "candidate": kind,
            "count": len(ones := [row for row in rows if row["kind"] == kind]),
            "accepted": sum(row["passed"] for row in ones),
            "right_verdict_and_reason": sum(row["is_right"] for row in ones),
        }
        for kind in (*FLAWS, BETTER)
    ]
    false_accepts = sum(row["passed"] for row in rows if row["kind"] != BETTER)
    wrong_reasons = sum(
        not (row["passed"] or row["is_right"]) for row in rows if row["kind"] != BETTER
    )
    return {
        "ok": any(row["passed"] for row in rows) and not (false_accepts or wrong_reasons),
        "candidates": len(rows),
        "false_accepts": false_accepts,
        "false_rejects": sum(not row["passed"] for row in rows if row["kind"] == BETTER),
        "wrong_reasons": wrong_reasons,
        "table": table,
    }


def _run(seed: int, objects: int, settings: EncoderSettings) -> list[dict[str, Any]]:
    """Each variant comes after one more product line, and after the promotions so far."""
    rows = []
    library = Library(replace(settings, tolerance=0))
    for variant in range(-1, VARIANTS):
        print(f"Seed {seed}: product line {variant + 2} of {VARIANTS + 1}.", file=sys.stderr)
        for arrival in cohort(seed, variant + 1, objects):
            library.meet(arrival)
        if variant >= 0 and (case := library.inspect()):
            nursery = Nursery(library.substrate.weights(), case, settings, variant)
            good = nursery.verdict(better := nursery.better())
            rows.append({"seed": seed, "kind": BETTER, "is_right": good.passed} | vars(good))
            for kind, flaw in FLAWS.items():
                verdict = nursery.verdict(flaw.plant(nursery, variant / (VARIANTS - 1)))
                inherited = () if flaw.plant is Nursery.unchanged else good.failed
                is_spared = not set(verdict.failed).difference(inherited) & set(flaw.spared)
                is_right = flaw.blamed in verdict.failed and is_spared
                rows.append({"seed": seed, "kind": kind, "is_right": is_right} | vars(verdict))
            if good.passed:
                library.promote(better)
    return rows
