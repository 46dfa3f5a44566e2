"""The numbered, immutable bundles that the reviewer has passed."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import safetensors.numpy

from morph_dist.core import files
from morph_dist.core.errors import MorphError
from morph_dist.core.records import Weights
from morph_dist.core.reviews import Evidence

WEIGHTS = "weights.safetensors"
ENCODER = "encoder.safetensors"
RECORD = "review.json"
RECENT = 5


@dataclass(frozen=True)
class Release:
    number: int
    weights: Weights
    """Of control."""
    encoder: Weights
    """With its lineage. It is empty in a task without eyes."""
    record: dict[str, Any]

    @property
    def evidence(self) -> Evidence:
        return Evidence(**self.record["evidence"])

    @property
    def weights_sha256(self) -> str:
        return self.record["sha256"][WEIGHTS]


def version_of(encoder: Weights) -> int:
    return int(encoder["version"]) if encoder else 0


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
        """A rollback withdraws all that came before it from the comparison."""
        records = self.records()
        return Evidence(**records[_best(records)]["evidence"]) if records else None

    def last_rollback(self) -> int | None:
        return _last_rollback(self.records())

    def add(self, weights: Weights, encoder: Weights, review: dict[str, Any]) -> int:
        """One rename makes it appear, control and encoder together."""
        latest = self.latest()
        number = 0 if latest is None else latest + 1
        with files.whole(self.path(number)) as draft:
            draft.mkdir()
            digests = {}
            for name, arrays in ((WEIGHTS, weights), (ENCODER, encoder)):
                data = safetensors.numpy.save(arrays)
                (draft / name).write_bytes(data)
                digests[name] = hashlib.sha256(data).hexdigest()
            files.write_record(draft / RECORD, review | {"sha256": digests})
        return number

    def prune(self) -> None:
        """Keep the best, the last five, the first of each encoder, and those that are pinned."""
        with self._undisturbed():
            records = self.records()
            firsts = {records[number]["encoder_version"]: number for number in reversed(records)}
            keep = {_best(records), _last_rollback(records), *list(records)[-RECENT:]}
            for number in records.keys() - keep - {*firsts.values(), *self.pinned()}:
                files.remove(self.path(number))

    def pin(self, number: int) -> None:
        self._find(number)
        with self._undisturbed():
            files.write_json(self._pins / f"{self._find(number):06d}.json", {})

    def unpin(self, number: int) -> None:
        (self._pins / f"{self._find(number):06d}.json").unlink(missing_ok=True)

    def load(self, number: int | None) -> Release:
        """That release, or the latest."""
        number = self._find(number)
        record = files.read_record(self.path(number) / RECORD)
        weights, encoder = (self._part(number, name, record) for name in (WEIGHTS, ENCODER))
        return Release(number, weights, encoder, record)

    def latest_encoder(self) -> Weights:
        number = self._find(None)
        return self._part(number, ENCODER, files.read_record(self.path(number) / RECORD))

    def records(self) -> dict[int, dict[str, Any]]:
        return {n: files.read_record(self.path(n) / RECORD) for n in self.kept()}

    def _part(self, number: int, name: str, record: dict[str, Any]) -> Weights:
        path = self.path(number) / name
        with files.reading(path, "Choose another release, or roll back to one."):
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() != record["sha256"][name]:
                raise ValueError("its checksum is wrong")
            return safetensors.numpy.load(data)

    def _find(self, number: int | None) -> int:
        kept = self.kept()
        if not kept:
            raise MorphError(f"{self._folder.parent} has no release yet. Let it train for longer.")
        if number is not None and number not in kept:
            raise MorphError(
                f"There is no release {number}. Give one of {', '.join(map(str, kept))}."
            )
        return kept[-1] if number is None else number

    def _undisturbed(self) -> filelock.FileLock:
        """So that a release is never pruned as it is being pinned."""
        return filelock.FileLock(self._folder / ".lock", timeout=60)

    def path(self, number: int) -> Path:
        return self._folder / f"{number:06d}"


def _last_rollback(records: dict[int, dict[str, Any]]) -> int | None:
    return max((n for n, record in records.items() if record["kind"] == "rollback"), default=None)


def _best(records: dict[int, dict[str, Any]]) -> int:
    first = _last_rollback(records) or 0
    standing = (number for number in records if number >= first)
    return max(standing, key=lambda number: Evidence(**records[number]["evidence"]).rank)
