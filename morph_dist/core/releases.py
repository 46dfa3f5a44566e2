"""The numbered, immutable bundles that the reviewer has passed."""

from pathlib import Path
from typing import Any

import filelock
import safetensors.numpy

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.reviews import Evidence

WEIGHTS = "weights.safetensors"
RECENT = 5


class Releases:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._pins = folder / "pins"

    def kept(self) -> list[int]:
        return files.numbered(self._folder)

    def pinned(self) -> list[int]:
        return files.numbered(self._pins)

    def latest(self) -> int | None:
        return max(self.kept(), default=None)

    def best(self) -> Evidence | None:
        evidence = (Evidence(**record["evidence"]) for record in self._records().values())
        return max(evidence, key=lambda each: each.rank, default=None)

    def add(self, weights: Weights, review: dict[str, Any]) -> int:
        latest = self.latest()
        number = 0 if latest is None else latest + 1
        with files.whole(self._path(number)) as draft:
            draft.mkdir()
            (draft / WEIGHTS).write_bytes(safetensors.numpy.save(weights))
            files.write_json(draft / "review.json", review)
        return number

    def prune(self) -> None:
        """Keep the best, the last five, the first of each encoder, and those that are pinned."""
        with self._undisturbed():
            records = self._records()
            best = max(records, key=lambda number: Evidence(**records[number]["evidence"]).rank)
            firsts = {records[number]["encoder_version"]: number for number in reversed(records)}
            keep = {best, *list(records)[-RECENT:], *firsts.values(), *self.pinned()}
            for number in records.keys() - keep:
                files.remove(self._path(number))

    def pin(self, number: int) -> None:
        self._find(number)
        with self._undisturbed():
            files.write_json(self._pins / f"{self._find(number):06d}.json", {})

    def unpin(self, number: int) -> None:
        (self._pins / f"{self._find(number):06d}.json").unlink(missing_ok=True)

    def load(self, number: int | None) -> tuple[int, Weights]:
        """That release, or the latest."""
        number = self._find(number)
        path = self._path(number) / WEIGHTS
        with files.reading(path, "Choose another release with --release."):
            return number, safetensors.numpy.load_file(path)

    def _find(self, number: int | None) -> int:
        kept = self.kept()
        if not kept:
            raise MorphError(f"{self._folder.parent} has no release yet. Let it train for longer.")
        if number is not None and number not in kept:
            raise MorphError(
                f"There is no release {number}. Give one of {', '.join(map(str, kept))}."
            )
        return kept[-1] if number is None else number

    def _records(self) -> dict[int, dict[str, Any]]:
        return {n: files.read_json(self._path(n) / "review.json") for n in self.kept()}

    def _undisturbed(self) -> filelock.FileLock:
        """So that a release is never pruned as it is being pinned."""
        return filelock.FileLock(self._folder / ".lock", timeout=60)

    def _path(self, number: int) -> Path:
        return self._folder / f"{number:06d}"
