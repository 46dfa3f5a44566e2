"""The append-only record from which identity memory is rebuilt."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from morph_dist.core import files
from morph_dist.core.errors import MorphError

FORMAT = 1


@dataclass(frozen=True)
class Trace:
    """View anchors of one encounter, in the order in which they were seen. Each is `[anchor]`."""

    image: np.ndarray
    key: np.ndarray
    """The encoder's invariant readout of the image."""
    pose: np.ndarray
    """4x4, of the viewpoint in the identity's frame. The unit matrix where it is not known."""
    evidence: np.ndarray
    """What the ticket that the view settled had earned, in nats. Zero if it settled none."""

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, anchors: slice | np.ndarray | list[int]) -> "Trace":
        return Trace(*(array[anchors] for array in vars(self).values()))

    @staticmethod
    def join(traces: Sequence["Trace"]) -> "Trace":
        return Trace(*map(np.concatenate, zip(*(vars(t).values() for t in traces), strict=True)))


@dataclass(frozen=True)
class Entry:
    """One change to memory. The first entry that names an identity issues it."""

    identity: int
    trace: Trace
    encoder_version: int
    absorbs: tuple[int, ...] = ()
    """Identities that have turned out to be this one. Their numbers lead here from now on."""


@dataclass(frozen=True)
class News:
    """What an actor is told before it collects."""

    start: int
    """The place in the journal of the first of the `entries`."""
    entries: Sequence[Entry]
    backlog: int
    """How many sightings the owner has yet to take in."""


class Journal:
    """Numbered pages of entries. A page is whole and on disk, or absent, and never changes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pages = max(files.numbered(folder), default=-1) + 1

    def append(self, entries: Sequence[Entry]) -> None:
        page = {"format": FORMAT, "entries": [dataclasses.asdict(entry) for entry in entries]}
        with files.whole(self._path(self._pages)) as draft:
            files.write_state(draft, page)
        self._pages += 1

    def read(self) -> list[Entry]:
        return [entry for page in range(self._pages) for entry in self._read(self._path(page))]

    def _read(self, path: Path) -> list[Entry]:
        with files.reading(path):
            page = files.read_state(path)
            if page["format"] != FORMAT:
                raise MorphError(
                    f"{path} has format {page['format']}, and this MORPH reads format {FORMAT}. "
                    "Install the version that made it, or a later one."
                )
            return [
                Entry(e["identity"], Trace(**e["trace"]), e["encoder_version"], tuple(e["absorbs"]))
                for e in page["entries"]
            ]

    def _path(self, page: int) -> Path:
        return self._folder / f"{page:06d}.npz"
