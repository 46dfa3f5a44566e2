"""The append-only record from which identity memory is rebuilt."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from morph_dist.core import files
from morph_dist.core.records import Weights

FORMAT = 1


@dataclass(frozen=True)
class Trace:
    """View anchors of one encounter, in the order in which they were seen. Each is `[anchor]`."""

    image: np.ndarray
    key: np.ndarray
    """The encoder's invariant readout of the image, as it was then."""
    pose: np.ndarray
    """4x4, of the viewpoint in the identity's frame. The unit matrix where it is not known."""
    evidence: np.ndarray
    """What the ticket that the view settled had earned, in nats. Zero if it settled none."""
    ticket: np.ndarray
    """The moments at which that ticket was frozen and scored. They are equal if there was none."""

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, anchors: slice | np.ndarray | list[int]) -> "Trace":
        return Trace(*(array[anchors] for array in vars(self).values()))

    @staticmethod
    def join(traces: Sequence["Trace"]) -> "Trace":
        return Trace(*map(np.concatenate, zip(*(vars(t).values() for t in traces), strict=True)))


JointKind = Literal["rigid", "hinge"]


@dataclass(frozen=True)
class Joint:
    """Makes a composite of two identities."""

    parts: tuple[int, int]
    kind: JointKind
    pivots: np.ndarray
    """A point that they share, in each one's frame, `[part, 3]`. A hinge's axis is upright."""
    log_odds: float
    """Against their moving apart, from tickets alone."""


@dataclass(frozen=True)
class Entry:
    """Anchors for an identity. The first entry that names an identity issues it."""

    identity: int
    trace: Trace
    encoder_version: int
    absorbs: tuple[int, ...] = ()
    """Identities that have turned out to be this one. Their numbers lead here from now on."""
    name: int | None = None
    """What a task calls it."""
    joint: Joint | None = None


@dataclass(frozen=True)
class Backfill:
    """New keys for old anchors."""

    anchors: np.ndarray
    key: np.ndarray
    encoder_version: int


Change = Entry | Backfill


@dataclass(frozen=True)
class News:
    """What an actor is told before it collects."""

    start: int
    """The place in the journal of the first of the `entries`."""
    entries: Sequence[Change]
    backlog: int
    """How many sightings the owner has yet to take in."""
    encoder: Weights
    """The promoted one. Its lineage has every version that the entries mention."""


class Journal:
    """Numbered pages of entries. A page is whole and on disk, or absent, and never changes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.pages = max(files.numbered(folder), default=-1) + 1

    def append(self, entries: Sequence[Change]) -> None:
        page = {"format": FORMAT, "entries": [dataclasses.asdict(entry) for entry in entries]}
        with files.whole(self._path(self.pages)) as draft:
            files.write_state(draft, page)
        self.pages += 1

    def read(self, first_page: int = 0) -> list[Change]:
        pages = range(first_page, self.pages)
        return [entry for page in pages for entry in self._read(self._path(page))]

    def _read(self, path: Path) -> list[Change]:
        with files.reading(path):
            page = files.read_state(path)
            files.check_format(path, page["format"], FORMAT)
            return [_change(stored) for stored in page["entries"]]

    def _path(self, page: int) -> Path:
        return self._folder / f"{page:06d}.npz"


def _change(stored: dict[str, Any]) -> Change:
    if "anchors" in stored:
        return Backfill(**stored)
    parts: dict[str, Any] = {"trace": Trace(**stored["trace"]), "absorbs": tuple(stored["absorbs"])}
    if joint := stored.get("joint"):
        parts["joint"] = Joint(**joint | {"parts": tuple(joint["parts"])})
    return Entry(**stored | parts)
