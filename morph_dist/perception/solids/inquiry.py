"""What one thing is: a provisional identity of its own, and the known ones that it might be."""

import dataclasses
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from morph_dist.core.journal import JointKind, Trace
from morph_dist.core.protocols import State
from morph_dist.perception.belief import Belief, Ticket
from morph_dist.perception.decoder import Forecast
from morph_dist.perception.solids.crops import View
from morph_dist.perception.solids.evidence import log_ratios
from morph_dist.perception.solids.proposals import Hypothesis, propose
from morph_dist.perception.solids.shapes import Shape, Shapes
from morph_dist.perception.solids.substrate import Substrate
from morph_dist.perception.solids.vigilance import REFUTED, withstanding

UNKNOWN = -1
MOST_HYPOTHESES = 12
NEW_VIEW_RAD = math.radians(10)
CEILING = 5.0
SLIP = -2.0
"""A thing whose own anchors earn no more than this has moved or changed unexpectedly."""
CONFIRMED = 5.0
"""What a provisional identity must earn, which takes two tickets."""
SURE = 0.9
RECENT_VIEWS = 3


class Rigour(NamedTuple):
    """How closely a known identity must fit."""

    to_enter: float
    """The share of the seen surface that it must explain to be proposed."""
    to_stay: float
    streak: int
    """How wide a wrong line a ticket forgives, in pixels."""
    searches: tuple[int, ...]
    """Memory is searched when a thing has shown this many views."""
    keeps_searching: bool
    """And whenever no hypothesis is left."""

    @staticmethod
    def in_passing(vigilance: float) -> "Rigour":
        """An identity that is known from one side cannot explain the other, and need not."""
        return Rigour(vigilance, vigilance / 2, 1, (1, 2, 4, 7, 10), True)


WHEN_SHOWN = Rigour(0.97, 0.97, 0, (1, 3), False)
"""A thing that is shown stands still and turns every side to the eye, so little is forgiven."""


class Bond(NamedTuple):
    """One end of a joint. Both parts' sightings carry the same `token`, and no others do."""

    token: bytes
    kind: JointKind
    pivot: np.ndarray
    """Homogeneous, in the frame of the sighting's first anchor."""
    log_odds: float


@dataclass(frozen=True)
class Sighting:
    """What an inquiry has established."""

    identity: int
    """UNKNOWN asks for a new one."""
    trace: Trace
    """In the identity's frame."""
    position: int
    """How much of the journal the inquiry knew from its start."""
    name: int | None = None
    """What the thing was called when it was shown."""
    bonds: tuple[Bond, ...] = ()


class Inquiry:
    """Views and frames are in the thing's own frame. Each round is commit, settle, study."""

    def __init__(self, substrate: Substrate, shapes: Shapes, rigour: Rigour, first: View) -> None:
        self._substrate = substrate
        self._shapes = shapes
        self._rigour = rigour
        self._position = shapes.memory.position
        self._itself: Belief[None, View] = Belief(1, NEW_VIEW_RAD, 0.0, math.inf)
        self._itself.propose([None], first)
        self.belief: Belief[Hypothesis, View] = Belief(MOST_HYPOTHESES, NEW_VIEW_RAD, 0.0, CEILING)
        self._failed: list[Hypothesis] = []
        self._frozen_at = first.moment
        self._tickets: list[list[int]] = []
        self._earned: list[float] = []
        self.shape = Shape([])
        """The provisional identity."""
        self.study(first, 0.0)

    def __len__(self) -> int:
        """How many views it has anchored."""
        return len(self.shape.anchors)

    def afresh(self, first: View) -> "Inquiry":
        return Inquiry(self._substrate, self._shapes, self._rigour, first)

    def is_new(self, viewpoint: np.ndarray) -> bool:
        return self._itself.is_new(viewpoint)

    def recent(self) -> Shape:
        """The latest anchors. Those of a moving thing agree better than all of them do."""
        return Shape(self.shape.anchors[-RECENT_VIEWS:])

    def commit(self, frame: np.ndarray, moment: int, is_moving: bool = False) -> None:
        """Freeze what every hypothesis expects to see in `frame` after `moment`."""
        hypotheses = self.belief.hypotheses
        itself = self.recent() if is_moving else self.shape
        sketches = [itself.sketch(frame), *(each.sketch(frame) for each in hypotheses)]
        forecast = self._substrate.forecast(sketches)
        own = Forecast(*(part[:1] for part in forecast))
        others = Forecast(*(part[1:] for part in forecast))
        partners = [each.partner for each in hypotheses]

        def score_itself(view: View) -> np.ndarray:
            return log_ratios(own, view.image[None], streak=0).clip(SLIP)

        def score_others(view: View) -> np.ndarray:
            return log_ratios(others, view.image[None], partners, self._rigour.streak)

        self._frozen_at = moment
        self._itself.commit(Ticket(moment, score_itself))
        if hypotheses:
            self.belief.commit(Ticket(moment, score_others))

    def settle(self, outcome: View) -> float:
        """Gives what the provisional identity has earned. A slip is no test of the others."""
        earned = float(self._itself.settle(outcome)[0])
        if earned <= SLIP:
            self.belief.void()
        elif self.belief.is_committed:
            self.belief.settle(outcome)
            alive = self.belief.log_odds > REFUTED
            self._failed += [self.belief.hypotheses[at] for at in np.flatnonzero(~alive)]
            self.belief.keep(alive)
        return earned

    def void(self) -> None:
        self._itself.void()
        self.belief.void()

    def study(self, view: View, earned: float) -> None:
        """Learn from a view that has been scored: anchor it, refine poses, and propose."""
        self.shape = Shape([*self.shape.anchors, view])
        self._tickets.append([self._frozen_at, view.moment])
        self._earned.append(earned)
        seen, rigour = self.shape.points, self._rigour
        self.belief.revise(lambda old: old.aligned(seen))
        may_stay = [each.passes(rigour.to_stay) for each in self.belief.hypotheses]
        self.belief.keep(np.array(may_stay, bool))
        self._drop_duplicates()
        # A failure may have been the pose's fault, so it gets one chance to start afresh.
        found, self._failed = [old.aligned(seen) for old in self._failed], []
        found = [each for each in found if each.passes(rigour.to_enter)]
        if len(self) in rigour.searches or (rigour.keeps_searching and not self.belief.hypotheses):
            known = [*self.belief.hypotheses, *found]
            found += propose(self._substrate, self._shapes, view, seen, known, rigour.to_enter)
        self.belief.propose(withstanding(self._substrate, found, self.shape.anchors), view)

    def weights(self) -> np.ndarray:
        """Of the hypotheses, and last of UNKNOWN. An identity weighs as much as its best one."""
        odds = np.exp(self.belief.log_odds)
        identities = np.array([each.identity for each in self.belief.hypotheses])
        kin = odds * (identities[:, None] == identities)
        weights = np.append(odds * kin.max(1, initial=0) / kin.sum(1), 1.0)
        return weights / weights.sum()

    def answer(self) -> tuple[int, float]:
        """The likeliest identity, or UNKNOWN, and its probability."""
        identities = [*(each.identity for each in self.belief.hypotheses), UNKNOWN]
        chances: dict[int, float] = {}
        for identity, weight in zip(identities, self.weights().tolist(), strict=True):
            chances[identity] = chances.get(identity, 0.0) + weight
        return max(chances.items(), key=lambda pair: pair[1])

    def leader(self) -> Hypothesis | None:
        """The best hypothesis of an identity that is sure."""
        identity, chance = self.answer()
        if identity == UNKNOWN or chance < SURE:
            return None
        return self.belief.hypotheses[int(self.belief.log_odds.argmax())]

    @property
    def is_confirmed(self) -> bool:
        return bool(self._itself.log_odds[0] >= CONFIRMED)

    def conclude(self, was_confirmed: bool = False) -> Sighting | None:
        """The provisional identity is merged into a sure one, confirmed as new, or dropped."""
        identity, chance = self.answer()
        if chance < SURE or not (was_confirmed or self.is_confirmed):
            return None
        leader = self.leader()
        return Sighting(identity, self.trace(leader.pose if leader else np.eye(4)), self._position)

    def trace(self, pose: np.ndarray) -> Trace:
        """The anchors, in the frame that `pose` carries into the thing's."""
        images = np.array([anchor.image for anchor in self.shape.anchors], np.float16)
        return Trace(
            image=images,
            key=self._substrate.keys(images),
            pose=np.linalg.solve(pose, np.array([anchor.frame for anchor in self.shape.anchors])),
            evidence=np.array(self._earned, np.float32),
            ticket=np.array(self._tickets),
        )

    def _drop_duplicates(self) -> None:
        """Of identities that have held on every side that memory has of them, the oldest stands."""
        proven = {
            each.identity
            for each, log_odds in zip(self.belief.hypotheses, self.belief.log_odds, strict=True)
            if log_odds >= CEILING and each.is_covered_by(self.shape)
        }
        younger = sorted(proven)[1:]
        self.belief.keep(
            np.array([h.identity not in younger for h in self.belief.hypotheses], bool)
        )

    def state(self) -> State:
        def plain(hypothesis: Hypothesis) -> State:
            return hypothesis._asdict() | {"shape": len(hypothesis.shape.anchors)}

        return {
            "position": self._position,
            "anchors": [dataclasses.asdict(anchor) for anchor in self.shape.anchors],
            "tickets": list(self._tickets),
            "earned": list(self._earned),
            "itself": self._itself.state(),
            "belief": self.belief.state(),
            "hypotheses": [plain(each) for each in self.belief.hypotheses],
            "failed": [plain(each) for each in self._failed],
        }

    def restore(self, state: State) -> None:
        def rebuilt(plain: State) -> Hypothesis:
            anchors = self._shapes[plain["identity"]].anchors[: plain["shape"]]
            return Hypothesis(**plain)._replace(shape=Shape(anchors))

        self._position = state["position"]
        self.shape = Shape([View(**anchor) for anchor in state["anchors"]])
        self._tickets, self._earned = list(state["tickets"]), list(state["earned"])
        self._itself.restore([None], state["itself"])
        self.belief.restore([rebuilt(each) for each in state["hypotheses"]], state["belief"])
        self._failed = [rebuilt(each) for each in state["failed"]]
