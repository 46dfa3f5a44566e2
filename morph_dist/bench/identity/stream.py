"""A long stream of visits, and how well identities are kept through it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from morph_dist.bench.identity.stage import Encounter, Stage
from morph_dist.core.journal import Trace
from morph_dist.perception.solids.inquiry import UNKNOWN
from morph_dist.worlds.tabletop import SEATS
from morph_dist.worlds.tabletop_objects import LID, Guest, kind_of, seat

RETURNS = 2
MOVING_SHARE = 0.3
CALIBRATION_BINS = 10
_NO_TRACE = Trace(*np.zeros((5, 0)))


class Appearance(NamedTuple):
    """One object on one visit."""

    number: int
    trace: Trace
    """Of its longest encounter. It is empty if the object was never attended to."""
    is_moving: bool


class Verdict(NamedTuple):
    """What a method made of an appearance."""

    identity: int | None
    others: tuple[int, ...] = ()
    """Identities that were given to parts of it, beside that one."""


def visits(first: int, objects: int, random: np.random.Generator) -> Iterator[list[Guest]]:
    """Objects arrive all through the first two thirds, and each comes back twice."""
    arrivals = random.uniform(0, 1, (objects, 1))
    times = arrivals + np.cumsum(random.uniform(0, 0.25, (objects, RETURNS + 1)), 1)
    queue = (first + np.argsort(times.ravel()) // (RETURNS + 1)).tolist()
    while queue:
        numbers = [queue.pop(0)]
        kind, moving = kind_of(numbers[0]), random.random() < MOVING_SHARE
        if kind == "look-alike" and moving and numbers[0] ^ 1 in queue:
            numbers.append(queue.pop(queue.index(numbers[0] ^ 1)))
        seats = 1 if kind == "rotor" else 2 if moving else random.integers(1, SEATS + 1)
        while len(numbers) < seats and queue and queue[0] not in numbers:
            if kind_of(queue[0]) == "rotor":
                break
            numbers.append(queue.pop(0))
        yield seat(numbers, random, moving)


class Record:
    """What the product made of a stream."""

    def __init__(self, stage: Stage, stream: Sequence[list[Guest]], random: np.random.Generator):
        self.appearances: list[Appearance] = []
        self.verdicts: list[Verdict] = []
        self.confidences: list[tuple[float, bool]] = []
        self.made_for: dict[int, int] = {}
        for guests in stream:
            encounters = stage.visit(guests, random)
            self._note_confidences(encounters)
            self.made_for |= {
                e.identity: e.number for e in encounters if e.is_new and e.identity is not None
            }
            for guest in guests:
                self._note_guest(
                    guest, [each for each in encounters if each.number == guest.number]
                )

    def calibration_error(self) -> float:
        """The expected gap between confidence and accuracy, over every look's answer."""
        confidence, is_right = np.array(self.confidences).T
        bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        return float(np.abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))

    def _note_confidences(self, encounters: list[Encounter]) -> None:
        known = set(self.made_for.values())
        for each in encounters:
            for identity, chance in each.answers:
                if identity == UNKNOWN:
                    self.confidences.append((chance, each.number not in known))
                else:
                    self.confidences.append((chance, self.made_for[identity] == each.number))

    def _note_guest(self, guest: Guest, encounters: list[Encounter]) -> None:
        encounters.sort(key=lambda each: -len(each.pursuit.inquiry))
        trace = encounters[0].pursuit.inquiry.trace(np.eye(4)) if encounters else _NO_TRACE
        identities = [each.identity for each in encounters if each.identity is not None]
        self.appearances.append(Appearance(guest.number, trace, any(guest[4:])))
        self.verdicts.append(Verdict(identities[0] if identities else None, tuple(identities[1:])))


def score(appearances: Sequence[Appearance], verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """An identity belongs to the object that it was first given to. The lid is left out."""
    made_for: dict[int, int] = {}
    met: set[int] = set()
    returns: dict[str, list[bool]] = {}
    merges = []
    for appearance, verdict in zip(appearances, verdicts, strict=True):
        number = appearance.number
        given = [each for each in (verdict.identity, *verdict.others) if each is not None]
        if number != LID:
            merges.append(any(made_for.get(each, number) != number for each in given))
        if number != LID and number in met:
            kind: str = kind_of(number)
            kind += ", moving" * (appearance.is_moving and kind in ("plain", "look-alike"))
            is_right = verdict.identity is not None and made_for.get(verdict.identity) == number
            returns.setdefault(kind, []).append(is_right)
        met.add(number)
        made_for = dict.fromkeys(given, number) | made_for
    return {
        "reidentification": float(np.mean(np.concatenate(list(returns.values())))),
        "false_merges": float(np.mean(merges)),
        "identities_per_object": sum(n != LID for n in made_for.values()) / len(met - {LID}),
        "returns": {kind: [sum(each), len(each)] for kind, each in sorted(returns.items())},
    }
