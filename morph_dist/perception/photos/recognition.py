"""From encounters to identities, and to the entries that record them."""

import dataclasses
import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from morph_dist.core.errors import MorphError
from morph_dist.core.journal import Entry, Trace
from morph_dist.perception.memory import Memory
from morph_dist.perception.photos.senses import VERSION, senses
from morph_dist.perception.photos.survey import Survey
from morph_dist.perception.photos.walk import Vigilance

MOST_STORED_VIEWS = 100_000


class Finding(NamedTuple):
    """What one encounter has shown about the others."""

    same: set[int]
    alike: set[int]
    """Those that its first view resembles, which is no evidence."""
    evidence: np.ndarray


def recognise(
    encounters: Sequence[np.ndarray], memory: Memory
) -> tuple[list[int | None], list[Entry]]:
    """Each encounter's identity, or None, and the entries that were applied to `memory`.

    An encounter is its views. One whose views have all been given before adds nothing.
    """
    seen = set(_owners(memory))
    fresh = []
    for views in encounters:
        digests = set(map(_digest, views))
        if not digests <= seen:
            fresh.append(_trace(views))
        seen |= digests
    if len(seen) > MOST_STORED_VIEWS:
        raise MorphError(
            f"Memory would hold more than {MOST_STORED_VIEWS:,} views. Start another with --memory."
        )
    entries = _learn(fresh, memory) if fresh else []
    for entry in entries:
        memory.apply(entry)
    owners = _owners(memory)
    found = [{owners.get(_digest(view)) for view in views} for views in encounters]
    return [identities.pop() if len(identities) == 1 else None for identities in found], entries


def _learn(fresh: list[Trace], memory: Memory) -> list[Entry]:
    stored = [(identity, trace) for identity, traces in memory.traces.items() for trace in traces]
    traces = [*(trace for _, trace in stored), *fresh]
    findings = _examine(traces)
    groups = DisjointSet(range(len(traces)))
    first_of: dict[int, int] = {}
    for encounter, (identity, _) in enumerate(stored):
        groups.merge(encounter, first_of.setdefault(identity, encounter))
    for encounter, finding in enumerate(findings):
        for other in finding.same:
            groups.merge(encounter, other)

    entries = []
    numbers: dict[int, int] = {}
    for identity, encounter in sorted(first_of.items()):
        oldest = numbers.setdefault(groups[encounter], identity)
        if oldest != identity:
            entries.append(Entry(oldest, fresh[0][:0], VERSION, absorbs=(identity,)))
    arrivals = range(len(stored), len(traces))
    lone = {at for at in arrivals if len(traces[at]) == 1 and groups.subset_size(at) == 1}
    unused = itertools.count(memory.next_identity)
    for encounter in arrivals:
        # Nothing can test a lone photograph, so it stays UNKNOWN if it resembles one that is kept.
        if encounter in lone and findings[encounter].alike - lone:
            continue
        lone.discard(encounter)
        if groups[encounter] not in numbers:
            numbers[groups[encounter]] = next(unused)
        trace = dataclasses.replace(traces[encounter], evidence=findings[encounter].evidence)
        entries.append(Entry(numbers[groups[encounter]], trace, VERSION))
    return entries


def _examine(traces: list[Trace]) -> list[Finding]:
    """Old encounters are walked again: only they can confirm a single new photograph."""
    # In an order of their own, the same encounters give the same survey however they arrived.
    order = sorted(range(len(traces)), key=lambda at: _digest(traces[at].image))
    survey = Survey([traces[at] for at in order])
    vigilance = Vigilance(survey)
    findings = []
    for encounter in np.argsort(order).tolist():
        views = survey.views(encounter)
        same = survey.originals(views[0]) if len(views) == 1 else []
        evidence = np.zeros(len(views), np.float32)
        for view, other, earned in vigilance.confirmations(encounter):
            same.append(other)
            evidence[view - views[0]] = max(evidence[view - views[0]], earned)
        alike = {order[one.encounter] for one in vigilance.proposals(views[0], radii=1)}
        findings.append(Finding({order[other] for other in same}, alike, evidence))
    return findings


def _digest(views: np.ndarray) -> bytes:
    return hashlib.sha256(views.tobytes()).digest()


def _owners(memory: Memory) -> dict[bytes, int]:
    return {
        _digest(view): identity
        for identity, traces in memory.traces.items()
        for trace in traces
        for view in trace.image
    }


def _trace(views: np.ndarray) -> Trace:
    keys = senses().key(senses().encode(views))
    poses = np.tile(np.eye(4, dtype=np.float32), (len(views), 1, 1))
    return Trace(views, keys, poses, np.zeros(len(views), np.float32), np.zeros((len(views), 2)))
