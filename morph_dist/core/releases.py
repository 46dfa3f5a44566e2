"""The numbered, immutable bundles that the reviewer has passed."""

from pathlib import Path
from typing import Any

import safetensors.numpy

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.reviews import Evidence

WEIGHTS = "weights.safetensors"


class Releases:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def latest(self) -> int | None:
        return max(files.numbered(self._folder), default=None)

    def best(self) -> Evidence | None:
        records = (self._path(number) / "review.json" for number in files.numbered(self._folder))
        evidence = (Evidence(**files.read_json(record)["evidence"]) for record in records)
        return max(evidence, key=lambda each: each.rank, default=None)

    def add(self, weights: Weights, review: dict[str, Any]) -> int:
        latest = self.latest()
        number = 0 if latest is None else latest + 1
        with files.whole(self._path(number)) as draft:
            draft.mkdir()
            (draft / WEIGHTS).write_bytes(safetensors.numpy.save(weights))
            files.write_json(draft / "review.json", review)
        return number

    def load(self, number: int | None) -> tuple[int, Weights]:
        """That release, or the latest."""
        kept = files.numbered(self._folder)
        if not kept:
            raise MorphError(f"{self._folder.parent} has no release yet. Let it train for longer.")
        if number is None:
            number = kept[-1]
        elif number not in kept:
            raise MorphError(f"There is no release {number}. Give {kept[0]} to {kept[-1]}.")
        path = self._path(number) / WEIGHTS
        with files.reading(path, "Choose another release with --release."):
            return number, safetensors.numpy.load_file(path)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06d}"
