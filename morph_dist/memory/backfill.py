"""Re-encodes old anchors after a promotion, a little at a time and worst first."""

import numpy as np

from morph_dist.core.journal import Backfill, Trace
from morph_dist.memory.casework import standings
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.substrate import Substrate

IDENTITIES_PER_JOB = 1024


def backfill(
    memory: Memory, substrate: Substrate, share: float, start: int
) -> tuple[list[Backfill], int | None]:
    """Work on the identities from `start` on. Gives the changes, and where to go on, if anywhere.

    Those whose keys the encoder has partly left behind, as in a consolidation or a rollback, are
    all made anew. Of those that only lack its new block, `share` is, counting any that have been.
    The worst fail most often, weighed by the square of how many values they lack.
    """
    lineage, gallery = substrate.lineage, memory.gallery
    end = min(start + IDENTITIES_PER_JOB, memory.next_identity)
    present = [each for each in range(start, end) if memory.anchors.get(each)]
    known = range(len(lineage.sizes))
    loses, lacks = (np.array([*map(test, known)]) for test in (lineage.loses, lineage.lacks))
    versions = {each: gallery.versions(np.array(memory.anchors[each])) for each in present}
    chosen = [each for each in present if loses[versions[each]].any()]
    lacking = [e for e in present if lacks[versions[e]].any() and not loses[versions[e]].any()]
    done = sum(memory.backfilled.get(each) == lineage.version for each in present)
    if (room := int(share * (len(lacking) + done)) - done) > 0:
        missed = np.array([1 - each.hit_share for each in standings(memory, lineage, lacking)])
        lacked = np.array([lineage.size - lineage.sizes[versions[each]].min() for each in lacking])
        worst = np.argsort(-missed * lacked**2, kind="stable")[:room]
        chosen += [lacking[place] for place in worst]
    changes = []
    if chosen:
        images = Trace.join([trace for each in chosen for trace in memory.traces[each]]).image
        anchors = np.concatenate([memory.anchors[each] for each in chosen])
        changes.append(Backfill(anchors, substrate.keys(images), lineage.version))
    return changes, end if end < memory.next_identity else None
