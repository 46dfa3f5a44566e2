"""From a view to the identities and poses that might explain it. Nothing here is evidence."""

import math
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from morph_dist.core.motion import carry, upright
from morph_dist.perception.memory import Hit
from morph_dist.perception.solids.alignment import align
from morph_dist.perception.solids.crops import COVERED, OWN, OWNER, View
from morph_dist.perception.solids.shapes import Shape, Shapes, views_of
from morph_dist.perception.solids.substrate import Substrate

SHORTLIST = 24
MOST_IDENTITIES = 4
MOST_POSES = 3
"""Of one identity, for one view."""
SAME_POSE_RAD = math.radians(25)
NEAR_MISS = 0.55
GOOD_FIT = 0.95
STEPS = 10
REFINING_STEPS = 4
LEAST_SHARED_PIXELS = 6


class Hypothesis(NamedTuple):
    identity: int
    shape: Shape
    pose: np.ndarray
    """From the identity's frame to the thing's."""
    may_tilt: bool
    explained: float = 0.0
    """The share of the points that it was last aligned to."""
    partner: int = OWN
    """The slot of another track that it owns as well."""

    def sketch(self, frame: np.ndarray) -> np.ndarray:
        return self.shape.sketch(np.linalg.solve(self.pose, frame))

    def aligned(self, points: np.ndarray, steps: int = REFINING_STEPS) -> "Hypothesis":
        fit = align(self.shape.surface, points, self.pose, steps, self.may_tilt)
        return self._replace(pose=fit.pose, explained=fit.explained)

    def passes(self, vigilance: float) -> bool:
        """Tipped over, an identity can hide what is wrong on its unseen underside."""
        if not self.may_tilt:
            return self.explained >= vigilance
        is_tipped = self.pose[2, 2] < math.cos(SAME_POSE_RAD)
        return is_tipped and self.explained >= max(vigilance, GOOD_FIT)

    def is_covered_by(self, seen: Shape) -> bool:
        cosines = self.shape.viewpoints @ self.pose[:3, :3].T @ seen.viewpoints.T
        return bool(cosines.max(1).min() > math.cos(SAME_POSE_RAD))

    def is_like(self, other: "Hypothesis") -> bool:
        cosine = (np.vdot(self.pose[:3, :3], other.pose[:3, :3]) - 1) / 2
        return self.identity == other.identity and cosine > math.cos(SAME_POSE_RAD)


def propose(
    substrate: Substrate,
    shapes: Shapes,
    view: View,
    seen: np.ndarray,
    known: list[Hypothesis],
    vigilance: float,
) -> list[Hypothesis]:
    """Those not `known` that explain a `vigilance` share of the points `seen`, best first."""
    hits = shapes.memory.shortlist(substrate.keys(view.image[None]), SHORTLIST)[0]
    by_identity: dict[int, list[Hit]] = {}
    for hit in hits:
        by_identity.setdefault(hit.identity, []).append(hit)
    tried = list(known)
    is_first = len(seen) == len(view.points)

    def consider(guess: Hypothesis) -> float:
        """Gives the share of the points that it comes to explain."""
        if like := next(filter(guess.is_like, tried), None):
            return like.explained
        found = guess.aligned(seen, STEPS)
        if found.passes(vigilance) and not any(map(found.is_like, tried)):
            tried.append(found)
        return found.explained

    for identity, its_hits in list(by_identity.items())[:MOST_IDENTITIES]:
        shape = shapes[identity]
        anchors = [views_of(hit.trace[[hit.anchor]])[0] for hit in its_hits[:MOST_POSES]]
        guess = partial(Hypothesis, identity, shape, may_tilt=False)
        best = max(consider(guess(_standing(anchor, view))) for anchor in anchors)
        # Keys can point to the wrong side of the right thing, so a near miss earns a full search.
        if is_first and NEAR_MISS <= best < GOOD_FIT:
            for anchor in shape.anchors:
                if consider(guess(_standing(anchor, view))) >= GOOD_FIT:
                    break
        if identity == hits[0].identity and all(each.explained < GOOD_FIT for each in tried):
            rolled = _rolled(substrate, anchors[0], view)
            consider(Hypothesis(identity, shape, rolled, may_tilt=True))
    passed = sorted(tried[len(known) :], key=lambda each: -each.explained)
    return [variant for each in passed for variant in _ownerships(each, view)]


def _ownerships(hypothesis: Hypothesis, view: View) -> list[Hypothesis]:
    """Where it would cover another track, that one either hides it or is a part of it."""
    owners = view.image[OWNER][hypothesis.sketch(view.frame)[COVERED] > 0]
    shared = Counter(owners[owners >= 0].astype(int).tolist()).most_common(2)
    partners = [slot for slot, pixels in shared if pixels >= LEAST_SHARED_PIXELS]
    return [hypothesis, *(hypothesis._replace(partner=slot) for slot in partners)]


def _standing(anchor: View, view: View) -> np.ndarray:
    """The pose in which the view is the anchor, if the thing still stands as it did."""
    turn = math.atan2(*view.viewpoint[1::-1]) - math.atan2(*anchor.viewpoint[1::-1])
    return _centred(upright(turn, np.zeros(3)), anchor, view)


def _rolled(substrate: Substrate, anchor: View, view: View) -> np.ndarray:
    """The same if it has been tipped over, by the angle that aligns the two codes."""
    codes = substrate.encode(np.array([anchor.image, view.image]))
    roll = float(substrate.encoder.align(*codes)[0])
    pose = upright(roll, np.zeros(3))
    pose[:3, :3] = _axes(view) @ pose[:3, :3] @ _axes(anchor).T
    return _centred(pose, anchor, view)


def _axes(view: View) -> np.ndarray:
    return view.frame[:3, :3] / np.linalg.norm(view.frame[:3, :3], axis=0)


def _centred(turn: np.ndarray, anchor: View, view: View) -> np.ndarray:
    turn[:3, 3] = view.frame[:3, 3] - carry(turn, anchor.frame[:3, 3])
    return turn
