"""Vigilance, and the walk along an encounter in which its views test what earlier ones proposed."""

from typing import NamedTuple

import numpy as np

from morph_dist.perception.belief import Belief, Ticket
from morph_dist.perception.photos.survey import Hypothesis, Survey

_ENCOUNTERS = (25, 100)
"""Memory is wary up to the first size, since a split can be mended later and a merge cannot."""
_VIGILANCE = (0.82, 0.9)
_RIVAL = (3, 5)
"""The nearest encounters may show the same object. The one of this rank stands for the crowd."""
_CROWD_SHARE = 0.6
_NEAREST_CROWD_STEPS = 0.5
_FURTHEST_CROWD_STEPS = 2.0
_FURTHEST_CROWD_NUDGES = 5.0
"""A far crowd may only mean that no look-alike has come yet. The larger limit holds."""
_PROPOSAL_RADII = 2.5
_MOST_HYPOTHESES = 8
_LEAST_CHANGE = 1e-3
_PRIOR = -1.0
_CEILING = 10.0
_MOST_EARNED = 20.0
"""Nats for a perfect forecast. One that misses by the radius earns none."""


class Look(NamedTuple):
    moment: int
    viewpoint: np.ndarray


class Confirmation(NamedTuple):
    """A view of one encounter has shown that its object is that of another."""

    view: int
    other: int
    earned: float


class Vigilance:
    """How near a forecast must come to a view for the same object to be likelier than UNKNOWN.

    The radius lies between two lengths: how far this object moves in a step, and how near other
    objects come. It is wide for an object that changes quickly, and narrow among look-alikes.
    """

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        vigilance = np.interp(len(survey), _ENCOUNTERS, _VIGILANCE)
        rival = round(np.interp(len(survey), _ENCOUNTERS, _RIVAL))
        gaps = [near.gaps[rival - 1 :].min(initial=np.inf) for near in survey.neighbours]
        steps = survey.steps
        furthest = np.maximum(
            _FURTHEST_CROWD_STEPS * steps, _FURTHEST_CROWD_NUDGES * survey.metric.nudge
        )
        crowds = np.clip(gaps, _NEAREST_CROWD_STEPS * steps, furthest)
        self._radii = vigilance * steps ** (1 - _CROWD_SHARE) * crowds**_CROWD_SHARE

    def proposals(self, view: int, radii: float) -> list[Hypothesis]:
        """The encounters that the view resembles, turned or within so many `radii`."""
        near = self._survey.neighbours[view]
        upright = near.encounters[near.gaps < radii * self._radii[view]]
        return [*near.turned, *map(Hypothesis, upright.tolist())]

    def confirmations(self, encounter: int) -> list[Confirmation]:
        """The walk is made from each end, because either may lead towards a known view."""
        views = self._survey.views(encounter)
        return self._walk(views) + self._walk(views[::-1])

    def _walk(self, views: np.ndarray) -> list[Confirmation]:
        """Each view settles the ticket that is open, and only then proposes."""
        belief: Belief[Hypothesis, Look] = Belief(_MOST_HYPOTHESES, _LEAST_CHANGE, _PRIOR, _CEILING)
        confirmations = []
        for moment, view in enumerate(views):
            look = Look(moment, self._survey.points[view])
            if belief.is_committed:
                earned = belief.settle(look)
                confirmations += [
                    Confirmation(view, belief.hypotheses[at].encounter, earned[at])
                    for at in np.flatnonzero(belief.log_odds > 0)
                ]
                # Two encounters may share only a few views, so a miss resets and does not refute.
                belief.keep(earned > 0)
            held = belief.hypotheses
            proposals = self.proposals(view, _PROPOSAL_RADII)
            belief.propose([one for one in proposals if one not in held], look)
            if belief.hypotheses and moment + 1 < len(views):
                belief.commit(self._ticket(belief.hypotheses, view, moment))
        return confirmations

    def _ticket(self, hypotheses: tuple[Hypothesis, ...], view: int, moment: int) -> Ticket[Look]:
        anchors = [self._survey.views(hypothesis.encounter) for hypothesis in hypotheses]
        starts = np.cumsum([0, *map(len, anchors[:-1])])
        forecasts = np.concatenate([self._survey.forecast(one) for one in hypotheses])
        radii = np.sqrt(self._radii[np.concatenate(anchors)] * self._radii[view])

        def log_ratios(look: Look) -> np.ndarray:
            errors = np.linalg.norm(forecasts - look.viewpoint, axis=1) / radii
            return _MOST_EARNED * (1 - np.minimum.reduceat(errors, starts) ** 2)

        return Ticket(moment, log_ratios)
