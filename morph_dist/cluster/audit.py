"""Checks what a run has stored against the rules that it was meant to keep."""

import hashlib
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from morph_dist.cluster.census import repeats
from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.journal import Change, Entry
from morph_dist.core.run import INHERITANCE, Run
from morph_dist.core.seeds import Purpose, purpose_of
from morph_dist.core.spec import SPLITS

Records = dict[int, dict[str, Any]]
"""The reviews of the releases."""


def damaged_files(run: Run, sound: Collection[str] = ()) -> tuple[int, list[str]]:
    """How many were checked, and what is wrong with them. A live run may remove some meanwhile.

    The blocks of replay that are named in `sound` have been checked already.
    """
    folder = run.folder
    records = [folder / "run.json", *sorted(folder.glob("reviews/[0-9]*.json"))]
    states = [*folder.glob("memory/[0-9]*.npz"), *folder.glob("checkpoints/[!.]*/[!.]*.npz")]
    records += sorted(run.dialogue.glob("said/[0-9]*.json"))
    states += run.dialogue.glob("things/[0-9]*.npz")
    states += folder.glob(INHERITANCE)
    readers: dict[Path, Callable[[], object]] = {
        **{path: partial(files.read_record, path) for path in records},
        **{path: partial(files.check_state, path) for path in sorted(states)},
        **{run.releases.path(n): partial(run.releases.load, n) for n in run.releases.kept()},
    }
    problems = []
    for path, read in readers.items():
        if path.name in sound:
            continue
        try:
            read()
        except MorphError as error:
            if path.exists():
                problems.append(str(error))
    return len(readers), problems


def journal_problems(changes: list[Change]) -> Iterator[str]:
    scored: dict[bytes, int] = {}
    for position, entry in enumerate(changes):
        if not isinstance(entry, Entry):
            continue
        where = f"Journal entry {position}, of identity {entry.identity},"
        trace = entry.trace[entry.trace.evidence != 0]
        frozen_at, scored_at = trace.ticket.T
        if (scored_at <= frozen_at).any():
            yield f"{where} has a ticket that was scored before it was frozen."
        if len(set(scored_at.tolist())) < len(trace):
            yield f"{where} has evidence counted twice: one moment settled two tickets."
        views = zip(trace.image, trace.pose, trace.ticket, strict=True)
        digests = (hashlib.sha256(b"".join(map(np.ndarray.tobytes, v))).digest() for v in views)
        if others := {scored.setdefault(digest, position) for digest in digests} - {position}:
            yield f"{where} has evidence counted twice: entry {min(others)} has the same view."


def step_problems(steps: np.ndarray) -> Iterator[str]:
    in_train = steps["split"] == SPLITS.index("train")
    faults = {
        "a ticket that was scored before it was frozen": (
            steps["scored_tick"] <= steps["frozen_tick"]
        ),
        "no score": ~np.isfinite(steps["score"]),
        "an episode that is in two splits": (
            ~in_train | (purpose_of(steps["seed"]) != Purpose.TRAIN)
        ),
    }
    for fault, is_at_fault in faults.items():
        if is_at_fault.any():
            first = steps[is_at_fault][0]
            where = f"first at step {first['step']} of the episode with seed {first['seed']}"
            yield f"Replay has {is_at_fault.sum():,} steps with {fault}, {where}."
    if twice := repeats(steps):
        yield f"Replay has evidence counted twice: {twice:,} steps are stored more than once."


def version_problems(
    records: Records, changes: list[Change], steps: np.ndarray | None, inherited: int = 0
) -> Iterator[str]:
    promoted = {0, *range(inherited), *(record["encoder_version"] for record in records.values())}
    used = {
        "The journal": {change.encoder_version for change in changes},
        "Replay": set() if steps is None else set(np.unique(steps["encoder_version"]).tolist()),
    }
    for place, versions in used.items():
        for version in sorted(versions - promoted):
            yield f"{place} has encoder version {version}, which no release has."


def release_problems(records: Records, changes: list[Change]) -> Iterator[str]:
    for number, record in records.items():
        if not record["verdict"]["passed"]:
            yield f"Release {number} did not pass its review."
        if (lost := record["journal_position"] - len(changes)) > 0:
            yield f"Release {number} rests on {lost:,} journal entries that are gone."
