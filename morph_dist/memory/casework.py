"""Finds where memory fails. It needs no labels: tickets have said which views belong together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import Trace
from morph_dist.core.settings import EncoderSettings
from morph_dist.perception.lineage import Lineage, similarity
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.dossier import (
    Anchors,
    Dossier,
    Failure,
    Study,
    hit_shares,
    is_held_out,
)

SHORTLIST = 32
"""More than an identity has anchors, so that a rival is among them."""
MOST_STUDIED = 640
MOST_TRIED = 256
"""Of recent identities, and as many of old ones."""
_IDENTITIES_AT_ONCE = 128


class Standing(NamedTuple):
    hit_share: float
    rivals: list[int]
    """The identities that its views retrieve, nearest first."""


def standings(memory: Memory, lineage: Lineage, identities: Sequence[int]) -> list[Standing]:
    """How each identity fares against all of memory, by the keys that are stored."""
    starts = range(0, len(identities), _IDENTITIES_AT_ONCE)
    batches = (identities[at : at + _IDENTITIES_AT_ONCE] for at in starts)
    return [standing for batch in batches for standing in _standings(memory, lineage, batch)]


def dossier(
    memory: Memory, lineage: Lineage, first_recent: int, settings: EncoderSettings
) -> Dossier | None:
    """None unless a failure has lasted through both halves of the recent identities."""
    random = np.random.default_rng(memory.position)
    identities = [each for each, anchors in memory.anchors.items() if len(anchors) > 1]
    recent = [each for each in identities if each >= first_recent]
    # Before the first promotion nothing is old yet, so the earlier half stands in.
    recent = recent[-max(1, len(identities) // 2) :][-MOST_STUDIED * 3 // 2 :]
    old = random.permutation(identities[: len(identities) - len(recent)]).tolist()
    if len(recent) < 2:
        return None
    missed = [1 - standing.hit_share for standing in standings(memory, lineage, recent)]
    unearned = [(memory.traces[each][0].evidence[1:] <= 0).mean() for each in recent]
    rates: dict[Failure, float] = {
        "retrieval": _sustained(missed),
        "prediction": _sustained(unearned),
    }
    tolerances = {"retrieval": settings.tolerance, "prediction": settings.ticket_tolerance}
    failure = max(rates, key=lambda name: rates[name] / max(tolerances[name], 1e-9))
    if not rates[failure] > tolerances[failure]:
        return None

    def pick(held_out: bool, most: int) -> list[int]:
        groups = ([e for e in group if is_held_out(e) == held_out] for group in (recent, old))
        return [identity for group in groups for identity in group[:most]]

    studied, tried = pick(False, MOST_STUDIED), pick(True, MOST_TRIED)
    if not (studied and tried):
        return None
    found = standings(memory, lineage, studied)
    places = {identity: place for place, identity in enumerate(studied)}
    rivals = [
        next((places[each] for each in standing.rivals if each in places), place)
        for place, standing in enumerate(found)
    ]
    shares = np.array([standing.hit_share for standing in found])
    study = Study(failure, _gather(memory, studied, recent[0]), shares, np.array(rivals))
    return Dossier(study, _gather(memory, tried, recent[0]), rates[failure])


def _sustained(failures: Sequence[float]) -> float:
    return float(min(half.mean() for half in np.array_split(failures, 2)))


def _standings(memory: Memory, lineage: Lineage, identities: Sequence[int]) -> list[Standing]:
    anchors = np.concatenate([memory.anchors[identity] for identity in identities])
    keys, versions = memory.gallery.carried(anchors), memory.gallery.versions(anchors)
    distances, found = memory.gallery.search(keys, SHORTLIST)
    ends = np.cumsum([len(memory.anchors[identity]) for identity in identities])
    results = []
    for rows in np.split(np.arange(len(anchors)), ends[:-1]):
        is_rival = (found[rows] >= 0) & (found[rows, :, None] != anchors[rows]).all(2)
        cosines = np.where(is_rival, 1 - distances[rows] / 2, -1)
        own = similarity(keys[rows], keys[rows], versions[rows], lineage.maps)
        nearest = found[rows][is_rival][np.argsort(-cosines[is_rival])[:SHORTLIST]]
        rivals = list(dict.fromkeys(map(memory.identity_of, nearest.tolist())))
        results.append(Standing(hit_shares(own, cosines.max(1)), rivals))
    return results


def _gather(memory: Memory, identities: list[int], first_recent: int) -> Anchors:
    trace = Trace.join([each for identity in identities for each in memory.traces[identity]])
    anchors = np.concatenate([memory.anchors[identity] for identity in identities])
    identity = np.repeat(identities, [len(memory.anchors[each]) for each in identities])
    carried, versions = memory.gallery.carried(anchors), memory.gallery.versions(anchors)
    return Anchors(identity, trace.image, trace.pose, carried, versions, identity >= first_recent)
